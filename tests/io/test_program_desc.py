import numpy as np
import pytest

from fluid_compat import fluid
from fluid_compat.errors import UnsupportedError
from fluid_compat.formats import proto
from fluid_compat.paddle.fluid.proto import framework_pb2

UNKNOWN = b"\xba\x3e\x03new"  # Field 999, holding three bytes.


def by_name(message):
    return {variable.name: variable for variable in message.blocks[0].vars}


@pytest.mark.parametrize("name", ["pair/model", "checkpoint/step.pdmodel"])
def test_paddle_s_programs_round_trip(samples, name):
    data = (samples / name).read_bytes()
    expected = proto.ProgramDesc.FromString(data).SerializeToString()
    assert len(expected) == len(data)
    assert fluid.core.ProgramDesc(data).serialize_to_string() == expected
    assert fluid.Program.parse_from_string(data).clone().desc.serialize_to_string() == expected


def test_unknown_fields_survive_an_edit(samples):
    message = proto.ProgramDesc.FromString((samples / "pair/model").read_bytes())
    block, variable = message.blocks[0], by_name(message)["x"]
    op = block.ops[1]
    parts = [message, block, variable, variable.type.lod_tensor, op, op.inputs[0], *op.attrs]
    for part in parts:
        part.MergeFromString(UNKNOWN)
    program = fluid.Program.parse_from_string(message.SerializeToString()).clone()
    program.global_block().var("x").desc.set_shape([7, 3])
    program.global_block().ops[1]._set_attr("x_num_col_dims", 2)
    data = program.desc.serialize_to_string()
    assert data.count(UNKNOWN) == len(parts)
    assert by_name(proto.ProgramDesc.FromString(data))["x"].type.lod_tensor.tensor.dims == [7, 3]


def test_an_old_program_with_other_attributes_runs_and_keeps_them(exe, samples, x, outputs):
    message = proto.ProgramDesc.FromString((samples / "pair/model").read_bytes())
    message.ClearField("version")
    del message.blocks[0].ops[1].attrs[:]
    message.blocks[0].ops[1].attrs.add(name="dropped_in_1_8", type="BOOLEAN", b=True)
    data, params = message.SerializeToString(), (samples / "pair/params").read_bytes()
    program, _, fetches = fluid.io.load_inference_model(None, exe, data, params)
    np.testing.assert_allclose(exe.run(program, {"x": x}, fetches)[0], outputs[0], 1e-5, 1e-6)
    assert program.desc.serialize_to_string() == data


def test_attributes_get_the_types_that_paddle_gave_them(samples):
    out = fluid.layers.fc(fluid.data("x", [None, 3]), 4, act="tanh")
    fluid.optimizer.Momentum(0.1, 0.9).minimize(fluid.layers.mean(fluid.layers.square(out)))
    ours, theirs = (
        {
            (op.type, attr.name): attr.type
            for op in proto.ProgramDesc.FromString(data).blocks[0].ops
            for attr in op.attrs
        }
        for data in (
            fluid.default_main_program().desc.serialize_to_string(),
            (samples / "checkpoint/step.pdmodel").read_bytes(),
        )
    )
    shared = ours.keys() & theirs.keys() - {("fill_constant", "shape")}  # It takes either width.
    assert len(shared) > 40 and {k: ours[k] for k in shared} == {k: theirs[k] for k in shared}


def test_sub_blocks_are_saved_and_run(exe):
    x = fluid.data("x", [1])
    out = fluid.layers.fill_constant([1], "float32", 0)
    with fluid.layers.Switch() as switch:
        with switch.case(x > 0):
            fluid.layers.assign(x * 2, out)
        with switch.default():
            fluid.layers.assign(x - 1, out)
    fluid.io.save_inference_model("m", ["x"], [out], exe)
    program, _, fetches = fluid.io.load_inference_model("m", exe)
    assert program.num_blocks == 3
    assert [exe.run(program, {"x": np.float32([v])}, fetches)[0] for v in (3, -3)] == [6, -4]


def test_the_accessors(samples):
    desc = fluid.core.ProgramDesc((samples / "pair/model").read_bytes())
    block, kinds = desc.block(0), fluid.core.VarDesc.VarType
    assert (desc._version(), desc.num_blocks(), block.id, block.parent) == (1008005, 1, 0, -1)
    assert desc.get_feed_target_names() == ["x"] and block.find_var(b"absent") is None
    weight, op = block.find_var(b"head_w"), block.op(1)
    assert (weight.shape(), weight.dtype(), weight.persistable()) == ([4, 2], kinds.FP32, True)
    assert (op.type(), op.input("Y"), op.attr("x_num_col_dims")) == ("mul", ["encoder/w"], 1)
    assert op.attr_type("x_num_col_dims") == fluid.core.AttrType.INT

    copy = fluid.core.ProgramDesc(desc).block(0)
    copy._rename_var(b"x", b"image")
    copy.append_op().copy_from(op)
    copy._remove_op(0, 1)
    assert copy.op(0).input("X") == ["image"] and op.input("X") == ["x"]
    assert copy.op(copy.op_size() - 1).serialize_to_string() == op.serialize_to_string()


def test_a_tensor_header_can_be_parsed_by_hand(samples):
    description = framework_pb2.VarType.TensorDesc()
    description.ParseFromString((samples / "separate/head_w").read_bytes()[20:26])
    assert (description.data_type, description.dims) == (framework_pb2.VarType.FP32, [4, 2])


def test_what_no_file_can_hold_is_an_error():
    fluid.default_main_program().global_block().append_op("mine", attrs={"table": {"a": 1}})
    with pytest.raises(UnsupportedError, match="op mine cannot be saved.*table"):
        fluid.default_main_program().desc.serialize_to_string()
    with pytest.raises(TypeError, match="'rb'"):
        fluid.Program.parse_from_string("__model__")
