"""Which tables can be sharded, and how programs that use them are changed."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np

from ...errors import UnsupportedError, located, warn_once
from ...graph import Operator, OpRole, Program
from ...ir import Instruction, rewritten
from ...ops.base.checks import check_range
from ...ops.base.computation import Computation, on_host
from ...ops.base.randomness import MODULUS, MULTIPLIER
from ...ops.embedding import NO_PADDING
from ...values import Array, Ragged, SelectedRows, Spec, Value, VarType, data_of
from ..evaluation import blamed_on, plain
from ..step import Step
from .tables import SHARD, own_rows
from .team import Team

LOOKUPS = ("lookup_table", "lookup_table_v2")
# Ops of which each row of the result depends only on the same row of the inputs.
BY_ROW = {
    *("adadelta", "adagrad", "adam", "adamax", "decayed_adagrad", "ftrl", "momentum", "rmsprop"),
    *("proximal_adagrad", "proximal_gd", "scale", "sgd", "sign", "sum"),
}
# The numbers of the seeded stream that one float32 takes. Normal draws take a varying number, so
# theirs only keeps the shards' streams apart.
DRAWS = {
    "fill_constant": 0,
    "uniform_random": 1,
    "truncated_gaussian_random": 1,
    "gaussian_random": 4,
}
# Up to this size, each worker draws the whole of a seeded normal table, to get Paddle's numbers.
LARGEST_WHOLE_DRAW = 1 << 24


def _with_its_state(program: Program, table: str) -> list[str] | Operator:
    """The table and the optimizer's state of its shape, or an op that needs all its rows."""
    block, by_rows = program.global_block(), {table}
    shape = block.var(table).shape
    for op in (op for each in program.blocks for op in each.ops):
        if by_rows.isdisjoint(op.input_arg_names + op.output_arg_names):
            continue
        if op.block is not block:
            return op
        if op.type.removesuffix("_grad") in LOOKUPS and op.attrs.get("is_sparse"):
            continue
        if op.type not in BY_ROW or not op.role & OpRole.Optimize:
            return op
        for var in map(block.var, op.input_arg_names + op.output_arg_names):
            if var.shape == shape and var.type != VarType.SELECTED_ROWS:
                if not (var.persistable or var.name in by_rows or var.name in op.output_arg_names):
                    return op  # a dense gradient
                by_rows.add(var.name)
    return sorted(name for name in by_rows if block.var(name).persistable)


def tables_of(program: Program, team: Team) -> dict[str, int]:
    """The variables to shard, and their rows: `is_distributed` tables and optimizer state."""
    ops = (op for block in program.blocks for op in block.ops if op.type in LOOKUPS)
    asked = sorted({op.input("W")[0] for op in ops if op.attrs.get("is_distributed")})
    tables: dict[str, int] = {}
    for name in asked if team.workers > 1 else ():
        found, height = _with_its_state(program, name), program.global_block().var(name).shape[0]
        if isinstance(found, Operator):
            why = " without is_sparse, or in a loop or branch" if found.type in LOOKUPS else ""
            warn_once(f"Every worker keeps all of {name!r}, since op {found.type} uses it{why}.")
        elif height >= team.workers:
            tables.update(dict.fromkeys(found, height))
    return tables


def _needs_whole(op: Operator) -> UnsupportedError:
    message = (
        f"op {op.type} cannot use a table that is sharded over the workers here. Save the table, "
        "and run this program outside the job."
    )
    return UnsupportedError(located(message, op.origin))


def use_shards(program: Program, tables: Collection[str]) -> None:
    """Make a clone of a program read and write this worker's shards."""
    block = program.global_block()
    for op in (op for inner in program.blocks[1:] for op in inner.ops):
        if not set(tables).isdisjoint(op.input_arg_names):
            raise _needs_whole(op)
    for name in tables:
        if block.has_var(name):
            block._rename_var(name, name + SHARD)


def initialise_shards(startup: Program, tables: Mapping[str, int], team: Team) -> None:
    """Make a clone of a start-up program draw only this worker's rows, where it can."""
    block = startup.global_block()
    for name, height in tables.items():
        users = [op for op in block.ops if name in op.input_arg_names + op.output_arg_names]
        if len(users) != 1 or users[0].type not in DRAWS or users[0].attrs.get("diag_num"):
            continue
        (op,), var, own = users, block.var(name), own_rows(team, height)
        if seed := op.attrs.get("seed"):
            if op.type == "gaussian_random" and math.prod(var.shape) <= LARGEST_WHOLE_DRAW:
                continue
            skipped = own.start * var.shape[1] * DRAWS[op.type] * (1 + (var.dtype == VarType.FP64))
            start = seed % 2**32 % MODULUS or 1
            op._set_attr("seed", start * pow(MULTIPLIER, skipped, MODULUS) % MODULUS)
        op._set_attr("shape", [len(own), var.shape[1]])
        use_shards(startup, [name])


