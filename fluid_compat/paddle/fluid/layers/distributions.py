"""Probability distributions, whose methods append ops."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .... import bugs
from ....graph import Variable
from .. import layers
from ._arguments import invalid

__all__ = ["Categorical", "MultivariateNormalDiag", "Normal", "Uniform"]
_SPREADS_MEAN = "multivariate_normal_divergence"
_LOG_TWO_PI = math.log(2 * math.pi)


class Distribution:
    """The base class. Its arguments are all Variables, or all numbers, lists and arrays."""

    def _arguments(self, *given: Any, alike: bool = True) -> list[Variable]:
        kinds = {isinstance(argument, Variable) for argument in given}
        if len(kinds) > 1:
            raise invalid(f"if one argument of {type(self).__name__} is a Variable, all must be")
        self._symbolic, self._scalar = True in kinds, all(np.isscalar(each) for each in given)
        if self._symbolic:
            return list(given)
        arrays = [np.array(each, "float32", ndmin=1) for each in given]
        return list(map(layers.assign, np.broadcast_arrays(*arrays) if alike else arrays))

    def _require_like(self, other: Any) -> None:
        if not isinstance(other, type(self)):
            raise invalid(f"kl_divergence takes another {type(self).__name__}", TypeError)

    def _sample(
        self, draw: Callable[[Any], Variable], shape: Sequence[int], shift: Variable, span: Variable
    ) -> Variable:
        """`draw(sizes) * span + shift`, with the sizes in `shape` before the arguments' own."""
        both, shape = shift + span, list(shape)
        own = list(both.shape)
        if not self._symbolic:
            found = draw(shape + own) * span + shift
            return layers.reshape(found, shape) if self._scalar else found
        is_several = math.prod(shape) > 1 and math.prod(own) != 1
        if is_several and not bugs.met("samples_of_several_distributions"):
            zeros = layers.fill_constant_batch_size_like(
                both, shape + own, both.dtype, 0.0, 0, len(shape)
            )
            spread = layers.elementwise_add(zeros, span)
            return layers.elementwise_add(draw(layers.shape(zeros)) * spread, shift)
        zeros = layers.fill_constant_batch_size_like(both, own + shape, both.dtype, 0.0)
        found = draw(layers.shape(zeros)) * layers.elementwise_add(zeros, span, 0)
        return layers.reshape(layers.elementwise_add(found, shift, 0), shape + own)

    def sample(self, *args: Any) -> Variable:
        """Random values."""
        raise NotImplementedError

    def entropy(self) -> Variable:
        """The entropy, in nats."""
        raise NotImplementedError

    def kl_divergence(self, other: Any) -> Variable:
        """KL(self ‖ other)."""
        raise NotImplementedError

    def log_prob(self, value: Variable) -> Variable:
        """The logarithm of the density."""
        raise NotImplementedError


class Uniform(Distribution):
    """Equal density between `low` and `high`."""

    def __init__(self, low: Any, high: Any) -> None:
        self.low, self.high = self._arguments(low, high)

    def sample(self, shape: Sequence[int], seed: int = 0) -> Variable:  # type: ignore[override]
        least = -1.0 if not self._symbolic and bugs.met("uniform_sample_range") else 0.0

        def draw(sizes: Any) -> Variable:
            return layers.uniform_random(sizes, min=least, seed=seed)

        return self._sample(draw, shape, self.low, self.high - self.low)

    def log_prob(self, value: Variable) -> Variable:
        above, below = (layers.cast(t, value.dtype) for t in (value > self.low, value < self.high))
        return layers.log(above * below) - self.entropy()

    def entropy(self) -> Variable:
        return layers.log(self.high - self.low)


class Normal(Distribution):
    """A Gaussian with mean `loc` and standard deviation `scale`."""

    def __init__(self, loc: Any, scale: Any) -> None:
        self.loc, self.scale = self._arguments(loc, scale)

    def sample(self, shape: Sequence[int], seed: int = 0) -> Variable:  # type: ignore[override]
        def draw(sizes: Any) -> Variable:
            return layers.gaussian_random(sizes, seed=seed)

        return self._sample(draw, shape, self.loc, self.scale)

    def entropy(self) -> Variable:
        zeros = layers.zeros_like(self.loc + self.scale)
        return layers.log(self.scale + zeros) + (1 + _LOG_TWO_PI) / 2

    def log_prob(self, value: Variable) -> Variable:
        distance = layers.square((value - self.loc) / self.scale)
        return distance * -0.5 - layers.log(self.scale) - _LOG_TWO_PI / 2

    def kl_divergence(self, other: Normal) -> Variable:
        self._require_like(other)
        ratio = layers.square(self.scale / other.scale)
        distance = layers.square((self.loc - other.loc) / other.scale)
        return (ratio + distance - 1.0 - layers.log(ratio)) * 0.5


class Categorical(Distribution):
    """Classes along the last axis, with the softmax of `logits` as their probabilities."""

    def __init__(self, logits: Any) -> None:
        (self.logits,) = self._arguments(logits)

    def _log_probabilities(self) -> Variable:
        shifted = self.logits - layers.reduce_max(self.logits, -1, keep_dim=True)
        return shifted - layers.log(layers.reduce_sum(layers.exp(shifted), -1, keep_dim=True))

    def entropy(self) -> Variable:
        own = self._log_probabilities()
        return -layers.reduce_sum(layers.exp(own) * own, -1, keep_dim=True)

    def kl_divergence(self, other: Categorical) -> Variable:
        self._require_like(other)
        own, theirs = self._log_probabilities(), other._log_probabilities()
        return layers.reduce_sum(layers.exp(own) * (own - theirs), -1, keep_dim=True)


class MultivariateNormalDiag(Distribution):
    """A Gaussian over vectors. `scale` is its covariance: a matrix that is 0 off the diagonal."""

    def __init__(self, loc: Any, scale: Any) -> None:
        self.loc, self.scale = self._arguments(loc, scale, alike=bugs.is_on(_SPREADS_MEAN))

    def _off_diagonal(self) -> Variable:
        return layers.assign(1 - np.eye(self.scale.shape[0], dtype=self.scale.spec.dtype))

    def _log_determinant(self) -> Variable:
        return layers.log(layers.reduce_prod(self.scale + self._off_diagonal()))

    def entropy(self) -> Variable:
        return (self._log_determinant() + self.scale.shape[0] * (1 + _LOG_TWO_PI)) * 0.5

    def kl_divergence(self, other: MultivariateNormalDiag) -> Variable:
        self._require_like(other)
        if not self._symbolic:
            bugs.met(_SPREADS_MEAN)
        inverse = layers.elementwise_pow(other.scale, other._off_diagonal() * 2 - 1)
        gap, trace = other.loc - self.loc, layers.reduce_sum(inverse * self.scale)
        distance = layers.matmul(layers.matmul(gap, inverse), gap)
        volume = other._log_determinant() - self._log_determinant()
        return (trace + distance - self.scale.shape[0] + volume) * 0.5
