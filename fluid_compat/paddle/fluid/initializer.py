"""Initializers. Calling one puts the op that fills a variable at the front of a block."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ... import bugs
from ...graph import Block, Operator, Variable
from ...graph.constants import array_attrs
from ...values import numpy_dtype


class Initializer:
    """The base class. A subclass overrides `__call__(var, block)`."""

    _seed = 0

    def __call__(self, var: Variable, block: Block) -> Operator:
        raise NotImplementedError

    def _fill(self, var: Variable, block: Block, op_type: str, **attrs: Any) -> Operator:
        attrs = {"shape": var.shape, "dtype": var.dtype, **attrs}
        return block._prepend_op(op_type, {}, {"Out": var}, attrs)

    def _draw(self, var: Variable, block: Block, op_type: str, **attrs: Any) -> Operator:
        # As in Paddle, an initializer keeps the first program seed that it meets.
        self._seed = self._seed or block.program.random_seed
        return self._fill(var, block, op_type, seed=self._seed, **attrs)

    def _compute_fans(self, var: Variable) -> tuple[int, int]:
        """A matrix is [in, out]; a filter is [out, in, ...]."""
        shape = var.shape or (1,)
        if len(shape) <= 2:
            return shape[0], shape[-1]
        field = math.prod(shape[2:])
        return shape[1] * field, shape[0] * field

    def _draw_with_variance(
        self, var: Variable, block: Block, variance: float, uniform: bool
    ) -> Operator:
        if uniform:
            limit = math.sqrt(3 * variance)
            return self._draw(var, block, "uniform_random", min=-limit, max=limit)
        return self._draw(var, block, "gaussian_random", mean=0.0, std=math.sqrt(variance))


class ConstantInitializer(Initializer):
    """Every element is `value`."""

    def __init__(self, value: float = 0.0, force_cpu: bool = False) -> None:
        self._value, self._force_cpu = value, force_cpu

    def __call__(self, var: Variable, block: Block) -> Operator:
        attrs = {"value": float(self._value), "force_cpu": self._force_cpu}
        return self._fill(var, block, "fill_constant", **attrs)


class UniformInitializer(Initializer):
    """Uniform draws from [low, high); `diag_num` spaced elements become `diag_val`."""

    def __init__(
        self,
        low: float = -1.0,
        high: float = 1.0,
        seed: int = 0,
        diag_num: int = 0,
        diag_step: int = 0,
        diag_val: float = 1.0,
    ) -> None:
        if high < low:
            raise ValueError(f"Uniform needs low <= high, but they are {low} and {high}")
        self._low, self._high, self._seed = low, high, seed
        self._diagonal = {"diag_num": diag_num, "diag_step": diag_step, "diag_val": diag_val}

    def __call__(self, var: Variable, block: Block) -> Operator:
        attrs = {"min": self._low, "max": self._high, **self._diagonal}
        return self._draw(var, block, "uniform_random", **attrs)


class NormalInitializer(Initializer):
    """Normal draws with mean `loc` and standard deviation `scale`."""

    def __init__(self, loc: float = 0.0, scale: float = 1.0, seed: int = 0) -> None:
        self._mean, self._std_dev, self._seed = loc, scale, seed

    def __call__(self, var: Variable, block: Block) -> Operator:
        return self._draw(var, block, "gaussian_random", mean=self._mean, std=self._std_dev)


class TruncatedNormalInitializer(NormalInitializer):
    """Normal draws, within two standard deviations of the mean."""

    def __call__(self, var: Variable, block: Block) -> Operator:
        attrs = {"mean": self._mean, "std": self._std_dev}
        return self._draw(var, block, "truncated_gaussian_random", **attrs)


class XavierInitializer(Initializer):
    """Draws with variance 2 / (fan_in + fan_out)."""

    def __init__(
        self,
        uniform: bool = True,
        fan_in: float | None = None,
        fan_out: float | None = None,
        seed: int = 0,
    ) -> None:
        self._uniform, self._fan_in, self._fan_out, self._seed = uniform, fan_in, fan_out, seed

    def __call__(self, var: Variable, block: Block) -> Operator:
        given = self._fan_in, self._fan_out
        fans = [own if fan is None else fan for fan, own in zip(given, self._compute_fans(var))]
        return self._draw_with_variance(var, block, 2 / sum(fans), self._uniform)


class MSRAInitializer(Initializer):
    """Draws with variance 2 / fan_in."""

    def __init__(self, uniform: bool = True, fan_in: float | None = None, seed: int = 0) -> None:
        self._uniform, self._fan_in, self._seed = uniform, fan_in, seed

    def __call__(self, var: Variable, block: Block) -> Operator:
        fan_in = self._compute_fans(var)[0] if self._fan_in is None else self._fan_in
        return self._draw_with_variance(var, block, 2 / fan_in, self._uniform)


class NumpyArrayInitializer(Initializer):
    """A copy of the given array."""

    def __init__(self, value: np.ndarray) -> None:
        self._value = np.asarray(value)

    def __call__(self, var: Variable, block: Block) -> Operator:
        attrs = array_attrs(self._value.astype(numpy_dtype(var.dtype)))
        return self._fill(var, block, "assign_value", **attrs)


class BilinearInitializer(Initializer):
    """Square filters that make a transposed convolution upsample."""

    def __call__(self, var: Variable, block: Block) -> Operator:
        if len(var.shape) != 4 or var.shape[2] != var.shape[3]:
            raise ValueError(f"Bilinear needs square 4-D filters, but the shape is {var.shape}")
        size = var.shape[3]
        factor = math.ceil(size / 2)
        centre = (2 * factor - 1 - factor % 2) / (2 * factor)
        index = np.arange(math.prod(var.shape))
        rows = index / size if bugs.met("bilinear_initializer") else index // size
        column, row = index % size, rows % size
        weights = (1 - abs(column / factor - centre)) * (1 - abs(row / factor - centre))
        values = weights.reshape(var.shape).astype("float32").astype(numpy_dtype(var.dtype))
        return block.append_op("assign_value", {}, {"Out": var}, array_attrs(values))


@contextlib.contextmanager
def init_on_cpu() -> Iterator[None]:
    """A placement hint from before 1.8. Start-up programs always run on the CPU."""
    yield


def force_init_on_cpu() -> bool:
    return False


Constant = ConstantInitializer
Uniform = UniformInitializer
Normal = NormalInitializer
TruncatedNormal = TruncatedNormalInitializer
Xavier = XavierInitializer
MSRA = MSRAInitializer
Bilinear = BilinearInitializer
