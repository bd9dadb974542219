"""CTC, and measures of decoded sequences."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ....graph import Variable
from ..layer_helper import LayerHelper, apply_op

__all__ = ["chunk_eval", "ctc_greedy_decoder", "edit_distance", "gather_tree", "warpctc"]


def warpctc(
    input: Variable,
    label: Variable,
    blank: int = 0,
    norm_by_times: bool = False,
    input_length: Variable | None = None,
    label_length: Variable | None = None,
) -> Variable:
    """Each sequence's CTC loss, from logits. With lengths, those are [steps, batch, classes]."""
    inputs = {"Logits": input, "Label": label}
    lengths = {"LogitsLength": input_length, "LabelLength": label_length}
    attrs = {"blank": blank, "norm_by_times": norm_by_times}
    return apply_op("warpctc", {**inputs, **lengths}, attrs, outputs="Loss WarpCTCGrad")[0]


def ctc_greedy_decoder(
    input: Variable,
    blank: int,
    input_length: Variable | None = None,
    padding_value: int = 0,
    name: str | None = None,
) -> Any:
    """Each step's best class, less repeats and blanks. A padded input also gets the new lengths."""
    from . import squeeze, topk

    helper, best = LayerHelper("ctc_greedy_decoder", name=name), topk(input, k=1)[1]
    attrs = {"merge_repeated": True, "blank": blank}
    if input_length is None:
        return helper.apply("ctc_align", {"Input": best}, attrs, "Output")
    inputs = {"Input": squeeze(best, [2]), "InputLength": input_length}
    attrs["padding_value"] = padding_value
    return helper.apply("ctc_align", inputs, attrs, "Output OutputLength")


def edit_distance(
    input: Variable,
    label: Variable,
    normalized: bool = True,
    ignored_tokens: Sequence[int] | None = None,
    input_length: Variable | None = None,
    label_length: Variable | None = None,
) -> tuple[Variable, Variable]:
    """Each pair's Levenshtein distance, and the number of pairs."""
    helper = LayerHelper("edit_distance")
    if ignored_tokens is not None and len(ignored_tokens):
        erased = {"tokens": list(ignored_tokens)}
        input, label = (helper.apply("sequence_erase", {"X": x}, erased) for x in (input, label))
    inputs = {"Hyps": input, "Refs": label, "HypsLength": input_length, "RefsLength": label_length}
    return helper.apply("edit_distance", inputs, {"normalized": normalized}, "Out SequenceNum")


def chunk_eval(
    input: Variable,
    label: Variable,
    chunk_scheme: str,
    num_chunk_types: int,
    excluded_chunk_types: Sequence[int] | None = None,
    seq_length: Variable | None = None,
) -> tuple[Variable, ...]:
    """Precision, recall and F1 of tagged chunks, then how many are inferred, labelled and right."""
    attrs = {
        "num_chunk_types": num_chunk_types,
        "chunk_scheme": chunk_scheme,
        "excluded_chunk_types": list(excluded_chunk_types or ()),
    }
    inputs = {"Inference": input, "Label": label, "SeqLength": seq_length}
    return apply_op("chunk_eval", inputs, attrs)


def gather_tree(ids: Variable, parents: Variable) -> Variable:
    """Each final beam's whole sequence, from [steps, batch, beam] ids and their parent beams."""
    return apply_op("gather_tree", {"Ids": ids, "Parents": parents})
