"""Small networks made of several layers."""

from __future__ import annotations

from typing import Any

from ...graph import Variable
from . import layers
from .layers._arguments import invalid

__all__ = [
    "glu",
    "img_conv_group",
    "scaled_dot_product_attention",
    "sequence_conv_pool",
    "simple_img_conv_pool",
]


def simple_img_conv_pool(
    input: Variable,
    num_filters: int,
    filter_size: Any,
    pool_size: Any,
    pool_stride: Any,
    pool_padding: Any = 0,
    pool_type: str = "max",
    global_pooling: bool = False,
    conv_stride: Any = 1,
    conv_padding: Any = 0,
    conv_dilation: Any = 1,
    conv_groups: int = 1,
    param_attr: Any = None,
    bias_attr: Any = None,
    act: Any = None,
    use_cudnn: bool = True,
) -> Variable:
    """`conv2d`, then `pool2d`."""
    window = filter_size, conv_stride, conv_padding, conv_dilation, conv_groups
    out = layers.conv2d(input, num_filters, *window, param_attr, bias_attr, use_cudnn, act)
    return layers.pool2d(
        out, pool_size, pool_type, pool_stride, pool_padding, global_pooling, use_cudnn
    )


def img_conv_group(
    input: Variable,
    conv_num_filter: Any,
    pool_size: Any,
    conv_padding: Any = 1,
    conv_filter_size: Any = 3,
    conv_act: Any = None,
    param_attr: Any = None,
    conv_with_batchnorm: Any = False,
    conv_batchnorm_drop_rate: Any = 0.0,
    pool_stride: Any = 1,
    pool_type: str = "max",
    use_cudnn: bool = True,
) -> Variable:
    """A VGG block: convolutions, each with optional batch norm and dropout, then one pooling."""
    if not isinstance(conv_num_filter, list | tuple):
        raise invalid("conv_num_filter takes a list, with a number per convolution", TypeError)

    def per_layer(value: Any) -> list[Any]:
        values = list(value) if hasattr(value, "__len__") else [value] * len(conv_num_filter)
        if len(values) != len(conv_num_filter):
            raise invalid(f"{value!r:.60} needs an item for each of {list(conv_num_filter)}")
        return values

    out = input
    options = conv_filter_size, conv_padding, param_attr, conv_with_batchnorm
    rows = zip(conv_num_filter, *map(per_layer, (*options, conv_batchnorm_drop_rate)))
    for filters, size, padding, attr, normalised, rate in rows:
        act = None if normalised else conv_act
        out = layers.conv2d(
            out, filters, size, padding=padding, param_attr=attr, act=act, use_cudnn=use_cudnn
        )
        if normalised:
            out = layers.batch_norm(out, conv_act)
            out = layers.dropout(out, rate) if abs(rate) > 1e-5 else out
    return layers.pool2d(out, pool_size, pool_type, pool_stride, use_cudnn=use_cudnn)


def sequence_conv_pool(
    input: Variable,
    num_filters: int,
    filter_size: int,
    param_attr: Any = None,
    act: Any = "sigmoid",
    pool_type: str = "max",
    bias_attr: Any = None,
) -> Variable:
    """`sequence_conv`, then `sequence_pool`."""
    out = layers.sequence_conv(
        input, num_filters, filter_size, param_attr=param_attr, bias_attr=bias_attr, act=act
    )
    return layers.sequence_pool(out, pool_type)


def glu(input: Variable, dim: int = -1) -> Variable:
    """The first half along `dim`, times the sigmoid of the second."""
    values, gates = layers.split(input, 2, dim)
    return layers.elementwise_mul(values, layers.sigmoid(gates))


def _split_heads(x: Variable, heads: int) -> Variable:
    split = layers.reshape(x, [*x.shape[:-1], heads, x.shape[-1] // heads])
    return layers.transpose(split, [0, 2, 1, 3])


def scaled_dot_product_attention(
    queries: Variable,
    keys: Variable,
    values: Variable,
    num_heads: int = 1,
    dropout_rate: float = 0.0,
) -> Variable:
    """Attention over [batch, length, width] inputs, which are projected if there are many heads."""
    parts = [queries, keys, values]
    shapes = [part.shape for part in parts]
    if any(len(shape) != 3 for shape in shapes):
        raise invalid(f"queries, keys and values need three dimensions each, not {shapes}")
    if queries.shape[2] != keys.shape[2] or keys.shape[1] != values.shape[1]:
        raise invalid(f"keys need the queries' width and the values' length, but they are {shapes}")
    if keys.shape[2] % num_heads or values.shape[2] % num_heads:
        raise invalid(f"the widths of {shapes} do not divide into {num_heads} heads")
    if num_heads > 1:
        parts = [layers.fc(part, part.shape[-1], 2) for part in parts]
        parts = [_split_heads(part, num_heads) for part in parts]
    scaled = layers.scale(parts[0], (keys.shape[2] // num_heads) ** -0.5)
    scores = layers.matmul(scaled, parts[1], transpose_y=True)
    weights = layers.reshape(scores, [-1, scores.shape[-1]], act="softmax")
    weights = layers.reshape(weights, scores.shape)
    weights = layers.dropout(weights, dropout_rate) if dropout_rate else weights
    out = layers.matmul(weights, parts[2])
    if num_heads == 1:
        return out
    out = layers.transpose(out, [0, 2, 1, 3])
    return layers.reshape(out, [*out.shape[:2], values.shape[2]])
