"""Text matching, where each pair of sequences has a flattened [channels, rows, columns] grid."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .....graph import Variable
from ...layer_helper import LayerHelper, apply_op
from ...layers.sequences import pair

__all__ = ["match_matrix_tensor", "search_pyramid_hash", "sequence_topk_avg_pooling", "var_conv_2d"]


def match_matrix_tensor(
    x: Variable,
    y: Variable,
    channel_num: int,
    act: Any = None,
    param_attr: Any = None,
    dtype: Any = "float32",
    name: str | None = None,
) -> tuple[Variable, Variable]:
    """For each pair of sequences and each channel, `x @ W @ y.T`; and also `x @ W`."""
    helper = LayerHelper("match_matrix_tensor", act=act, name=name)
    weight = helper.create_parameter(param_attr, [x.shape[-1], channel_num, y.shape[-1]], dtype)
    inputs = {"X": x, "Y": y, "W": weight}
    out, mapped = helper.apply("match_matrix_tensor", inputs, {"dim_t": channel_num}, "Out Tmp!")
    return helper.append_activation(out), mapped


def var_conv_2d(
    input: Variable,
    row: Variable,
    col: Variable,
    input_channel: int,
    output_channel: int,
    filter_size: Any,
    stride: Any = 1,
    param_attr: Any = None,
    act: Any = None,
    dtype: Any = "float32",
    name: str | None = None,
) -> Variable:
    """A padded convolution of each grid, whose sides are the lengths in `row` and `col`."""
    helper = LayerHelper("var_conv_2d", act=act, name=name)
    (high, wide), strides = pair(filter_size), pair(stride)
    shape = [output_channel, input_channel * high * wide]
    inputs = {"X": input, "ROW": row, "COLUMN": col}
    inputs["W"] = helper.create_parameter(param_attr, shape, dtype)
    attrs = {"InputChannel": input_channel, "OutputChannel": output_channel}
    attrs.update(KernelH=high, KernelW=wide, StrideH=strides[0], StrideW=strides[1])
    return helper.append_activation(helper.apply("var_conv_2d", inputs, attrs, "Out Col!")[0])


def sequence_topk_avg_pooling(
    input: Variable, row: Variable, col: Variable, topks: Sequence[int], channel_num: int
) -> Variable:
    """For each row and channel of each grid, and each k, the mean of the k greatest numbers."""
    inputs = {"X": input, "ROW": row, "COLUMN": col}
    attrs = {"topks": list(topks), "channel_num": channel_num}
    return apply_op("sequence_topk_avg_pooling", inputs, attrs, outputs="Out pos!")[0]


def search_pyramid_hash(
    input: Variable,
    num_emb: int,
    space_len: int,
    pyramid_layer: int,
    rand_len: int,
    drop_out_percent: float,
    is_training: Any,
    use_filter: bool,
    white_list_len: int,
    black_list_len: int,
    seed: int,
    lr: float,
    param_attr: Any = None,
    param_attr_wl: Any = None,
    param_attr_bl: Any = None,
    name: str | None = None,
    distribute_update_vars: Any = None,
    dtype: Any = "float32",
) -> Variable:
    """A hashed embedding of each n-gram. Training and the Bloom filters are not supported."""
    helper = LayerHelper("search_pyramid_hash", name=name)
    inputs = {"X": input}
    for slot, attr, size in (
        ("W", param_attr, space_len + rand_len),
        ("WhiteList", param_attr_wl, white_list_len),
        ("BlackList", param_attr_bl, black_list_len),
    ):
        if size:
            inputs[slot] = helper.create_parameter(attr, [size, 1], dtype)
            inputs[slot].stop_gradient = True
    attrs = {
        "num_emb": num_emb,
        "space_len": space_len,
        "pyramid_layer": pyramid_layer,
        "rand_len": rand_len,
        "drop_out_percent": drop_out_percent,
        "is_training": int(is_training),
        "use_filter": use_filter,
        "white_list_len": white_list_len,
        "black_list_len": black_list_len,
        "seed": seed,
        "lr": lr,
        "distribute_update_vars": ",".join(distribute_update_vars or ()),
    }
    return helper.apply("pyramid_hash", inputs, attrs, "Out DropPos X_Temp_Out", dtype)[0]
