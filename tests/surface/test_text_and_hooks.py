"""Text that tools parse, and functions that they replace. The text is Paddle 1.8.5's."""

import numpy as np
import pytest

from fluid_compat import fluid

L, core = fluid.layers, fluid.core
INPUT = """\
name: "x"
type {
  type: LOD_TENSOR
  lod_tensor {
    tensor {
      data_type: FP32
      dims: -1
      dims: 3
    }
    lod_level: 0
  }
}
persistable: false
need_check_feed: true
"""
WEIGHT_END = """\
        }
      }
    }
    persistable: true
    error_clip: None
    stop_gradient: False
    trainable: True
    optimize_attr: {'learning_rate': 1.0}
    regularizer: None
    do_model_average: True
  }
"""


@pytest.fixture
def y(exe):
    y = L.fc(fluid.data("x", [None, 3]), 2, bias_attr=False)
    exe.run(fluid.default_startup_program())
    return y


def test_graph_objects_print_as_protobuf_text(y):
    block = y.block
    assert str(block.var("x")) == INPUT
    assert str(y.op).startswith('inputs {\n  parameter: "X"\n  arguments: "x"\n}\n')
    assert 'attrs {\n  name: "scale_x"\n  type: FLOAT\n  f: 1.0\n}\n' in y.op.to_string(True)
    assert str(block).startswith("idx: 0\nparent_idx: -1\nvars {\n")
    text = str(block.program)
    assert text.startswith("blocks {\n  idx: 0\n") and '\n    type: "mul"\n' in text
    assert text.endswith("}\nversion {\n  version: 1008005\n}\n")
    detailed = block.program.to_string(True, with_details=True)
    assert detailed.startswith('blocks {\n  idx: 0\n  parent_idx: -1\n  vars {\n    name: "x"\n')
    assert WEIGHT_END in detailed and detailed.endswith("\n    }\n  }\n}")


def test_a_training_program_with_a_loop_and_a_function_prints(y):
    count = L.fill_constant([1], "int64", 0)
    L.while_loop(lambda count: count < 2, lambda count: count + 1, [count])
    L.py_func(np.negative, y, y.block.create_var(name="out", shape=[-1, 2]))
    fluid.optimizer.Adam().minimize(L.mean(y + np.float32([1, 2])))
    assert str(y.block.program).count("\nblocks {") == 1


def test_a_tensor_prints_as_in_paddle():
    tensor = fluid.create_lod_tensor(np.arange(6).reshape(3, 2), [[1, 1], [2, 1]], fluid.CPUPlace())
    assert str(tensor) == (
        "\tlod: {{0, 1, 2}{0, 2, 3}}\n\tdim: 3, 2\n\tlayout: NCHW\n\tdtype: int64_t\n"
        "\tdata: [0 1 2 3 4 5]\n"
    )
    tensor.set(np.float32([0, 1 / 7]))
    tensor._set_float_element(0, 2)
    assert str(tensor).endswith("\tdtype: float\n\tdata: [2 0.142857]\n")


@pytest.mark.parametrize(
    ("member", "text"),
    [
        (core.op_proto_and_checker_maker.OpRole.Forward, "OpRole.Forward"),
        (core.PaddleDType.FLOAT32, "PaddleDType.FLOAT32"),
        (core.AttrType.BOOLS, "AttrType.BOOLS"),
        (core.AnalysisConfig.Precision.Half, "Precision.Half"),
        (fluid.BuildStrategy.ReduceStrategy.AllReduce, "ReduceStrategy.AllReduce"),
        (fluid.BuildStrategy.GradientScaleStrategy.One, "GradientScaleStrategy.One"),
    ],
)
def test_enums_print_their_names(member, text):
    assert member and str(member) == repr(member) == f"{member}" == text


def test_a_replaced_prepend_feed_ops_takes_effect(exe, y, tmp_path, monkeypatch):
    strict = fluid.io.prepend_feed_ops
    monkeypatch.setattr(fluid.io, "prepend_feed_ops", lambda main, fed: strict(main, fed[:1]))
    fluid.io.save_inference_model(tmp_path, ["x", "unused"], [y], exe)
    assert fluid.io.load_inference_model(tmp_path, exe)[1] == ["x"]


def test_replaced_savers_and_loaders_take_effect(exe, y, tmp_path, monkeypatch):
    calls = []
    for name in ("save_vars", "load_vars"):
        monkeypatch.setattr(fluid.io, name, lambda *_, _name=name, **__: calls.append(_name))
    fluid.io.save_inference_model(tmp_path, ["x"], [y], exe)
    fluid.io.load_inference_model(tmp_path, exe)
    assert calls == ["save_vars", "load_vars"]
    assert [path.name for path in tmp_path.iterdir()] == ["__model__"]


def test_a_replaced_predicate_takes_effect(exe, y, tmp_path, monkeypatch):
    L.create_parameter([1], "float32", name="never_started")
    monkeypatch.setattr(fluid.io, "is_persistable", lambda var: var.name == "fc_0.w_0")
    fluid.io.save_persistables(exe, tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["fc_0.w_0"]


def test_module_state_can_be_read_and_assigned():
    fluid.unique_name.generate("fc")
    assert fluid.unique_name.generator.ids == {"fc": 1}
    fluid.unique_name.generator = fluid.unique_name.UniqueNameGenerator("new_")
    assert fluid.unique_name.generate("fc") == "new_fc_0"
    fluid.framework._main_program_ = program = fluid.Program()
    fluid.executor.g_scope = scope = fluid.Scope()
    assert fluid.default_main_program() is program and fluid.global_scope() is scope
