"""The ops that make a clone of a training program combine its gradients."""

from __future__ import annotations

import enum

from ...errors import UnsupportedError, located
from ...graph import Block, Operator, OpRole, Program
from .collectives import Ring
from .sharding import LOOKUPS
from .team import Mode

LOSS_SEED = OpRole.Backward | OpRole.Loss


class Scaling(enum.Enum):
    """What the backward pass starts from on each place."""

    CoeffNumDevice = 0
    One = 1
    Customized = 2


def _marked(op: Operator) -> list[str]:
    return op.attrs.get("op_role_var", []) if op.role & OpRole.Backward else []


def trains(program: Program) -> bool:
    """Whether it has the gradient of any parameter."""
    return any(_marked(op) for block in program.blocks for op in block.ops)


def kept_apart(block: Block) -> set[str]:
    """Parameters of which each worker has its own, as in a model-parallel classifier."""
    tables = {op.input("W")[0] for op in block.ops if op.type in LOOKUPS}
    apart = {p.name for p in block.all_parameters() if getattr(p, "is_distributed", False)} - tables
    for op in block.ops:
        if op.role & OpRole.Optimize and apart.intersection(op.input("Param")):
            apart.update(op.output_arg_names)
    return apart


def _sum_after(op: Operator, name: str, ring: Ring) -> Operator:
    attrs = {"ring_id": ring, "op_role": op.role & ~OpRole.Loss}
    added = Operator(op.block, "c_allreduce_sum", {"X": name}, {"Out": name}, attrs)
    added.origin = op.origin
    return added


def _seed(block: Block, scaling: Scaling, share: float) -> None:
    for op in [op for op in block.ops if op.role == LOSS_SEED and op.type == "fill_constant"]:
        if scaling is Scaling.Customized:
            block._remove_op(op.idx)
            block.var(op.output("Out")[0]).op = None
        elif scaling is Scaling.CoeffNumDevice:
            op._set_attr("value", share)


def _clipped_by_worker(block: Block, parameter: str, gradient: str) -> Operator | None:
    """The op of `set_gradient_clip` that finishes this gradient, if there is one."""
    if getattr(block.var(parameter), "gradient_clip_attr", None) is None:
        return None
    clips = (
        op for op in reversed(block.ops) if "gradient_clip" in op.attrs.get("op_namescope", "")
    )
    return next((op for op in clips if gradient in op.input("X")), None)


def combine(program: Program, scaling: Scaling, places: int, workers: int, mode: Mode) -> None:
    """Sum each gradient over the places, and then over the workers as the mode says."""
    block = program.global_block()
    _seed(block, scaling, 1 / (places * (workers if mode is Mode.COLLECTIVE else 1)))
    for op in (op for inner in program.blocks[1:] for op in inner.ops):
        if _marked(op) and places * workers > 1:
            message = "data parallelism cannot combine gradients that are made in a branch or loop"
            raise UnsupportedError(located(message, op.origin))
    # By gradient, since a loaded program may mark one on several ops. The last has finished it.
    finished = {g: (p, op) for op in block.ops for p, g in zip(_marked(op)[::2], _marked(op)[1::2])}
    apart = kept_apart(block)
    ring = Ring.WORKERS if mode is Mode.ASYNC else Ring.WORKERS_MEAN
    added: dict[Operator, list[Operator]] = {op: [] for op in block.ops}
    for gradient, (parameter, op) in finished.items():
        if places > 1:
            added[op].append(_sum_after(op, gradient, Ring.PLACES))
        if workers == 1 or parameter in apart:
            continue
        if mode is Mode.COLLECTIVE:
            added[op].append(_sum_after(op, gradient, Ring.WORKERS))
        elif mode is Mode.LOCAL_SGD:
            added[block.ops[-1]].append(_sum_after(op, parameter, Ring.WORKERS_MEAN))
        elif clip := _clipped_by_worker(block, parameter, gradient):
            added[clip].append(_sum_after(clip, clip.output("Out")[0], ring))
        else:
            added[op].append(_sum_after(op, gradient, ring))
    block.ops[:] = [each for op in block.ops for each in (op, *added[op])]
    program.edited()
