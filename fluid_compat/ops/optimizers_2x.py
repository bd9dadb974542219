"""The parameter updates whose formulas Paddle 2.x corrected. `paddle.optimizer` appends these."""

from typing import Any

import jax.numpy as jnp

from ..values import Array, SelectedRows, Value
from .optimizers import adam, optimizer

_ADAM_INPUTS = "Param Grad LearningRate Moment1 Moment2 Beta1Pow Beta2Pow"
_ADAM_OUTPUTS = "ParamOut Moment1Out Moment2Out Beta1PowOut Beta2PowOut"


@optimizer("adam_2x", _ADAM_INPUTS, _ADAM_OUTPUTS, sparse=True)
def adam_2x(
    param: Array,
    grad: Value,
    rate: Array,
    first: Array,
    second: Array,
    power1: Array,
    power2: Array,
    *,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    lazy_mode: bool = False,
    coeff: float = 0.0,
    adam_sparse_bias_correction: bool = False,
) -> tuple[Value, ...]:
    """Adam with epsilon added after the bias correction; `coeff` is AdamW's weight decay."""
    if coeff:
        param = param * (1 - rate.astype(param.dtype) * coeff)
    # Fluid's op adds epsilon before the correction.
    is_ahead = adam_sparse_bias_correction and isinstance(grad, SelectedRows)
    power = power2 * beta2 if is_ahead else power2
    scaled = (epsilon * jnp.sqrt(1 - power)).astype(param.dtype)
    if is_ahead and not lazy_mode:  # that kernel gives the other rows Fluid's formula
        touched = grad.with_values(jnp.ones_like(grad.values)).to_dense() > 0
        scaled = jnp.where(touched, scaled, epsilon)
    options: Any = {"beta1": beta1, "beta2": beta2, "epsilon": scaled, "lazy_mode": lazy_mode}
    options["adam_sparse_bias_correction"] = is_ahead
    return adam(param, grad, rate, first, second, power1, power2, None, None, **options)


@optimizer("lamb_2x", _ADAM_INPUTS, _ADAM_OUTPUTS)
def lamb_2x(
    param: Array,
    grad: Array,
    rate: Array,
    first: Array,
    second: Array,
    power1: Array,
    power2: Array,
    *,
    weight_decay: float,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-6,
) -> tuple[Array, ...]:
    """LAMB with bias correction. Only a weight that decays is scaled to its layer's norm."""
    first, second = beta1 * first + (1 - beta1) * grad, beta2 * second + (1 - beta2) * grad * grad
    direction = first / (1 - power1) / (jnp.sqrt(second / (1 - power2)) + epsilon)
    direction += weight_decay * param
    size, length = jnp.linalg.norm(param.ravel()), jnp.linalg.norm(direction.ravel())
    trust = jnp.where((size > 0) & (length > 0) & (weight_decay > 0), size / length, 1)
    param -= rate.astype(param.dtype) * trust * direction
    return param, first, second, power1 * beta1, power2 * beta2


@optimizer(
    "adadelta_2x",
    "Param Grad LearningRate AvgSquaredGrad AvgSquaredUpdate",
    "ParamOut AvgSquaredGradOut AvgSquaredUpdateOut",
)
def adadelta_2x(
    param: Array,
    grad: Array,
    rate: Array,
    slopes: Array,
    steps: Array,
    *,
    rho: float = 0.95,
    epsilon: float = 1e-6,
) -> tuple[Array, ...]:
    """Adadelta as it was published, times the learning rate."""
    slopes = rho * slopes + (1 - rho) * grad * grad
    step = jnp.sqrt((steps + epsilon) / (slopes + epsilon)) * grad
    return param - rate.astype(param.dtype) * step, slopes, rho * steps + (1 - rho) * step * step
