"""The optimizers that are one op per parameter."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from .... import bugs
from ....graph import Block, Operator, Variable
from ....graph.names import name_scope
from .base import Optimizer, Pairs

Rate = float | Variable


class State(NamedTuple):
    """An accumulator: its name, the op's slots for it, and the option that it starts at."""

    name: str
    slot: str
    out: str | None
    start: str | None = None
    scalar: bool = False


def _state(name: str, slot: str, start: str | None = None) -> State:
    return State(name, slot, f"{slot}Out", start)


class _OneOp(Optimizer):
    """An attribute `x` of the op is kept as `self._x`, where legacy subclasses look for it."""

    type: str
    states: tuple[State, ...] = ()
    options: dict[str, str] = {}
    takes_rate = True

    def __init_subclass__(cls) -> None:
        # Legacy subclasses name an accumulator by a constant, such as `_moment1_acc_str`.
        for state in vars(cls).get("states", ()):
            setattr(cls, f"_{state.name.strip('_').removesuffix('_acc')}_acc_str", state.name)

    def _create_accumulators(self, block: Block, parameters: list[Variable]) -> None:
        for parameter in parameters:
            for state in self.states:
                start = getattr(self, state.start) if state.start else 0.0
                if isinstance(start, Variable):  # a scheduled beta starts from its default
                    start = {"_beta1": 0.9, "_beta2": 0.999}[state.start or ""]
                shape = [1] if state.scalar else None
                self._add_accumulator(state.name, parameter, fill_value=start, shape=shape)

    def _attrs(self, parameter: Variable) -> dict[str, Any]:
        return {attr: getattr(self, field) for attr, field in self.options.items()}

    def _append_optimize_op(self, block: Block, param_and_grad: Any) -> Operator:
        parameter, gradient = param_and_grad
        inputs, outputs = {"Param": parameter, "Grad": gradient}, {"ParamOut": parameter}
        if self.takes_rate:
            inputs["LearningRate"] = self._create_param_lr(param_and_grad)
        for state in self.states:
            inputs[state.slot] = self._get_accumulator(state.name, parameter)
            if state.out:
                outputs[state.out] = inputs[state.slot]
        attrs = self._attrs(parameter)
        for name in [name for name, value in attrs.items() if isinstance(value, Variable)]:
            inputs[f"{name.title()}Tensor"] = attrs.pop(name)
        return block.append_op(self.type, inputs, outputs, attrs)


def _fields(*names: str, **renamed: str) -> dict[str, str]:
    return {**{name: f"_{name}" for name in names}, **renamed}


class SGDOptimizer(_OneOp):
    """Plain gradient descent."""

    type = "sgd"


class MomentumOptimizer(_OneOp):
    """Gradient descent with momentum, plain or Nesterov's."""

    type, states = "momentum", (_state("velocity", "Velocity"),)
    options = _fields("use_nesterov", mu="_momentum")

    def __init__(
        self,
        learning_rate: Rate,
        momentum: float,
        parameter_list: Any = None,
        use_nesterov: bool = False,
        regularization: Any = None,
        grad_clip: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameter_list, regularization, grad_clip, name)
        self._momentum, self._use_nesterov = momentum, bool(use_nesterov)


class LarsMomentumOptimizer(_OneOp):
    """Momentum, with each layer's rate scaled by its weights' norm over its gradient's."""

    type, states = "lars_momentum", MomentumOptimizer.states
    options = _fields("lars_coeff", "lars_weight_decay", mu="_momentum")

    def __init__(
        self,
        learning_rate: Rate,
        momentum: float,
        lars_coeff: float = 0.001,
        lars_weight_decay: float = 0.0005,
        parameter_list: Any = None,
        regularization: Any = None,
        grad_clip: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameter_list, regularization, grad_clip, name)
        self._momentum, self._lars_coeff = momentum, lars_coeff
        self._lars_weight_decay = lars_weight_decay


class AdagradOptimizer(_OneOp):
    """Divides by the root of all squared gradients so far."""

    type, states = "adagrad", (_state("moment", "Moment", "initial_accumulator_value"),)
    options = _fields("epsilon")

    def __init__(
        self,
        learning_rate: Rate,
        epsilon: float = 1e-6,
        parameter_list: Any = None,
        regularization: Any = None,
        grad_clip: Any = None,
        name: str | None = None,
        initial_accumulator_value: float = 0.0,
    ) -> None:
        super().__init__(learning_rate, parameter_list, regularization, grad_clip, name)
        self._epsilon, self.initial_accumulator_value = epsilon, initial_accumulator_value


class DecayedAdagradOptimizer(_OneOp):
    """Adagrad, over a moving average of the squared gradients."""

    type, states = "decayed_adagrad", (_state("moment", "Moment"),)
    options = _fields("decay", "epsilon")

    def __init__(
        self,
        learning_rate: Rate,
        decay: float = 0.95,
        epsilon: float = 1e-6,
        parameter_list: Any = None,
        regularization: Any = None,
        grad_clip: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameter_list, regularization, grad_clip, name)
        self._decay, self._epsilon = decay, epsilon


class _TwoBetas(_OneOp):
    options = _fields("beta1", "beta2", "epsilon")

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta1: Rate = 0.9,
        beta2: Rate = 0.999,
        epsilon: float = 1e-8,
        parameter_list: Any = None,
        regularization: Any = None,
        grad_clip: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameter_list, regularization, grad_clip, name)
        self._beta1, self._beta2, self._epsilon = beta1, beta2, epsilon


