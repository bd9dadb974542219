"""Running ops in the caller's 32 bits, though they are written for 64.

Switching 64 bits on just for our part is not enough: JAX batches, differentiates and lowers a trace
later, under the caller's settings, and then trips over its 64-bit values.
"""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np

from ..errors import OpError
from ..graph import Block
from ..ir import Instruction, Routine, nested
from ..ops.base.checks import Flag
from ..ops.base.computation import Known
from ..ops.base.settings import paddle_numerics
from ..ops.real_rows import filled, rows_like
from ..runtime.evaluation import Env, Evaluator, plain
from ..values import Array, Value, VarType, data_of

WIDE = (VarType.INT64, VarType.FP64)
# These would run in 32 bits, and give other numbers.
NEED_64_BITS = frozenset({"hash", "edit_distance"})
MAY_OVERFLOW = frozenset(
    {"cast", "cumsum", "matmul", "pow", "reduce_prod", "reduce_sum", "scale", "square", "sum"}
    | {f"elementwise_{name}" for name in ("add", "sub", "mul", "pow")}
)
BEYOND_32_BITS = "which does not fit 32 bits; use to_jax or to_flax under jax.enable_x64(True)"


def canonical(dtype: np.dtype) -> np.dtype:
    """The dtype that the current settings give it."""
    return jax.dtypes.canonicalize_dtype(dtype)


def too_wide(array: Array) -> int | None:
    """An integer of the array that JAX would quietly wrap around, if there is one."""
    narrow = canonical(array.dtype)
    if array.dtype.kind not in "iu" or narrow == array.dtype:
        return None
    numbers = np.asarray(array)
    lost = numbers[numbers.astype(narrow) != numbers]
    return int(lost[0]) if lost.size else None


@contextlib.contextmanager
def callers_numerics() -> Iterator[None]:
    """Paddle's numerics, in as many bits as the caller's settings allow."""
    wide = canonical(np.dtype(np.int64)) == np.int64
    with paddle_numerics(), jax.enable_x64(wide), warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Explicitly requested dtype .*\b(int|float)64")
        yield


def _narrowed(value: Value) -> Value:
    if isinstance(value, Known):
        return Known(value.array, canonical(value.dtype))
    leaves, tree = jax.tree.flatten(value)
    dtypes = [canonical(leaf.dtype) if hasattr(leaf, "dtype") else None for leaf in leaves]
    with jax.enable_x64(True):
        pairs = zip(leaves, dtypes)
        return jax.tree.unflatten(
            tree, [a if d is None or a.dtype == d else a.astype(d) for a, d in pairs]
        )


def _in_floats(value: Value) -> Value:
    return None if value is None else jnp.asarray(data_of(value), np.float32)


class NarrowEvaluator(Evaluator):
    """Gives 64 bits only to an op that cannot do without, and narrows its results again."""

    def __init__(self, routine: Routine, env: Env, key: Array, block: Block) -> None:
        super().__init__(routine, env, key)
        self._block = block

    def run(self, instruction: Instruction, gradient: Instruction | None = None) -> None:
        try:
            if NEED_64_BITS.isdisjoint(each.op_type for each in nested([instruction])):
                super().run(instruction, gradient)
            else:
                self._run_wide(instruction, gradient)
        except OpError:
            self._run_wide(instruction, gradient)  # if it is no matter of bits, it fails again
        self.env.update({value: _narrowed(self.env[value]) for value in instruction.outputs})
        if instruction.op_type in MAY_OVERFLOW and canonical(np.dtype(np.int64)) != np.int64:
            self._check_fit(instruction)

    def _check_fit(self, instruction: Instruction) -> None:
        """Fail where int64 arithmetic has wrapped around. The op in floats shows where."""
        op = self._block.ops[instruction.position]
        if (
            op.type != instruction.op_type
            or self._block.var(op.output_arg_names[0]).dtype != VarType.INT64
        ):
            return
        inputs = [_in_floats(plain(self.env[value])) for value in instruction.inputs]
        result = inputs[0] if op.type == "cast" else instruction.computation(inputs, None)[0]
        fits = (
            abs(filled(rows_like(plain(self.env[instruction.outputs[0]]), data_of(result))))
            <= 2.0**31
        )
        message = f"its int64 result is a number {BEYOND_32_BITS}"
        self.flags.append(Flag(jnp.all(fits), 0, message, instruction))

    def _run_wide(self, instruction: Instruction, gradient: Instruction | None) -> None:
        narrow = {value: self.env[value] for value in instruction.inputs}
        with jax.enable_x64(True):
            for name, value in zip(instruction.input_names, instruction.inputs):
                var, given = self._block._find_var_recursive(name), data_of(narrow[value])
                if var is not None and var.dtype in WIDE and hasattr(given, "astype"):
                    wide = (
                        given.astype(f"{given.dtype.kind}8") if given.dtype.itemsize == 4 else given
                    )
                    self.env[value] = rows_like(narrow[value], wide)
            try:
                super().run(instruction, gradient)
            finally:
                self.env.update(narrow)