@dataclasses.dataclass(frozen=True)
class Lookup(Computation):
    """A lookup in a sharded table. `look_up` runs several at once."""

    table: str
    drops_last: bool
    padding: int
    name = "lookup_table"


def look_up(table: Any, requests: Sequence[tuple[Instruction, Value]]) -> list[Value]:
    """The result of each `Lookup` on its ids. Each distinct row is fetched once."""
    given = [on_host(plain(ids)) for _, ids in requests]
    for (instruction, _), ids in zip(requests, given):
        with blamed_on(instruction, [ids]):
            check_range(data_of(ids), table.shape[0], "id")
    distinct = np.unique(np.concatenate([data_of(ids).ravel() for ids in given]))
    rows, results = np.asarray(table[distinct]), []
    for (instruction, _), value in zip(requests, given):
        lookup, ids = instruction.computation, data_of(value)
        assert isinstance(lookup, Lookup)
        with blamed_on(instruction, [value]):
            ids = ids.squeeze(-1) if lookup.drops_last else ids
        found = rows[np.searchsorted(distinct, ids)]
        if lookup.padding != NO_PADDING:
            found[ids == lookup.padding] = 0
        results.append(value.with_data(found).padded() if isinstance(value, Ragged) else found)
    return results


@dataclasses.dataclass(frozen=True)
class LookupGradient(Computation):
    """A lookup's sparse gradient, which needs only the table's shape."""

    of: Computation
    table: Spec
    name = "lookup_table_grad"

    def fingerprint(self) -> Any:
        plain = self.of.fingerprint()
        return plain and (plain, self.table)

    def __call__(self, inputs: Sequence[Value], key: Array, xp: Any = jnp) -> list[Value]:
        # Nothing reads these zeros, so XLA never makes them.
        return self.of([jnp.zeros(self.table.shape, self.table.dtype), *inputs], key)


@dataclasses.dataclass(frozen=True)
class OnShard(Computation):
    """An update of the rows `own`. It gets only those of a sparse gradient."""

    of: Computation
    own: range
    name = "update_of_a_shard"

    def fingerprint(self) -> Any:
        plain = self.of.fingerprint()
        return plain and (plain, self.own)

    def _local(self, value: Value) -> Value:
        if not isinstance(value, SelectedRows):
            return value
        is_own = (value.rows >= self.own.start) & (value.rows < self.own.stop)
        rows = jnp.where(is_own, value.rows - self.own.start, len(self.own))
        return SelectedRows(rows, jnp.where(is_own[:, None], value.values, 0), len(self.own))

    def __call__(self, inputs: Sequence[Value], key: Array, xp: Any = jnp) -> list[Value]:
        return self.of([self._local(value) for value in inputs], key)


def on_shards(
    step: Step, instructions: Sequence[Instruction], team: Team
) -> tuple[list[Instruction], set[int]]:
    """The instructions, changed where they use shards, and the values that hold only some rows."""
    names = {value: name for value, name in step.state.items() if name.endswith(SHARD)}
    specs = {value: step.block.var(name).spec for value, name in names.items()}

    def change(each: Instruction) -> Instruction:
        used = next((value for value in each.inputs if value in specs), None)
        if used is None:
            return each
        op, spec = step.block.ops[each.position], specs[used]
        if op.type in LOOKUPS and used in names:
            table = names[used].removesuffix(SHARD)
            lookup = Lookup(table, op.type == "lookup_table", op.attrs["padding_idx"])
            what = LookupGradient(each.computation, spec) if each.forward else lookup
            ids: Any = {"inputs": each.inputs[1:], "input_names": op.input("Ids")}
            return dataclasses.replace(each, computation=what, forward=None, **ids)
        if op.type not in BY_ROW or not op.role & OpRole.Optimize:
            raise _needs_whole(op)
        small = {v for v, name in step.writes.items() if not name.endswith(SHARD)}
        specs.update((value, spec) for value in each.outputs if value not in small)
        on_shard = OnShard(each.computation, own_rows(team, spec.shape[0]))
        return dataclasses.replace(each, computation=on_shard)

    return rewritten(instructions, change), set(specs)
