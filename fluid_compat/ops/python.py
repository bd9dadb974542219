"""Ops that leave compiled code for Python: the user's own functions, printing and assertions."""

from __future__ import annotations

import collections
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..errors import UnsupportedError
from ..values import Ragged, Value, data_of
from .base import gradient_of, like_first, op

# A py_func op names its functions by their positions here.
CALLABLES: list[Callable[[list[Value]], list[Value]]] = []
_printed: collections.Counter[Any] = collections.Counter()


def _callable(number: int) -> Callable[[list[Value]], list[Value]]:
    if not 0 <= number < len(CALLABLES):
        raise UnsupportedError("a saved model does not hold py_func's function; build it in code")
    return CALLABLES[number]


@op("py_func", "X*?", "Out*", host=True, effects=True, ragged="X", ignore="backward_skip_vars")
def py_func(
    inputs: list[Value], *, forward_callable_id: int = 0, backward_callable_id: int = -1
) -> list[Value]:
    return _callable(forward_callable_id)(inputs)


@gradient_of("py_func")
def _py_func_gradient(
    inputs: list[Value], d_outs: list[Value], *, outputs: Sequence[Value] = (), **attrs: int
) -> dict[str, Any]:
    seeds = [np.zeros_like(data_of(out)) if d is None else d for out, d in zip(outputs, d_outs)]
    return {"X": _callable(attrs["backward_callable_id"])([*inputs, *outputs, *seeds])}


def _show(value: Value, site: tuple[Any, ...], suffix: str, attrs: dict[str, Any]) -> None:
    _printed[site, suffix] += 1
    if 0 < attrs["first_n"] < _printed[site, suffix]:
        return
    data = data_of(value)
    lines = {
        f"Variable: {site[1]}{suffix}": attrs["print_tensor_name"],
        f"  - message: {attrs['message']}": attrs["message"],
        f"  - lod: {value.lod() if isinstance(value, Ragged) else []}": attrs["print_tensor_lod"],
        f"  - shape: {list(data.shape)}": attrs["print_tensor_shape"],
        f"  - dtype: {data.dtype}": attrs["print_tensor_type"],
    }
    shown = data.ravel()[: None if attrs["summarize"] < 0 else attrs["summarize"]]
    lines[f"  - data: [{' '.join(map(str, shown))}]"] = True
    print("\n".join(line for line, wanted in lines.items() if wanted), flush=True)


@op(
    "print",
    "In",
    infer=like_first,
    lod="In",
    ragged="In",
    host=True,
    effects=True,
    choices={"print_phase": ("FORWARD", "BACKWARD", "BOTH")},
)
def print_tensor(
    x: Value,
    *,
    site: tuple[Any, ...] = (0, "x"),
    first_n: int = -1,
    message: str = "",
    summarize: int = 20,
    print_tensor_name: bool = True,
    print_tensor_type: bool = True,
    print_tensor_shape: bool = True,
    print_tensor_lod: bool = True,
    print_phase: str = "BOTH",
    is_forward: bool = True,
) -> Value:
    if print_phase in ("BOTH", "FORWARD" if is_forward else "BACKWARD"):
        _show(x, site, "", locals())
    return x


@gradient_of("print")
def _print_gradient(x: Value, d_out: Value, **attrs: Any) -> dict[str, Value]:
    if attrs["print_phase"] != "FORWARD":
        _show(d_out, attrs["site"], "@GRAD", attrs)
    return {"In": data_of(d_out)}


@op("assert", "Cond Data*?", "", host=True, effects=True)
def require(condition: np.ndarray, data: list[np.ndarray], *, summarize: int = 20) -> tuple[()]:
    if not condition.all():
        shown = (
            f"; data {item.ravel()[: None if summarize < 0 else summarize].tolist()}"
            for item in data
        )
        raise ValueError(f"the condition is false{''.join(shown)}")
    return ()
