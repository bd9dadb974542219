"""Layers over trees: convolution, and those of tree-based recommenders."""

from __future__ import annotations

import itertools
from typing import Any

from .....graph import Variable
from .....values import numpy_dtype, var_type
from ...initializer import Constant
from ...layer_helper import LayerHelper
from ...layers import reshape, slice
from ...layers._arguments import invalid
from ...layers._sizes import without_gradient
from ...layers.conv_arguments import one_of

__all__ = ["tdm_child", "tdm_sampler", "tree_conv"]


def tree_conv(
    nodes_vector: Variable,
    edge_set: Variable,
    output_size: int,
    num_filters: int = 1,
    max_depth: int = 2,
    act: Any = "tanh",
    param_attr: Any = None,
    bias_attr: Any = None,
    name: str | None = None,
) -> Variable:
    """A filter over each node and its descendants. Edges are (parent, child), counted from 1."""
    helper = LayerHelper("tree_conv", name=name, act=act, bias_attr=bias_attr)
    shape = [nodes_vector.shape[-1], 3, output_size, num_filters]
    inputs = {"NodesVector": nodes_vector, "EdgeSet": edge_set}
    inputs["Filter"] = helper.create_parameter(param_attr, shape, nodes_vector.dtype)
    out = helper.apply("tree_conv", inputs, {"max_depth": max_depth})
    return helper.append_activation(helper.append_bias_op(out))


def _integer_type(dtype: Any) -> Any:
    return var_type(one_of(numpy_dtype(dtype).name, ("int32", "int64"), "the dtype"))


def _table(helper: LayerHelper, attr: Any, shape: list[int], dtype: Any) -> Variable:
    return helper.create_parameter(attr, shape, _integer_type(dtype), False, Constant(0))


def tdm_child(
    x: Variable, node_nums: int, child_nums: int, param_attr: Any = None, dtype: Any = "int32"
) -> tuple[Variable, Variable]:
    """The children of each node, and a mask of those that are items."""
    helper = LayerHelper("tdm_child")
    tree = without_gradient(_table(helper, param_attr, [node_nums, 3 + child_nums], dtype))
    attrs = {"child_nums": child_nums, "dtype": _integer_type(dtype)}
    return helper.apply("tdm_child", {"X": x, "TreeInfo": tree}, attrs, "Child LeafMask")


def tdm_sampler(
    x: Variable,
    neg_samples_num_list: Any,
    layer_node_num_list: Any,
    leaf_node_num: int,
    tree_travel_attr: Any = None,
    tree_layer_attr: Any = None,
    output_positive: bool = True,
    output_list: bool = True,
    seed: int = 0,
    tree_dtype: Any = "int32",
    dtype: Any = "int32",
) -> tuple[Any, ...]:
    """For each leaf and layer of the tree: sampled nodes, their labels, and a mask of real ones."""
    helper, counts, sizes = LayerHelper("tdm_sampler"), neg_samples_num_list, layer_node_num_list
    if len(counts) != len(sizes) or any(count >= size for count, size in zip(counts, sizes)):
        raise invalid("each layer of the tree needs a number of samples below its number of nodes")
    inputs = {
        "X": x,
        "Travel": _table(helper, tree_travel_attr, [leaf_node_num, len(sizes)], tree_dtype),
        "Layer": _table(helper, tree_layer_attr, [sum(sizes), 1], tree_dtype),
    }
    attrs = {"neg_samples_num_list": counts, "output_positive": output_positive, "seed": seed}
    attrs.update(layer_offset_lod=[0, *itertools.accumulate(sizes)], dtype=_integer_type(dtype))
    whole = helper.apply("tdm_sampler", inputs, attrs, "Out! Labels! Mask!")
    if not output_list:
        return whole
    layers, bounds = [], itertools.accumulate((n + output_positive for n in counts), initial=0)
    for start, stop in itertools.pairwise(bounds):
        parts = [slice(each, [1], [start], [stop]) for each in whole]
        layers.append([without_gradient(reshape(part, [-1, stop - start, 1])) for part in parts])
    return tuple(map(list, zip(*layers)))