class AdamOptimizer(_TwoBetas):
    """Adam. With `lazy_mode`, a sparse gradient updates only its own rows."""

    type, options = "adam", _fields("beta1", "beta2", "epsilon", "lazy_mode")
    states: tuple[State, ...] = (
        _state("moment1", "Moment1"),
        _state("moment2", "Moment2"),
        State("beta1_pow_acc", "Beta1Pow", "Beta1PowOut", "_beta1", scalar=True),
        State("beta2_pow_acc", "Beta2Pow", "Beta2PowOut", "_beta2", scalar=True),
    )

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta1: Rate = 0.9,
        beta2: Rate = 0.999,
        epsilon: float = 1e-8,
        parameter_list: Any = None,
        regularization: Any = None,
        grad_clip: Any = None,
        name: str | None = None,
        lazy_mode: bool = False,
    ) -> None:
        shared = parameter_list, regularization, grad_clip, name
        super().__init__(learning_rate, beta1, beta2, epsilon, *shared)
        self._lazy_mode = lazy_mode


class AdamaxOptimizer(_TwoBetas):
    """Adam, with the largest recent gradient in place of the second moment."""

    type = "adamax"
    states = (
        _state("moment", "Moment"),
        _state("inf_norm", "InfNorm"),
        AdamOptimizer.states[2]._replace(out=None),
    )

    def _finish_update(self, block: Block, parameters_and_grads: Pairs) -> None:
        for pair in parameters_and_grads:
            if pair[1] is not None and pair[0].trainable:
                power = self._get_accumulator("beta1_pow_acc", pair[0])
                with block.program._optimized_guard(pair), name_scope("adamx"):
                    block.append_op("scale", {"X": power}, {"Out": power}, {"scale": self._beta1})


class LambOptimizer(AdamOptimizer):
    """Adam's direction plus weight decay, scaled to each layer's norm. No bias correction."""

    type, options = "lamb", _TwoBetas.options
    states = tuple(s._replace(out=None) if s.scalar else s for s in AdamOptimizer.states)

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        lamb_weight_decay: float = 0.01,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-6,
        parameter_list: Any = None,
        regularization: Any = None,
        grad_clip: Any = None,
        exclude_from_weight_decay_fn: Callable[[Variable], bool] | None = None,
        name: str | None = None,
    ) -> None:
        shared = parameter_list, regularization, grad_clip, name
        super().__init__(learning_rate, beta1, beta2, epsilon, *shared)
        self._weight_decay, self._excluded = lamb_weight_decay, exclude_from_weight_decay_fn

    def _attrs(self, parameter: Variable) -> dict[str, Any]:
        excluded = self._excluded is not None and self._excluded(parameter)
        return {**super()._attrs(parameter), "weight_decay": 0 if excluded else self._weight_decay}


class AdadeltaOptimizer(_OneOp):
    """Adadelta. As in Paddle, the learning rate has no effect."""

    type, options, takes_rate = "adadelta", _fields("epsilon", "rho"), False
    states = (
        _state("_avg_squared_grad", "AvgSquaredGrad"),
        _state("_avg_squared_update", "AvgSquaredUpdate"),
    )

    def __init__(
        self,
        learning_rate: Rate,
        epsilon: float = 1e-6,
        rho: float = 0.95,
        parameter_list: Any = None,
        regularization: Any = None,
        grad_clip: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameter_list, regularization, grad_clip, name)
        self._epsilon, self._rho = epsilon, rho


class RMSPropOptimizer(_OneOp):
    """Divides by the root of a moving mean square, or variance if `centered`."""

    type, options = "rmsprop", _fields("epsilon", "momentum", "centered", decay="_rho")
    states = (
        _state("momentum", "Moment"),
        _state("mean_square", "MeanSquare"),
        _state("mean_grad", "MeanGrad"),
    )

    def __init__(
        self,
        learning_rate: Rate,
        rho: float = 0.95,
        epsilon: float = 1e-6,
        momentum: float = 0.0,
        centered: bool = False,
        parameter_list: Any = None,
        regularization: Any = None,
        grad_clip: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameter_list, regularization, grad_clip, name)
        self._rho, self._epsilon, self._momentum, self._centered = rho, epsilon, momentum, centered


class FtrlOptimizer(_OneOp):
    """Follow the regularised leader."""

    type, options = "ftrl", _fields("l1", "l2", "lr_power")
    states = (
        State("squared", "SquaredAccumulator", "SquaredAccumOut"),
        State("linear", "LinearAccumulator", "LinearAccumOut"),
    )

    def __init__(
        self,
        learning_rate: Rate,
        l1: float = 0.0,
        l2: float = 0.0,
        lr_power: float = -0.5,
        parameter_list: Any = None,
        regularization: Any = None,
        grad_clip: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameter_list, regularization, grad_clip, name)
        self._l1, self._l2, self._lr_power = l1, l2, lr_power
        if l1 != l2 and bugs.met("ftrl_l2"):
            self._l2 = l1


class DpsgdOptimizer(_OneOp):
    """Gradient descent on clipped gradients, with Gaussian noise."""

    type, options = "dpsgd", _fields("clip", "batch_size", "sigma")

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        clip: float = 0.9,
        batch_size: float = 0.999,
        sigma: float = 1e-8,
        parameter_list: Any = None,
    ) -> None:
        super().__init__(learning_rate, parameter_list)
        self._clip, self._batch_size, self._sigma = clip, batch_size, sigma


# Each has a short name too: Adam is AdamOptimizer.
_LONG = {name: kind for name, kind in globals().items() if name.endswith("Optimizer")}
_SHORT = {
    name.removesuffix("Optimizer"): kind for name, kind in _LONG.items() if kind is not Optimizer
}
globals().update(_SHORT)
__all__ = [*_LONG, *_SHORT]
