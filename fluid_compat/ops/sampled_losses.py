"""Losses over many classes that score only a few of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..values import Array, SelectedRows, Spec
from .base import Random, check_range, gradient_of, notice, op, same_dtype
from .sampled_classes import (
    distinct_log_uniform,
    log_uniform,
    log_uniform_chance,
    unit_pairs,
    units,
)
from .sequence_layout import INT64
from .slopes import differentiated_as

UNIFORM, LOG_UNIFORM, CUSTOM = range(3)
# These say how a parameter server would shard the weights.
SHARDING = "epmap height_sections remote_prefetch table_names trainer_id"
HUGE = 1e20
# The classes that each row scores, and the op's outputs as a function of those scores.
Plan = tuple[Array, Callable[[Array], tuple[Array, ...]]]


def _scores(x: Array, weight: Array, bias: Array, classes: Array) -> Array:
    same_dtype(x, weight, bias)
    scores = (jnp.asarray(weight).at[classes].get(mode="clip") * x[:, None]).sum(2)
    return scores if bias is None else scores + jnp.ravel(bias).at[classes].get(mode="clip")


def _row_gradients(plan: Plan, x: Array, weight: Array, bias: Array, d_cost: Array) -> Any:
    """The gradients of the input, the weight and the bias. The weight's stays as rows."""
    classes, finish = plan
    scores, to_operands = jax.vjp(lambda x, b: _scores(x, weight, b, classes), x, bias)
    (d_scores,) = jax.vjp(lambda given: finish(given)[0], scores)[1](d_cost)
    d_x, d_bias = to_operands(d_scores)
    rows = (d_scores[..., None] * x[:, None]).reshape(-1, x.shape[1])
    return d_x, SelectedRows(classes.ravel(), rows, weight.shape[0]), d_bias


def _noise(rng: Random, count: int, sampler: int, size: int, seed: int, tables: Any) -> Array:
    if sampler == LOG_UNIFORM:
        return log_uniform(units(rng, count, seed), size - 1)
    if sampler == UNIFORM:
        return (units(rng, count, seed) * size).astype(np.int64)
    _, alias, threshold = map(jnp.asarray, tables)
    where, coin = unit_pairs(rng, count, seed)
    slot = (where * size).astype(np.int64)
    return jnp.where((coin > threshold[slot]) & (alias[slot] >= 0), alias[slot], slot)


def _nce_plan(label: Array, importance: Array, tables: Any, attrs: Any, rng: Random) -> Plan:
    size, count, sampler = attrs["num_total_classes"], attrs["num_neg_samples"], attrs["sampler"]
    if sampler == CUSTOM and any(table is None or table.size != size for table in tables):
        raise ValueError(f"the custom distribution must have {size} entries, one for each class")
    label, fixed = label[:, None] if label.ndim == 1 else label, attrs["custom_neg_classes"]
    if fixed:
        noise = np.tile(fixed, (label.shape[0], 1))
    else:
        noise = _noise(rng, label.shape[0] * count, sampler, size, attrs["seed"], tables)
    classes = jnp.concatenate([label, noise.reshape(label.shape[0], count)], 1).astype(np.int64)
    check_range(label, size, "label")
    if sampler == CUSTOM:
        chance = jnp.asarray(tables[0])[classes]
    else:
        chance = 1 / size if sampler == UNIFORM else log_uniform_chance(classes, size - 1)

    def finish(scores: Array) -> tuple[Array, ...]:
        # Paddle sets the sigmoid of a score against the noise, not its exponential.
        odds = jax.nn.log_sigmoid(scores) - jnp.log(chance * count).astype(scores.dtype)
        true = np.arange(classes.shape[1]) < label.shape[1]
        cost = jax.nn.softplus(jnp.where(true, -odds, odds)).sum(1, keepdims=True)
        cost = cost if importance is None else cost * importance.reshape(-1, 1)
        return cost, jax.nn.sigmoid(scores), classes

    return classes, finish


def _nce_spec(x: Spec, label: Spec, *_: Any, num_neg_samples: int, **__: Any) -> tuple[Spec, ...]:
    true = label.shape[1] if label.ndim > 1 else 1
    samples = (x.shape[0], -1 if true < 0 else true + num_neg_samples)
    return Spec((x.shape[0], 1), x.dtype), Spec(samples, x.dtype), Spec(samples, INT64)


@op(
    "nce",
    "Input Label Weight Bias? SampleWeight? "
    "CustomDistProbs? CustomDistAlias? CustomDistAliasProbs?",
    "Cost SampleLogits SampleLabels",
    infer=_nce_spec,
    rowwise="Input Label SampleWeight",
    ignore=SHARDING,
    choices={"sampler": (UNIFORM, LOG_UNIFORM, CUSTOM)},
)
def nce(
    x: Array,
    label: Array,
    weight: Array,
    bias: Array,
    importance: Array,
    *tables: Array,
    num_total_classes: int,
    num_neg_samples: int = 10,
    sampler: int = UNIFORM,
    seed: int = 0,
    custom_neg_classes: Sequence[int] = (),
    is_sparse: bool = False,
    rng: Random,
) -> tuple[Array, ...]:
    attrs = {
        "num_total_classes": num_total_classes,
        "num_neg_samples": num_neg_samples,
        "sampler": sampler,
        "seed": seed,
        "custom_neg_classes": custom_neg_classes,
    }
    classes, finish = _nce_plan(label, importance, tables, attrs, rng)
    return finish(_scores(x, weight, bias, classes))


