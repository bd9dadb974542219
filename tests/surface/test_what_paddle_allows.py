"""Loose code that Paddle 1.8.5 runs to a meaningful result. Expected values are Paddle's."""

import numpy as np
import pytest

from fluid_compat import fluid, paddle
from fluid_compat.errors import FeedError, UnsupportedError

L, core = fluid.layers, fluid.core
PLACE = fluid.CPUPlace()
ROW = np.float32([[1, 2]])


def test_scope_guard_takes_anything_until_a_scope_is_needed(exe):
    with fluid.scope_guard("skip_quant"):
        y = L.fc(fluid.data("x", [None, 3]), 2)
        with pytest.raises(TypeError, match=r"(?s)given 'skip_quant'.*exe.run\("):
            exe.run(fluid.default_startup_program())
    assert y.shape == (-1, 2)


def first_batch(samples):
    loader = fluid.io.DataLoader.from_generator([fluid.data("x", [None, 2])], capacity=2)
    loader.set_sample_generator(lambda: samples, batch_size=2, places=PLACE)
    return np.array(next(iter(loader))[0]["x"]).tolist()


@pytest.mark.parametrize("kind", [tuple, list, iter])
def test_a_sample_may_have_a_spare_field(kind):
    assert first_batch([kind([[1, 2], 7]), kind([[3, 4], 8])]) == [[1, 2], [3, 4]]


def test_a_bare_array_is_not_cut_to_its_first_number():
    with pytest.raises(FeedError, match="one field for each"):
        first_batch([ROW[0], ROW[0]])


def test_a_reader_that_is_no_function_fails_only_when_read():
    batches = paddle.batch(None, 2)
    with pytest.raises(TypeError, match=r"(?s)not a NoneType.*paddle.batch\(None, 2\)"):
        list(batches())
    loader = fluid.io.DataLoader.from_generator([fluid.data("x", [None, 2])], capacity=2)
    loader.set_batch_generator([ROW], PLACE)
    with pytest.raises(TypeError, match="Pass `reader`, not `reader\\(\\)`"):
        list(loader)


@pytest.mark.parametrize(("padding_idx", "first"), [(3, 1), (-4, 1), (-3, 0)])
def test_a_padding_idx_outside_the_table_pads_nothing(exe, padding_idx, first):
    ids, ones = fluid.data("ids", [3], "int64"), fluid.initializer.Constant(1.0)
    rows = fluid.embedding(ids, [3, 1], padding_idx=padding_idx, param_attr=ones)
    exe.run(fluid.default_startup_program())
    assert exe.run(None, {"ids": np.arange(3)}, [rows])[0].tolist() == [[first], [1], [1]]


def test_an_input_of_another_program_can_be_fed(exe):
    x = L.data(b"x", [2])
    with fluid.program_guard(fluid.Program()):
        assert exe.run(None, {"x": ROW}, [L.scale(x, 2.0)])[0].tolist() == [[2, 4]]


def test_a_finished_op_may_be_tagged(exe):
    x = fluid.data("x", [None, 2])
    x.stop_gradient, y = False, L.square(x)
    y.op._set_attr("my_tool", "seen")
    assert exe.run(None, {"x": ROW}, fluid.gradients(y, x))[0].tolist() == [[2, 4]]
    y.block.append_op("square", {"X": x}, {"Out": y}, {"my_tool": "seen"})
    with pytest.raises(UnsupportedError, match="attribute my_tool"):
        exe.run(None, {"x": ROW}, [y])


def test_auc_takes_its_curve_in_either_case():
    area = L.auc(fluid.data("x", [None, 2]), fluid.data("y", [None, 1], "int64"), "roc")[0]
    assert area.op.attr("curve") == "ROC"
    metric = fluid.metrics.Auc("auc", curve="roc")
    metric.update(np.float32([[0.8, 0.2], [0.6, 0.4]]), np.array([[0], [1]]))
    assert metric.eval() == 1


@pytest.fixture
def config(exe, tmp_path):
    doubled = fluid.data("x", [None, 2]) * 2
    fluid.io.save_inference_model(tmp_path, {"x"}, {"y": doubled + 1}.values(), exe)
    return core.AnalysisConfig(tmp_path)


def test_run_fills_the_output_tensors_and_any_inner_one(config):
    predictor = core.create_paddle_predictor(config)
    output = predictor.get_output_tensor(predictor.get_output_names()[0])
    inner = predictor.get_output_tensor("tmp_0")
    (returned,) = predictor.run([core.PaddleTensor(ROW)])
    assert output.copy_to_cpu().tolist() == returned.as_ndarray().tolist() == [[3, 5]]
    assert inner.copy_to_cpu().tolist() == [[2, 4]]


def test_settings_that_a_cpu_predictor_passes_over(config):
    config.switch_specify_input_names(True)
    config.enable_tensorrt_engine(precision_mode=core.AnalysisConfig.Precision.Half)
    config.pass_builder().set_passes(["first", "second"])
    config.delete_pass("first")
    assert config.pass_builder().all_passes() == ["second"]
    (result,) = core.create_paddle_predictor(config).run([core.PaddleTensor(ROW)])
    assert result.as_ndarray().tolist() == [[3, 5]]


def test_a_model_with_no_remote_table_needs_no_servers(exe, config):
    loaded = fluid.io.load_inference_model(config.model_dir(), exe, pserver_endpoints=["a:1"])
    assert loaded[1] == ["x"]
