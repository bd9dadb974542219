"""Names outside Paddle's public list, which published libraries use."""

import io

import numpy as np
import pytest
from PIL import Image

from fluid_compat import fluid, paddle
from fluid_compat.paddle.fluid.contrib.model_stat import summary
from fluid_compat.paddle.utils import Ploter, image_util

L, core = fluid.layers, fluid.core


def test_summary_counts_each_layer(capsys):
    maps = L.conv2d(fluid.data("x", [None, 4, 8, 8]), 6, 3, groups=2, act="relu")
    L.fc(L.batch_norm(L.pool2d(maps, 2, pool_stride=2)), 5)
    summary(fluid.default_main_program())
    lines = capsys.readouterr().out.splitlines()
    assert lines[1] == "| No. |       TYPE |     INPUT |    OUTPUT | PARAMs | FLOPs |"
    counts = [[int(cell) for cell in line.split("|")[5:7]] for line in lines[3:8]]
    filters = 6 * 2 * 3 * 3
    assert counts == [[filters, 2 * filters * 36], [0, 216], [0, 216], [12, 108], [270, 270]]
    assert lines[9] == "Total PARAMs: 390(0.0004M)"


def test_op_protos_describe_slots_and_attributes():
    concat = fluid.framework.OpProtoHolder.instance().get_op_proto("concat")
    slots = [(slot.name, slot.duplicable, slot.dispensable) for slot in concat.inputs]
    assert slots == [("X", True, False), ("AxisTensor", False, True)]
    kinds = {attr.name: attr.type for attr in concat.attrs}
    assert kinds["axis"] == fluid.proto.framework_pb2.INT and "op_role" in kinds
    assert concat.SerializeToString() in core.get_all_op_protos()
    assert core.get_op_attrs_default_value(b"scale")["scale"] == 1
    with pytest.raises(ValueError, match="Did you mean 'concat'"):
        fluid.op.Operator("concatt")


def test_one_op_runs_on_a_scope():
    scope = fluid.Scope()
    scope.var("x").get_tensor().set(np.float64([1, 2]))
    fluid.op.Operator("scale", X="x", Out="y", scale=3.0).run(scope, fluid.CPUPlace())
    assert np.array(scope.find_var("y").get_tensor()).tolist() == [3, 6]


def test_a_graph_is_searched_by_its_private_methods():
    y = L.relu(L.scale(fluid.data("x", [2]), 2.0))
    graph = fluid.framework.IrGraph(core.Graph(y.block.program.desc))
    scale, relu = graph.topology_sort()
    assert graph._find_node_by_name(relu.outputs, y.name).shape() == [2]
    assert scale.node.op().attr("scale") == 2
    assert graph.build_adjacency_list() == {scale: set(), relu: {scale}}
    for _ in range(2):
        graph.safe_remove_nodes(relu)
    assert graph.topology_sort() == [scale]


def test_a_parsed_program_takes_its_parameters_from_another():
    main = L.fc(fluid.data("x", [None, 3]), 2).block.program
    parsed = fluid.Program.parse_from_string(main.desc.serialize_to_string())
    parsed._copy_param_info_from(main)
    assert [(p.name, p.block.program) for p in parsed.all_parameters()] == [
        ("fc_0.w_0", parsed),
        ("fc_0.b_0", parsed),
    ]


def test_ops_are_found_and_deleted():
    details, y = fluid.transpiler.details, L.relu(L.tanh(fluid.data("x", [2])))
    assert details.find_op_by_output_arg(y.block, y.name) == 1
    details.delete_ops(y.block, [y.op])
    details.program_to_code(y.block.program, text := io.StringIO())
    assert "= tanh(" in text.getvalue() and "= relu(" not in text.getvalue()


def test_small_private_names():
    adam = fluid.optimizer.Adam
    assert (adam._moment1_acc_str, adam._beta1_pow_acc_str) == ("moment1", "beta1_pow_acc")
    assert fluid.optimizer.Adadelta._avg_squared_grad_acc_str == "_avg_squared_grad"
    assert fluid.backward._strip_grad_suffix_(fluid.backward._append_grad_suffix_("w")) == "w"
    assert fluid.io.Parameter is fluid.framework.Parameter and fluid.io.Program is fluid.Program
    assert not any(home.is_compiled_with_rocm() for home in (paddle, paddle.device, fluid, core))


def test_a_ploter_keeps_its_points(monkeypatch):
    monkeypatch.setenv("DISABLE_PLOT", "True")
    curves = Ploter("train")
    curves.append("train", 3, 0.5)
    curves.plot()
    assert vars(curves.__plot_data__["train"]) == {"step": [3], "value": [0.5]}
    with pytest.raises(ValueError, match="no 'test'"):
        curves.append("test", 3, 0.5)


def test_image_helpers():
    image = np.arange(48.0).reshape(3, 4, 4)
    assert (image_util.crop_img(image, 2) == image[:, 1:3, 1:3]).all()
    assert (image_util.crop_img(image[0], 6, color=False) == np.pad(image[0], 1)).all()
    assert image_util.resize_image(Image.new("RGB", (8, 4)), 2).size == (4, 2)
    crops = image_util.oversample([image[0, :, :, None]], (2, 2))
    assert crops[:, 0, 0, 0].tolist() == [0, 2, 8, 10, 5, 1, 3, 9, 11, 6]
    swapped = image_util.ImageTransformer(channel_swap=(2, 1, 0), mean=np.array([32, 16, 0]))
    assert (swapped.transformer(image) == image[0]).all()
