from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from fluid_compat import fluid
from fluid_compat.errors import FeedError, UnsupportedError

core = fluid.core


def configs(samples):
    pair, native, memory = samples / "pair", core.NativeConfig(), core.AnalysisConfig()
    native.model_dir = str(samples / "separate")
    model, params = (pair / "model").read_bytes(), (pair / "params").read_bytes()
    memory.set_model_buffer(model, len(model), params, len(params))
    files = core.AnalysisConfig(pair / "model", pair / "params")
    return [core.AnalysisConfig(samples / "separate"), files, native, memory]


def test_every_kind_of_config_gives_paddle_s_output(samples, x, outputs):
    for config in configs(samples):
        (result,) = core.create_paddle_predictor(config).run([core.PaddleTensor(x)])
        assert (result.shape, result.dtype) == ([2, 2], core.PaddleDType.FLOAT32)
        np.testing.assert_allclose(result.as_ndarray(), outputs[0], 1e-5, 1e-6)
    assert fluid.global_scope().find_var("head_w") is None


def test_a_tensor_filled_field_by_field(samples, x, outputs):
    config, tensor = configs(samples)[0], core.PaddleTensor(name="other")
    config.switch_specify_input_names()
    predictor = core.create_paddle_predictor(config)
    tensor.shape, tensor.data = [2, 3], core.PaddleBuf(x.ravel().tolist())
    with pytest.raises(FeedError, match=r"takes the inputs \['x'\]"):
        predictor.run([tensor])
    tensor.name, tensor.lod = "x", [[0, 1, 2]]
    (result,) = predictor.run([tensor])
    np.testing.assert_allclose(result.data.float_data(), outputs[0].ravel(), 1e-5, 1e-6)
    assert result.lod == [[0, 1, 2]]
    tensor.shape = [3, 3]
    with pytest.raises(FeedError, match="36 bytes, but its data has 24"):
        predictor.run([tensor])


def test_zero_copy_tensors(samples, x, outputs):
    predictor = core.create_paddle_predictor(configs(samples)[0])
    output = predictor.get_output_tensor(predictor.get_output_names()[0])
    with pytest.raises(FeedError, match="'x' has no data"):
        predictor.zero_copy_run()
    for rows in (2, 1):
        predictor.get_input_tensor("x").copy_from_cpu(x[:rows])
        predictor.zero_copy_run()
        np.testing.assert_allclose(output.copy_to_cpu(), outputs[0][:rows], 1e-5, 1e-6)
    with pytest.raises(FeedError, match="no input 'image'"):
        predictor.get_input_tensor("image")


def test_another_precision_is_refused():
    config = core.AnalysisConfig()
    config.enable_use_gpu(100)
    with pytest.raises(UnsupportedError, match="Half"):
        config.enable_tensorrt_engine(precision_mode=core.AnalysisConfig.Precision.Half)
    with pytest.raises(UnsupportedError, match="enable_quantizer"):
        config.enable_quantizer()


def test_clones_run_in_threads_at_once(exe):
    out = fluid.layers.batch_norm(fluid.layers.fc(fluid.data("x", [None, 3]), 4, param_attr="w"))
    exe.run(fluid.default_startup_program())
    fluid.io.save_inference_model("m", ["x"], [out], exe)
    weight = np.array(fluid.global_scope().find_var("w").get_tensor())
    first = core.create_paddle_predictor(core.AnalysisConfig("m"))

    def work(seed):
        predictor, random = first.clone(), np.random.default_rng(seed)
        for step in range(100):
            x = random.random((1 + step % 3, 3), "float32")
            (result,) = predictor.run([core.PaddleTensor(x)])
            np.testing.assert_allclose(result.as_ndarray(), x @ weight / 1.00001**0.5, atol=1e-5)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