@gradient_of("nce")
def _nce_gradient(*arguments: Array, rng: Random, **attrs: Any) -> Any:
    if not attrs["is_sparse"]:
        return NotImplemented
    x, label, weight, bias, importance, *tables, d_cost, _, _ = arguments
    plan = _nce_plan(label, importance, tables, attrs, rng)
    return dict(zip(("Input", "Weight", "Bias"), _row_gradients(plan, x, weight, bias, d_cost)))


def _tree_plan(
    label: Array,
    table: Array,
    code: Array,
    classes: int,
    nodes: int,
    pads_paths: bool = False,
    caps_scores: bool = False,
) -> Plan:
    if table is None:
        check_range(label, classes, "label")
        # The default tree is a heap: a leaf's number, in binary, is the way to it.
        way = (label.reshape(-1, 1) + classes) >> np.arange((classes - 1).bit_length())
        table, code = (way >> 1) - 1, way & 1
    on_path = jnp.cumsum(table < 0, 1) == 0
    check_range(table, nodes, "node", ~on_path)

    def finish(scores: Array) -> tuple[Array, ...]:
        scores = jnp.where(on_path, scores, 0)
        scores = differentiated_as(jnp.clip(scores, -40, 40), scores) if caps_scores else scores
        soft = jax.nn.softplus(scores)
        costs = soft - jnp.where(code != 0, scores, 0)
        return (costs if pads_paths else jnp.where(on_path, costs, 0)).sum(1, keepdims=True), soft

    # A level below a leaf repeats the first node, so that no other row counts as touched.
    return jnp.where(on_path, table, jnp.maximum(table[:, :1], 0)), finish


@op(
    "hierarchical_sigmoid",
    "X W Label PathTable? PathCode? Bias?",
    "Out PreOut W_Out",
    infer=lambda x, *_, **__: Spec((x.shape[0], 1), x.dtype),
    lod="X",
    rowwise="X Label PathTable PathCode",
    unwritten=lambda **_: "W_Out",
    ignore=SHARDING,
)
def hierarchical_sigmoid(
    x: Array,
    weight: Array,
    label: Array,
    table: Array,
    code: Array,
    bias: Array,
    *,
    num_classes: int = 2,
    is_sparse: bool = False,
    hsigmoid_short_paths: bool = False,
    large_hsigmoid_loss: bool = False,
) -> tuple[Array, ...]:
    nodes, finish = _tree_plan(
        label, table, code, num_classes, len(weight), hsigmoid_short_paths, large_hsigmoid_loss
    )
    scores = _scores(x, weight, bias, nodes)
    notice("large_hsigmoid_loss", abs(scores) > 40)
    return finish(scores)


@gradient_of("hierarchical_sigmoid")
def _tree_gradient(*arguments: Array, num_classes: int, is_sparse: bool, **_: Any) -> Any:
    if not is_sparse:
        return NotImplemented
    x, weight, label, table, code, bias, d_cost, *_unused = arguments
    plan = _tree_plan(label, table, code, num_classes, len(weight))
    return dict(zip(("X", "W", "Bias"), _row_gradients(plan, x, weight, bias, d_cost)))


def _samples_spec(logits: Spec, labels: Spec, *_: Any, num_samples: int, **__: Any) -> Any:
    shape = (logits.shape[0], labels.shape[1] + num_samples)
    scores = Spec(shape, logits.dtype)
    return Spec(shape, INT64), scores, None, None, scores, Spec(labels.shape, INT64)


@op(
    "sample_logits",
    "Logits Labels CustomizedSamples? CustomizedProbabilities?",
    "Samples Probabilities LogitsDim LabelsDim SampledLogits SampledLabels",
    infer=_samples_spec,
    rowwise="Logits Labels CustomizedSamples CustomizedProbabilities",
)
def sample_logits(
    logits: Array,
    labels: Array,
    samples: Array,
    chances: Array,
    *,
    num_samples: int,
    use_customized_samples: bool = False,
    remove_accidental_hits: bool = True,
    seed: int = 0,
    rng: Random,
) -> Any:
    (batch, size), true = logits.shape, labels.shape[1]
    if not use_customized_samples:
        if not 0 < num_samples <= size:
            raise ValueError(f"it cannot draw {num_samples} different classes out of {size}")
        drawn, tries = distinct_log_uniform(rng, num_samples, size, seed)
        samples = jnp.concatenate([labels, jnp.broadcast_to(drawn, (batch, num_samples))], 1)
        once = log_uniform_chance(samples, size)
        chances = jnp.where(
            tries == num_samples, once * tries, -jnp.expm1(tries * jnp.log1p(-once))
        )
        chances = chances.astype(logits.dtype)
    elif samples is None or chances is None:
        raise ValueError("use_customized_samples needs the samples and their probabilities")
    check_range(samples, size, "class")
    chosen = jnp.take_along_axis(logits, samples, 1, mode="clip")
    if remove_accidental_hits:
        hits = (samples[..., None] == samples[:, None, :true]).any(2)
        chosen = jnp.where(hits & (np.arange(samples.shape[1]) >= true), chosen - HUGE, chosen)
    chosen = chosen - jnp.clip(jnp.log(chances), -HUGE, HUGE)
    places = jnp.broadcast_to(np.arange(true), labels.shape)
    chosen = differentiated_as(jnp.clip(chosen, -HUGE, HUGE), chosen)
    return samples, chances, None, None, chosen, places
