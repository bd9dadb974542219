"""Habits of published Fluid libraries. The expected values are what Paddle 1.8.5 gave."""

import subprocess
import sys

import numpy as np
import pytest
from google.protobuf import descriptor_pb2

from fluid_compat import errors, fluid
from fluid_compat.check import check


@pytest.fixture(autouse=True)
def fresh_programs(monkeypatch):
    monkeypatch.setattr(errors, "_warned", set())
    with (
        fluid.program_guard(fluid.Program(), fluid.Program()),
        fluid.unique_name.guard(),
        fluid.scope_guard(fluid.Scope()),
    ):
        yield


def run(folder, source):
    (folder / "script.py").write_text(source)
    command = [sys.executable, "-m", "fluid_compat", "run", "script.py"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def test_a_tensor_with_no_value_can_be_copied():
    """PaddleSlim renames each of a teacher's variables so."""
    old, new = (fluid.global_scope().var(name).get_tensor() for name in ("old", "new"))
    with pytest.warns(errors.FluidWarning, match="no value yet"):
        new.set(np.array(old), fluid.CPUPlace())
    assert (new.shape(), np.array(new).dtype) == ([0], np.float64)


def test_auc_counts_can_be_cleared_with_floats():
    """As PaddleRec does after each epoch."""
    chances, label = fluid.data("chances", [None, 2]), fluid.data("label", [None, 1], "int64")
    area, _, (*_, positives, negatives) = fluid.layers.auc(chances, label, num_thresholds=15)
    exe = fluid.Executor(fluid.CPUPlace())
    exe.run(fluid.default_startup_program())
    tensors = [fluid.global_scope().find_var(v.name).get_tensor() for v in (positives, negatives)]
    for labels, expected in ([0, 1], 1.0), ([1, 0], 0.0):
        for tensor in tensors:
            tensor.set(np.zeros(tensor._get_dims(), "float32"), fluid.CPUPlace())
        feed = {"chances": np.float32([[0.8, 0.2], [0.1, 0.9]]), "label": np.array([labels]).T}
        assert exe.run(feed=feed, fetch_list=[area])[0] == expected
        assert [np.array(tensor).dtype for tensor in tensors] == [np.int64] * 2


def test_state_after_a_metric_bundle_has_paddles_name():
    chance = fluid.data("chance", [None, 1])
    bundles = [fluid.contrib.layers.ctr_metric_bundle(chance, chance) for _ in range(2)]
    assert [bundle[1].name for bundle in bundles] == ["_generated_var_0", "_generated_var_15"]


def test_batch_norm_takes_an_argument_of_older_releases():
    """PARL always passes it. Paddle 1.8.5 no longer takes it."""
    fluid.layers.batch_norm(fluid.data("x", [None, 2]), fuse_with_relu=False)
    assert [op.type for op in fluid.default_main_program().global_block().ops] == ["batch_norm"]


def test_a_gradient_follows_values_and_not_names():
    """RocketQA perturbs a weight, uses it, and puts it back."""
    ones = fluid.initializer.Constant(1.0)
    weight = fluid.layers.create_parameter([1], "float32", default_initializer=ones)
    fluid.layers.assign(weight * 5, weight)
    loss = fluid.layers.mean(weight * weight)
    fluid.layers.assign(weight - 1, weight)
    with pytest.warns(errors.FluidWarning, match="overwritten_variable_gradient"):
        ((_, gradient),) = fluid.backward.append_backward(loss)
    exe = fluid.Executor(fluid.CPUPlace())
    exe.run(fluid.default_startup_program())
    with pytest.warns(errors.FluidWarning, match="gradient_after_an_update"):
        assert exe.run(fetch_list=[gradient])[0] == 2 * 5 * 5


@pytest.mark.slow
def test_importing_paddle_draws_none_of_the_scripts_random_numbers(tmp_path):
    source = "import numpy as np; np.random.seed(3)\nimport paddle.fluid\nprint(np.random.rand())"
    assert float(run(tmp_path, source).stdout) == np.random.RandomState(3).rand()


OLD_MODULE = """
from google.protobuf import descriptor as _descriptor
{imports}
_b = lambda text: text.encode("latin1")
DESCRIPTOR = _descriptor.FileDescriptor(name="{name}.proto", serialized_pb=_b({schema!r}))
_FIELD = _descriptor.FieldDescriptor("v", "v", 0, 1, 3, 2, 1, 0, None, None, None, False, None)
_descriptor.Descriptor(name="{name}", fields=[_FIELD])
"""


def test_messages_from_an_old_protoc_are_restored(tmp_path):
    """Propeller ships such files."""
    fields = {"Inner": {"type": 3}, "Outer": {"type": 11, "type_name": ".Inner"}}
    for name, field in fields.items():
        schema = descriptor_pb2.FileDescriptorProto(name=f"{name}.proto")
        schema.dependency.extend(["Inner.proto"] * (name == "Outer"))
        schema.message_type.add(name=name).field.add(name="v", number=1, label=1, **field)
        imports = "import Inner_pb2" * (name == "Outer")
        text = schema.SerializeToString().decode("latin1")
        source = OLD_MODULE.format(name=name, imports=imports, schema=text)
        (tmp_path / f"{name}_pb2.py").write_text(source)
    done = run(
        tmp_path, "from Outer_pb2 import Outer\nprint(Outer(v={'v': 7}).SerializeToString().hex())"
    )
    assert done.stdout == "0a020807\n"
    assert done.stderr.count("restored google.protobuf") == 1
    assert {finding.severity for finding in check(tmp_path).findings} == {"restored"}
