"""How a layer's parameter is named, initialised and trained."""

from __future__ import annotations

from typing import Any

from .initializer import Initializer
from .regularizer import WeightDecayRegularizer

__all__ = ["ParamAttr"]


class ParamAttr:
    """Options of one parameter. Layers that give the same name share it."""

    def __init__(
        self,
        name: str | None = None,
        initializer: Initializer | None = None,
        learning_rate: Any = 1.0,
        regularizer: WeightDecayRegularizer | None = None,
        trainable: bool = True,
        do_model_average: bool = True,
        gradient_clip: Any = None,
    ) -> None:
        if name == "":
            raise ValueError("a parameter's name cannot be empty")
        self.name = name
        self.initializer = initializer
        self.learning_rate = learning_rate
        self.regularizer = regularizer
        self.trainable = trainable
        self.do_model_average = do_model_average
        self.gradient_clip = gradient_clip

    @staticmethod
    def _to_attr(arg: Any) -> Any:
        """A ParamAttr from any of its short forms. False stays False, and means no parameter."""
        if isinstance(arg, ParamAttr) or arg is False:
            return arg
        if isinstance(arg, list | tuple):
            return [ParamAttr._to_attr(item) for item in arg]
        if arg is None or arg is True:
            return ParamAttr()
        if isinstance(arg, str):
            return ParamAttr(name=arg)
        if isinstance(arg, Initializer):
            return ParamAttr(initializer=arg)
        if isinstance(arg, WeightDecayRegularizer):
            return ParamAttr(regularizer=arg)
        raise TypeError(f"expected a ParamAttr, a name, an initializer or False, not {arg!r}")

    def _to_kwargs(self, with_initializer: bool = False) -> dict[str, Any]:
        options = {
            "name": self.name,
            "optimize_attr": {"learning_rate": self.learning_rate},
            "regularizer": self.regularizer,
            "trainable": self.trainable,
            "gradient_clip_attr": self.gradient_clip,
            "do_model_average": self.do_model_average,
        }
        return {**options, "initializer": self.initializer} if with_initializer else options

    def _create(self, helper: Any, shape: Any, dtype: Any, **options: Any) -> Any:
        """Declare the parameter in both programs, and return what the layer computes with."""
        startup, main = helper.startup_program.global_block(), helper.main_program.global_block()
        startup.create_parameter(shape, dtype, **options, **self._to_kwargs(with_initializer=True))
        return main.create_parameter(shape, dtype, **options, **self._to_kwargs())
