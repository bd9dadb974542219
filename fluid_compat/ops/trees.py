"""Convolution over trees, and the lookups and samples of tree-based recommenders."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..values import Array, Spec, numpy_dtype
from .base import Random, check_range, op, same_dtype
from .sampled_classes import integers_below
from .slopes import differentiated_as

INTEGERS = {"dtype": (2, 3)}


def _windows(features: Array, edges: Array, depth: int) -> Array:
    """For one tree: each node's descendants, summed with a left, a right and a top weight."""
    count = len(features)
    given = (edges != 0).all(1)
    real = jnp.cumprod(given) > 0  # the list ends at the first 0
    parents, children = jnp.where(real, edges.T - 1, count)
    siblings = parents[:, None] == parents
    others = siblings.sum(1, features.dtype) - 1
    place = jnp.where(
        others > 0, jnp.tril(siblings, -1).sum(1, others.dtype) / jnp.maximum(others, 1), 0.5
    )

    def from_children(values: Array) -> Array:
        return jax.ops.segment_sum(values, parents, count)

    def of_children(values: Array) -> Array:
        return jnp.take(values, children, 0, mode="fill", fill_value=0)

    total = features[..., None] * np.array([0, 0, 1], features.dtype)
    for level in range(1, depth):
        low = level / depth
        left = low * place
        weights = jnp.stack([left, low * (1 - left), jnp.full_like(left, 1 - low)], 1)
        raised = from_children(of_children(features)[..., None] * weights[:, None])
        for _ in range(level - 1):
            raised = from_children(of_children(raised))
        total += raised
    return jnp.where((np.arange(count) <= given.sum())[:, None, None], total, 0)


def _conv_spec(nodes: Spec, edges: Spec, weight: Spec, **_: Any) -> Spec:
    if nodes.ndim != 3 or edges.ndim != 3 or edges.shape[2] != 2:
        raise ValueError("it takes [trees, nodes, features] and [trees, edges, 2]")
    return nodes.with_shape((*nodes.shape[:2], *weight.shape[2:]))


@op("tree_conv", "NodesVector EdgeSet Filter", infer=_conv_spec, rowwise="NodesVector EdgeSet")
def tree_conv(
    nodes: Array,
    edges: Array,
    weight: Array,
    *,
    max_depth: int = 2,
    tree_conv_gradient: bool = False,
) -> Array:
    same_dtype(nodes, weight)
    check_range(edges, nodes.shape[1] + 1, "node")
    windows = jax.vmap(_windows, (0, 0, None))(nodes, edges, max_depth)
    if not tree_conv_gradient:
        return jnp.tensordot(windows, weight, 2)
    out = jnp.tensordot(jax.lax.stop_gradient(windows), weight, 2)
    # For the nodes' gradient, Paddle reads the filter as if its axis of three came last.
    misread = jax.lax.stop_gradient(weight).reshape(len(weight), -1, 3).swapaxes(1, 2)
    return differentiated_as(out, out + jnp.tensordot(windows, misread, 2).reshape(out.shape))


@op(
    "tdm_child",
    "X TreeInfo",
    "Child LeafMask",
    lod="X -> Child LeafMask",
    rowwise="X",
    choices=INTEGERS,
)
def tdm_child(ids: Array, tree: Array, *, child_nums: int, dtype: int = 2) -> tuple[Array, Array]:
    """Each row of the tree is a node's item, layer, parent and children. Node 0 is padding."""
    if tree.ndim != 2 or not 0 < child_nums <= tree.shape[1] - 3:
        raise ValueError(f"the tree needs 3 + {child_nums} columns")
    check_range(ids, len(tree), "node")
    children = jnp.take(tree[:, 3 : 3 + child_nums], ids, 0, mode="clip")
    is_parent = (ids[..., None] != 0) & (children[..., :1] != 0)
    children = jnp.where(is_parent, children, 0)
    check_range(children, len(tree), "child")
    is_item = is_parent & (jnp.take(tree[:, 0], children, mode="clip") != 0)
    return children.astype(numpy_dtype(dtype)), is_item.astype(numpy_dtype(dtype))


def _sampled_specs(ids: Spec, *_: Any, **attrs: Any) -> tuple[Spec, ...]:
    width = sum(count + attrs["output_positive"] for count in attrs["neg_samples_num_list"])
    return (Spec((ids.shape[0], width), numpy_dtype(attrs["dtype"])),) * 3


def _others(nodes: np.ndarray, positive: int, count: int, draws: Iterator[int]) -> np.ndarray:
    if np.count_nonzero(nodes != positive) < count:
        raise ValueError(f"a layer of the tree has fewer than {count} other nodes to sample")
    chosen: dict[int, None] = {}
    while len(chosen) < count:
        if nodes[at := next(draws)] != positive:
            chosen[at] = None
    return nodes[list(chosen)]


@op(
    "tdm_sampler",
    "X Travel Layer",
    "Out Labels? Mask",
    infer=_sampled_specs,
    choices=INTEGERS,
    host=True,
)
def tdm_sampler(
    ids: Array,
    paths: Array,
    nodes: Array,
    *,
    neg_samples_num_list: Sequence[int] = (),
    layer_offset_lod: Sequence[int] = (),
    output_positive: bool = True,
    seed: int = 0,
    dtype: int = 2,
    rng: Random,
) -> tuple[Array, ...]:
    """For each leaf and layer: the node on its path, then others of that layer. 0 is padding."""
    if ids.size and not 0 <= ids.min() <= ids.max() < len(paths):
        raise ValueError(f"a leaf is out of range: each must be in [0, {len(paths)})")
    blocks, first = [], int(output_positive)
    layers = (nodes.ravel()[start:stop] for start, stop in itertools.pairwise(layer_offset_lod))
    for layer, count, positives in zip(layers, neg_samples_num_list, paths[ids.ravel()].T):
        draws = integers_below(rng, len(layer), seed)
        samples, labels, mask = block = np.zeros((3, ids.size, first + count), numpy_dtype(dtype))
        for row in np.flatnonzero(positives):
            samples[row, :first], labels[row, :first], mask[row] = positives[row], 1, 1
            samples[row, first:] = _others(layer, positives[row], count, draws)
        blocks.append(block)
    return tuple(np.concatenate(blocks, 2))
