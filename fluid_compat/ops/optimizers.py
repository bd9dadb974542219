"""Parameter updates, with Paddle's formulas. A sparse gradient stays sparse where Paddle's does."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np

from ..values import Array, RowUpdate, SelectedRows, Value
from .base import Random, op, same_dtype

Update = Callable[..., tuple[Array, ...]]


def optimizer(op_type: str, inputs: str, outputs: str, **options: Any) -> Any:
    """Its outputs are its inputs, so there are no shapes to infer."""
    return op(op_type, inputs, outputs, infer=lambda *_, **__: (), **options)


def _rate(rate: Array, param: Array) -> Array:
    if rate.size != 1:
        raise ValueError("the learning rate must be one number")
    return rate.reshape(()).astype(param.dtype)


def _touched_rows(update: Update, grad: Value, *tables: Array) -> tuple[Value, ...]:
    """Apply `update(grad, *tables)`, to just the rows that a sparse gradient has."""
    if not isinstance(grad, SelectedRows):
        return update(grad, *tables)
    grad = grad.merged()
    rows = update(grad.values, *map(grad.gather, tables))
    return tuple(RowUpdate(table, grad.with_values(new)) for table, new in zip(tables, rows))


def _as_searched(grad: Value, misses_rows: bool) -> Array:
    """The dense gradient or, if it `misses_rows`, what Paddle's CPU kernels see of it.

    They find a sparse gradient's rows by bisection, but sort the rows only when an id repeats.
    Otherwise the rows that the search misses get no gradient.
    """
    if not isinstance(grad, SelectedRows):
        return grad
    if not misses_rows:
        return grad.to_dense()
    rows = jnp.asarray(grad.rows)[jnp.argsort(grad.rows == grad.height, stable=True)]
    count, ordered = jnp.sum(rows < grad.height), jnp.sort(rows)
    found = jnp.any((ordered[1:] == ordered[:-1]) & (ordered[1:] < grad.height))
    low, high = jnp.zeros(len(rows), int), jnp.full(len(rows), count - 1)
    for _ in range(len(rows).bit_length()):
        middle = (low + high) // 2
        found |= (low <= high) & (rows[middle] == grad.rows)
        below = rows[middle] < grad.rows
        low, high = jnp.where(below, middle + 1, low), jnp.where(below, high, middle - 1)
    return SelectedRows(
        jnp.where(found, grad.rows, grad.height), grad.values, grad.height
    ).to_dense()


def _norm(x: Array) -> Array:
    return jnp.sqrt(jnp.sum(x * x))


@optimizer("sgd", "Param Grad LearningRate", "ParamOut", sparse=True)
def sgd(param: Array, grad: Value, rate: Array) -> Value:
    same_dtype(param, grad)
    if isinstance(grad, SelectedRows):
        return RowUpdate(param, grad.with_values(-_rate(rate, param) * grad.values), add=True)
    return param - _rate(rate, param) * grad


@optimizer("momentum", "Param Grad Velocity LearningRate", "ParamOut VelocityOut", sparse=True)
def momentum(
    param: Array,
    grad: Array,
    velocity: Array,
    rate: Array,
    *,
    mu: float,
    use_nesterov: bool = False,
    momentum_sparse_rows: bool = False,
) -> tuple[Array, Array]:
    grad = _as_searched(grad, momentum_sparse_rows)
    velocity = mu * velocity + grad
    return param - _rate(rate, param) * (
        grad + mu * velocity if use_nesterov else velocity
    ), velocity


@optimizer("lars_momentum", "Param Grad Velocity LearningRate", "ParamOut VelocityOut")
def lars_momentum(
    param: Array,
    grad: Array,
    velocity: Array,
    rate: Array,
    *,
    mu: float,
    lars_coeff: float = 0.001,
    lars_weight_decay: float = 0.0005,
) -> tuple[Array, Array]:
    size, slope = _norm(param), _norm(grad)
    trust = jnp.where(
        (size > 0) & (slope > 0), lars_coeff * size / (slope + lars_weight_decay * size), 1
    )
    velocity = mu * velocity + _rate(rate, param) * trust * (grad + lars_weight_decay * param)
    return param - velocity, velocity


def _moments(
    grad: Array, first: Array, second: Array, beta1: Any, beta2: Any
) -> tuple[Array, Array]:
    return beta1 * first + (1 - beta1) * grad, beta2 * second + (1 - beta2) * grad * grad


@optimizer(
    "adam",
    "Param Grad LearningRate Moment1 Moment2 Beta1Pow Beta2Pow Beta1Tensor? Beta2Tensor?",
    "ParamOut Moment1Out Moment2Out Beta1PowOut Beta2PowOut",
    sparse=True,
    ignore="min_row_size_to_use_multithread",
)
def adam(
    param: Array,
    grad: Value,
    rate: Array,
    first: Array,
    second: Array,
    power1: Array,
    power2: Array,
    given1: Array,
    given2: Array,
    *,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    lazy_mode: bool = False,
    adam_sparse_bias_correction: bool = False,
) -> tuple[Value, ...]:
    decay1 = beta1 if given1 is None else _rate(given1, param)
    decay2 = beta2 if given2 is None else _rate(given2, param)
    next1, next2 = power1 * decay1, power2 * decay2
    if adam_sparse_bias_correction and isinstance(grad, SelectedRows):
        power1, power2 = next1, next2
    # Epsilon is added before the bias correction, unlike in the paper.
    step = _rate(rate, param) * _rate(jnp.sqrt(1 - power2) / (1 - power1), param)

    def update(grad: Array, param: Array, first: Array, second: Array) -> tuple[Array, ...]:
        first, second = _moments(grad, first, second, decay1, decay2)
        return param - step * (first / (jnp.sqrt(second) + epsilon)), first, second

    if isinstance(grad, SelectedRows) and not lazy_mode:
        grad = grad.to_dense()
    return *_touched_rows(update, grad, param, first, second), next1, next2


@optimizer(
    "lamb",
    "Param Grad LearningRate Moment1 Moment2 Beta1Pow Beta2Pow",
    "ParamOut Moment1Out Moment2Out",
)
def lamb(
    param: Array,
    grad: Array,
    rate: Array,
    first: Array,
    second: Array,
    *_powers: Array,
    weight_decay: float,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-6,
) -> tuple[Array, ...]:
    first, second = _moments(grad, first, second, beta1, beta2)
    direction = first / (jnp.sqrt(second) + epsilon) + weight_decay * param
    size, length = _norm(param), _norm(direction)
    trust = jnp.where((size > 0) & (length > 0), size / length, 1)
    return param - _rate(rate, param) * trust * direction, first, second


@optimizer(
    "adamax", "Param Grad LearningRate Moment InfNorm Beta1Pow", "ParamOut MomentOut InfNormOut"
)
def adamax(
    param: Array,
    grad: Array,
    rate: Array,
    moment: Array,
    largest: Array,
    power1: Array,
    *,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
) -> tuple[Array, ...]:
    moment = beta1 * moment + (1 - beta1) * grad
    largest = jnp.maximum(abs(grad), beta2 * largest + epsilon)
    return param - _rate(rate / (1 - power1), param) * (moment / largest), moment, largest


@optimizer("adagrad", "Param Grad Moment LearningRate", "ParamOut MomentOut", sparse=True)
def adagrad(
    param: Array, grad: Value, moment: Array, rate: Array, *, epsilon: float = 1e-6
) -> tuple[Value, ...]:
    def update(grad: Array, param: Array, moment: Array) -> tuple[Array, ...]:
        moment = moment + grad * grad
        return param - _rate(rate, param) * grad / (jnp.sqrt(moment) + epsilon), moment

    return _touched_rows(update, grad, param, moment)


@optimizer("decayed_adagrad", "Param Grad Moment LearningRate", "ParamOut MomentOut")
def decayed_adagrad(
    param: Array,
    grad: Array,
    moment: Array,
    rate: Array,
    *,
    decay: float = 0.95,
    epsilon: float = 1e-6,
) -> tuple[Array, Array]:
    moment = decay * moment + (1 - decay) * grad * grad
    return param - _rate(rate, param) * grad / (jnp.sqrt(moment) + epsilon), moment


@optimizer(
    "adadelta",
    "Param Grad AvgSquaredGrad AvgSquaredUpdate",
    "ParamOut AvgSquaredGradOut AvgSquaredUpdateOut",
)
def adadelta(
    param: Array,
    grad: Array,
    slopes: Array,
    steps: Array,
    *,
    rho: float = 0.95,
    epsilon: float = 1e-6,
    adadelta_step: bool = False,
) -> tuple[Array, ...]:
    slopes, earlier = rho * slopes + (1 - rho) * grad * grad, steps
    steps = rho * steps + (1 - rho) * (steps + epsilon) / (slopes + epsilon) * grad * grad
    average = steps if adadelta_step else earlier
    return param - jnp.sqrt((average + epsilon) / (slopes + epsilon)) * grad, slopes, steps


@optimizer(
    "rmsprop",
    "Param Grad LearningRate Moment MeanSquare MeanGrad?",
    "ParamOut MomentOut MeanSquareOut MeanGradOut",
    sparse=True,
)
def rmsprop(
    param: Array,
    grad: Array,
    rate: Array,
    moment: Array,
    mean_square: Array,
    mean: Array,
    *,
    decay: float = 0.9,
    epsilon: float = 1e-10,
    momentum: float = 0.0,
    centered: bool = False,
    rmsprop_sparse_rows: bool = False,
) -> tuple[Array, ...]:
    grad = _as_searched(grad, rmsprop_sparse_rows)
    spread = mean_square = decay * mean_square + (1 - decay) * grad * grad
    if centered:
        mean = decay * mean + (1 - decay) * grad
        spread = mean_square - mean * mean
    moment = momentum * moment + _rate(rate, param) * grad / jnp.sqrt(spread + epsilon)
    return param - moment, moment, mean_square, mean


@optimizer(
    "ftrl",
    "Param Grad LearningRate SquaredAccumulator LinearAccumulator",
    "ParamOut SquaredAccumOut LinearAccumOut",
    sparse=True,
)
def ftrl(
    param: Array,
    grad: Value,
    rate: Array,
    squared: Array,
    linear: Array,
    *,
    l1: float = 0.0,
    l2: float = 0.0,
    lr_power: float = -0.5,
) -> tuple[Value, ...]:
    step = _rate(rate, param)

    def update(grad: Array, param: Array, squared: Array, linear: Array) -> tuple[Array, ...]:
        total = squared + grad * grad
        linear = linear + grad - (total**-lr_power - squared**-lr_power) / step * param
        shrunk = (l1 * jnp.sign(linear) - linear) / (total**-lr_power / step + 2 * l2)
        return jnp.where(abs(linear) > l1, shrunk, 0), total, linear

    return _touched_rows(update, grad, param, squared, linear)


def _proximal(moved: Array, rate: Array, l1: float, l2: float) -> Array:
    return jnp.sign(moved) * jnp.maximum(abs(moved) - rate * l1, 0) / (1 + rate * l2)


@optimizer("proximal_gd", "Param Grad LearningRate", "ParamOut")
def proximal_gd(
    param: Array, grad: Array, rate: Array, *, l1: float = 0.0, l2: float = 0.0
) -> Array:
    rate = _rate(rate, param)
    return _proximal(param - rate * grad, rate, l1, l2)


@optimizer("proximal_adagrad", "Param Grad LearningRate Moment", "ParamOut MomentOut")
def proximal_adagrad(
    param: Array, grad: Array, rate: Array, moment: Array, *, l1: float = 0.0, l2: float = 0.0
) -> tuple[Array, Array]:
    rate, moment = _rate(rate, param), moment + grad * grad
    return _proximal(param - rate * grad / jnp.sqrt(moment), rate, l1, l2), moment


@optimizer("dpsgd", "Param Grad LearningRate", "ParamOut", choices={"seed": (0,)})
def dpsgd(
    param: Array,
    grad: Array,
    rate: Array,
    *,
    clip: float = 10.0,
    batch_size: float = 16.0,
    sigma: float = 1.0,
    seed: int = 0,
    dpsgd_noise: bool = False,
    rng: Random,
) -> Array:
    noise = (
        rng.normal(() if dpsgd_noise else param.shape, np.float32).astype(param.dtype)
        * sigma
        / batch_size
    )
    return param - _rate(rate, param) * (grad / jnp.maximum(_norm(grad) / clip, 1) + noise)
