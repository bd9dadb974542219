"""Losses over many classes that score only a few of them."""

from __future__ import annotations

import collections
from typing import Any

import numpy as np

from ....graph import Variable
from ..initializer import NumpyArrayInitializer
from ..layer_helper import LayerHelper
from ._arguments import invalid

__all__ = ["hsigmoid", "nce", "sampled_softmax_with_cross_entropy"]

SAMPLERS = ("uniform", "log_uniform", "custom_dist")


def _alias_tables(chances: Any) -> dict[str, np.ndarray]:
    """Walker's alias method: each slot keeps its class up to a threshold, or yields to another."""
    shares = [chance * len(chances) for chance in chances]
    alias, threshold = np.full(len(shares), -1, np.int32), np.ones(len(shares), np.float32)
    small = collections.deque(index for index, share in enumerate(shares) if share < 1)
    large = collections.deque(index for index, share in enumerate(shares) if share > 1)
    while small and large:
        poor, rich = small.popleft(), large.popleft()
        alias[poor], threshold[poor] = rich, shares[poor]
        shares[rich] = shares[rich] + shares[poor] - 1
        if shares[rich] != 1:
            (small if shares[rich] < 1 else large).append(rich)
    return {"Probs": np.array(chances, np.float32), "Alias": alias, "AliasProbs": threshold}


def nce(
    input: Variable,
    label: Variable,
    num_total_classes: int,
    sample_weight: Variable | None = None,
    param_attr: Any = None,
    bias_attr: Any = None,
    num_neg_samples: int | None = None,
    name: str | None = None,
    sampler: str = "uniform",
    custom_dist: Any = None,
    seed: int = 0,
    is_sparse: bool = False,
) -> Variable:
    """The noise-contrastive loss of each row, divided by the number of samples plus one."""
    if sampler not in SAMPLERS:
        raise invalid(f"sampler must be one of {', '.join(SAMPLERS)}, not {sampler!r}")
    helper, size = LayerHelper("nce", name=name), num_total_classes
    inputs = {
        "Input": input,
        "Label": label,
        "SampleWeight": sample_weight,
        "Weight": helper.create_parameter(param_attr, [size, input.shape[1]], input.dtype),
        "Bias": helper.create_parameter(bias_attr, [size, 1], input.dtype, is_bias=True),
    }
    if sampler == "custom_dist":
        if custom_dist is None or len(custom_dist) != size:
            raise invalid(f"custom_dist must hold {size} probabilities, one for each class")
        for slot, table in _alias_tables(custom_dist).items():
            start = NumpyArrayInitializer(table)
            held = helper.create_parameter(None, table.shape, table.dtype, False, start)
            held.stop_gradient, inputs["CustomDist" + slot] = True, held
    count = 10 if num_neg_samples is None else int(num_neg_samples)
    attrs = {
        "num_total_classes": int(size),
        "num_neg_samples": count,
        "seed": seed,
        "sampler": SAMPLERS.index(sampler),
        "is_sparse": is_sparse,
        "remote_prefetch": is_sparse,
    }
    return helper.apply("nce", inputs, attrs, "Cost SampleLogits SampleLabels")[0] / (count + 1)


def hsigmoid(
    input: Variable,
    label: Variable,
    num_classes: int,
    param_attr: Any = None,
    bias_attr: Any = None,
    name: str | None = None,
    path_table: Variable | None = None,
    path_code: Variable | None = None,
    is_custom: bool = False,
    is_sparse: bool = False,
) -> Variable:
    """The loss of each row's way down a binary tree. A custom one has `num_classes` inner nodes."""
    if any((path is not None) != bool(is_custom) for path in (path_table, path_code)):
        raise invalid("a custom tree takes is_custom=True, path_table and path_code, all together")
    if num_classes is None or num_classes < (1 if is_custom else 2):
        raise invalid(f"num_classes is {num_classes}, which is too few for a tree")
    helper, nodes = LayerHelper("hierarchical_sigmoid", name=name), num_classes - (not is_custom)
    weight = helper.create_parameter(param_attr, [nodes, input.shape[1]], input.dtype)
    bias = helper.create_parameter(bias_attr, [nodes, 1], input.dtype, is_bias=True)
    inputs = {"X": input, "W": weight, "Label": label, "Bias": bias}
    inputs |= {"PathTable": path_table, "PathCode": path_code}
    sparse = bool(is_sparse and is_custom)
    attrs = {"num_classes": num_classes, "is_sparse": sparse, "remote_prefetch": sparse}
    return helper.apply("hierarchical_sigmoid", inputs, attrs, "Out PreOut", W_Out=weight)[0]


def sampled_softmax_with_cross_entropy(
    logits: Variable,
    label: Variable,
    num_samples: int,
    num_true: int = 1,
    remove_accidental_hits: bool = True,
    use_customized_samples: bool = False,
    customized_samples: Variable | None = None,
    customized_probabilities: Variable | None = None,
    seed: int = 0,
) -> Variable:
    """The softmax loss over the true class and `num_samples` others, which the batch shares."""
    if label.shape[-1] != 1:
        raise invalid("sampled_softmax_with_cross_entropy takes one label for each row")
    helper = LayerHelper("sample_logits")
    inputs = {"Logits": logits, "Labels": label}
    made: dict[str, Any] = {}
    if use_customized_samples:
        made = {"Samples": customized_samples, "Probabilities": customized_probabilities}
        if any(given is None for given in made.values()):
            raise invalid("use_customized_samples needs the samples and their probabilities")
        inputs |= {"Customized" + slot: given for slot, given in made.items()}
    order = "Samples Probabilities SampledLogits SampledLabels Hot LogitsDim LabelsDim"
    for slot in order.split()[len(made) :]:
        made[slot] = helper.create_variable_for_type_inference(logits.dtype)
    hot = made.pop("Hot")
    attrs = {
        "use_customized_samples": use_customized_samples,
        "uniq": True,
        "remove_accidental_hits": remove_accidental_hits,
        "num_samples": num_samples,
        "seed": seed,
    }
    helper.append_op("sample_logits", inputs, made, attrs)
    helper.apply("one_hot", {"X": made["SampledLabels"]}, {"depth": num_samples + 1}, Out=hot)
    loss, _ = helper.apply(
        "softmax_with_cross_entropy",
        {"Logits": made["SampledLogits"], "Label": hot},
        {"soft_label": True, "ignore_index": 0, "numeric_stable_mode": False},
        "Loss Softmax",
    )
    return loss / num_true
