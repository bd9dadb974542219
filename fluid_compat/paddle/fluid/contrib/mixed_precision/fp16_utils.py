"""Putting the casts into a program, and adjusting the loss scale."""

from __future__ import annotations

import collections
import operator
from collections.abc import Iterable

from ..... import bugs
from .....graph import Block, Operator, Program, Variable
from .....graph.dataflow import reads, writes
from .....values import VarType
from ... import layers
from .fp16_lists import AutoMixedPrecisionLists

_SUFFIXES = {VarType.FP16: "fp16", VarType.BF16: "bf16", VarType.FP32: "fp32"}


def _converted(op: Operator, slots: dict[str, list[str]]) -> list[str]:
    """The variables that change dtype with the op. Batch norm's statistics never do."""
    chosen = ("X", "Y") if op.type == "batch_norm" else sorted(slots)
    return [name for slot in chosen for name in slots.get(slot, ())]


def _pinned(block: Block) -> set[str]:
    """Variables whose dtype must stay: those that are saved, overwritten or used by a body."""
    times = collections.Counter(name for op in block.ops for name in writes(op))
    found = {n for n, var in block.vars.items() if var.persistable or times[n] + var.is_data > 1}
    return found.union(*(reads(op) for op in block.ops if op.sub_blocks))


def _is_white(
    op: Operator, lists: AutoMixedPrecisionLists, sources: Iterable[bool | None]
) -> bool | None:
    """None is for a gray op that no white or black op feeds."""
    if not lists.black_varnames.isdisjoint(op.input_arg_names + op.output_arg_names):
        return False
    if op.type in lists.black_list or op.type not in lists.gray_list | lists.white_list:
        return False
    decided = [white for white in sources if white is not None]
    return op.type in lists.white_list or (all(decided) if decided else None)


def _cast_inputs(op: Operator, old: VarType, new: VarType, fresh: set[str]) -> None:
    """`fresh` has the casts that are still those of their variable's latest value."""
    block = op.block
    for name in _converted(op, op.inputs):
        var, twin = block._find_var_recursive(name), f"{name}.cast_{_SUFFIXES[new]}"
        if var is None or var.dtype != old or var.type != VarType.LOD_TENSOR:
            continue
        if twin not in fresh:
            out = block.create_var(name=twin, dtype=new, stop_gradient=var.stop_gradient)
            attrs = {"in_dtype": old, "out_dtype": new, "op_role": op.role}
            block._insert_op(op.idx, "cast", {"X": var}, {"Out": out}, attrs).origin = op.origin
            fresh.add(twin)
        op._rename_input(name, twin)
        if op.has_attr("in_dtype"):
            op._set_attr("in_dtype", new)


def rewrite_program(
    main_prog: Program, amp_lists: AutoMixedPrecisionLists, half: VarType = VarType.FP16
) -> None:
    """Make the white ops of block 0 compute in `half`, and the black ones in float32."""
    block, full = main_prog.global_block(), VarType.FP32
    pinned, fresh = _pinned(block), set[str]()
    made_by: dict[str, bool | None] = {}
    for op in list(block.ops):
        white = _is_white(op, amp_lists, map(made_by.get, op.input_arg_names))
        outputs = _converted(op, op.outputs)
        if white and not pinned.isdisjoint(outputs):
            white = False
        if white:
            _cast_inputs(op, full, half, fresh)
            for var in map(block.var, outputs):
                var.dtype = half if var.dtype == full else var.dtype
            if op.attrs.get("out_dtype") == full:
                op._set_attr("out_dtype", half)
        elif white is False and not op.sub_blocks:
            _cast_inputs(op, half, full, fresh)
        made_by.update(dict.fromkeys(writes(op), white))
        fresh -= {f"{name}.cast_{suffix}" for name in writes(op) for suffix in _SUFFIXES.values()}


def update_loss_scaling(
    is_overall_finite: Variable,
    prev_loss_scaling: Variable,
    num_good_steps: Variable,
    num_bad_steps: Variable,
    incr_every_n_steps: Variable | int,
    decr_every_n_nan_or_inf: Variable | int,
    incr_ratio: float,
    decr_ratio: float,
) -> None:
    """Change the scale once a run of good or bad steps reaches its limit."""
    scale, finite = prev_loss_scaling, layers.cast(is_overall_finite, "int32")
    good, bad = (num_good_steps + 1) * finite, (num_bad_steps + 1) * (1 - finite)
    reaches = operator.gt if bugs.met("loss_scaling_period") else operator.ge
    grows, shrinks = reaches(good, incr_every_n_steps), reaches(bad, decr_every_n_nan_or_inf)
    layers.assign(good * layers.cast(layers.logical_not(grows), "int32"), num_good_steps)
    layers.assign(bad * layers.cast(layers.logical_not(shrinks), "int32"), num_bad_steps)
    larger = scale * incr_ratio
    with layers.Switch() as switch:
        with switch.case(layers.logical_and(grows, layers.isfinite(larger))):
            layers.assign(larger, scale)
        with switch.case(shrinks):
            layers.assign(
                layers.elementwise_max(scale * decr_ratio, layers.ones_like(scale)), scale
            )
