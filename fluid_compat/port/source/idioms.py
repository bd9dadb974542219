"""Arithmetic that JAX says in one expression. Where none fits, the op's own function serves."""

from __future__ import annotations

import re
from typing import Any

from .code import dtype_code, literal
from .layers import linear
from .shapes import together
from .translation import Last, Op, Translator, rule

# An attribute in braces is filled in. One in the dict must have that value.
EACH: dict[str, tuple[str, dict[str, Any]]] = {
    **{name: (f"nnx.{name}({{x}})", {}) for name in ("relu", "sigmoid", "softplus")},
    **{name: (f"jnp.{name}({{x}})", {}) for name in ("tanh", "sqrt", "log", "exp", "sin", "cos")},
    "abs": ("abs({x})", {}),
    "clip": ("jnp.clip({x}, {min}, {max})", {}),
    "elu": ("nnx.elu({x}, {alpha})", {}),
    "gelu": ("nnx.gelu({x}, approximate={approximate})", {}),
    "hard_sigmoid": ("jnp.clip({x} * {slope} + {offset}, 0, 1)", {}),
    "hard_swish": ("nnx.hard_swish({x})", {"threshold": 6, "scale": 6, "offset": 3}),
    "leaky_relu": ("nnx.leaky_relu({x}, {alpha})", {}),
    "relu6": ("jax.nn.relu6({x})", {"threshold": 6}),
    "rsqrt": ("jax.lax.rsqrt({x})", {}),
    "square": ("{x} ** 2", {}),
    "swish": ("nnx.swish({x})", {"beta": 1}),
}
OPERATORS = {
    "elementwise_add": "{} + {}",
    "elementwise_sub": "{} - {}",
    "elementwise_mul": "{} * {}",
    "elementwise_div": "{} / {}",
    "elementwise_pow": "({}) ** {}",
    "elementwise_max": "{xp}.maximum({}, {})",
    "elementwise_min": "{xp}.minimum({}, {})",
    "less_than": "{} < {}",
    "less_equal": "{} <= {}",
    "greater_than": "{} > {}",
    "greater_equal": "{} >= {}",
    "equal": "{} == {}",
    "not_equal": "{} != {}",
    "logical_and": "{} & {}",
    "logical_or": "{} | {}",
}
# The kinds of dtype for which the operator says the same, where that is not all of them.
KINDS = {
    **dict.fromkeys(["elementwise_div", "elementwise_pow"], "f"),
    **dict.fromkeys(["logical_and", "logical_or"], "b"),
}


@rule(" ".join(EACH), any_rank=True)
def _each(t: Translator, op: Op) -> str | None:
    template, required = EACH[op.type]
    if not (op.takes(1) and t.is_float(op.x)) or t.xp(op) == "np":
        return None
    if any(op.attrs[name] != value for name, value in required.items()):
        return None
    if not 0 <= op.attrs.get("alpha", 0) <= 1:
        return None
    attrs = {name: literal(value) for name, value in op.attrs.items()}
    return t.each(op.x, template.format(x="{x}", **attrs))


@rule("assign rnn_memory_helper", any_rank=True)
def _assign(t: Translator, op: Op) -> str:
    return t.each(op.x, "{x}")


@rule("cast", any_rank=True)
def _cast(t: Translator, op: Op) -> str:
    return t.each(op.x, f"{{x}}.astype({dtype_code(t.seen[op.out].dtype)})")


@rule("scale", any_rank=True)
def _scale(t: Translator, op: Op) -> str | None:
    if not op.takes(1) or t.seen[op.x].dtype.kind not in "if":
        return None
    factor, bias = (number if t.is_float(op.x) else int(number) for number in (op.scale, op.bias))
    times = "" if factor == 1 else f" * {literal(factor)}"
    plus = f" {'-' if bias < 0 else '+'} {literal(abs(bias))}" if bias else ""
    return t.each(op.x, f"{{x}}{times}{plus}" if op.bias_after_scale else f"({{x}}{plus}){times}")


def _placed(t: Translator, value: int, start: int, rank: int, last: bool) -> str | None:
    """A value that begins at axis `start` of the result, ready for NumPy's broadcasting."""
    if value in t.scalars:
        return t.scalars[value]
    if t.ndim(value) == rank:
        return t.last(value) if last else t.plain(value)
    order = [0, *range(2, rank), 1] if last else list(range(rank))
    places = [order.index(axis) for axis in range(start, start + t.ndim(value))]
    if places != sorted(places):
        return None
    index = [":" if axis in places else "None" for axis in range(places[0], rank)]
    return t.plain(value) + (f"[{', '.join(index)}]" if "None" in index else "")


@rule(" ".join(OPERATORS))
def _operator(t: Translator, op: Op) -> str | None:
    template, values, rank = OPERATORS[op.type], [op["X"], op["Y"]], t.ndim(op.out)
    if op.type in KINDS and any(t.seen[v].dtype.kind not in KINDS[op.type] for v in values):
        return None
    if all(value in t.scalars for value in values):
        return template.format(t.plain(values[0]), t.scalars[values[1]], xp=t.xp(op))
    shorter, axis = min(map(t.ndim, values)), op.attrs.get("axis", -1)
    start = rank - shorter if axis == -1 or shorter == rank else axis
    if not 0 <= start <= rank - shorter:
        return None
    for last in dict.fromkeys([any(t.is_last(v) and t.ndim(v) == rank for v in values), False]):
        operands = [_placed(t, value, start, rank, last) for value in values]
        if None not in operands:
            return (Last if last else str)(template.format(*operands, xp=t.xp(op)))
    return None


@rule("sum")
def _sum(t: Translator, op: Op) -> str | None:
    if not all(value in t.seen for value in op.x):
        return None
    names, kind = together(t, op.x)
    return kind(" + ".join(names))


@rule("logical_not", any_rank=True)
def _not(t: Translator, op: Op) -> str | None:
    return t.each(op.x, "~{x}") if t.seen[op.x].dtype == bool else None


@rule("increment", any_rank=True)
def _increment(t: Translator, op: Op) -> str:
    return t.each(op.x, f"{{x}} + {literal(op.step if t.is_float(op.x) else int(op.step))}")


@rule("select_input")
def _select(t: Translator, op: Op) -> str | None:
    if len(op.x) != 2 or op.instruction in t.probe.measured or not t.seen.keys() >= {*op.x}:
        return None
    (no, yes), kind = together(t, op.x)
    return kind(f"jnp.where({t.plain(op['Mask'])}.reshape(()), {yes}, {no})")


@rule("softmax", any_rank=True)
def _softmax(t: Translator, op: Op) -> str | None:
    # Paddle's probabilities stop at exp(-64), which shows once their logarithm is taken.
    if any(re.search("log|entropy", reader.op_type) for reader in t.readers[op.out]):
        return None
    axis = "" if op.axis == -1 else f", axis={literal(op.axis)}"
    return f"nnx.softmax({t.plain(op.x)}{axis})"


@rule("matmul matmul_v2")
def _matmul(t: Translator, op: Op) -> str | None:
    if min(t.ndim(op["X"]), t.ndim(op["Y"])) < 2 or not t.is_float(op.x):
        return None
    flips = [op.attrs.get(f"transpose_{n}") or op.attrs.get(f"trans_{n.lower()}") for n in "XY"]
    x, alpha = t.plain(op.x) + ".mT" * bool(flips[0]), op.attrs.get("alpha", 1)
    kernel = t.own(op["Y"], 2)
    if kernel is not None and alpha == 1:
        return f"{linear(t, op, kernel.T if flips[1] else kernel)}({x})"
    product = f"{x} @ {t.plain(op['Y'])}{'.mT' * bool(flips[1])}"
    return product if alpha == 1 else f"{product} * {literal(alpha)}"


@rule("reduce_sum reduce_mean reduce_max reduce_min reduce_prod")
def _reduce(t: Translator, op: Op) -> str | None:
    if not t.is_float(op.x) or t.seen[op.x].dtype != t.seen[op.out].dtype:
        return None
    rank, call = t.ndim(op.x), f"{t.plain(op.x)}.{op.type.removeprefix('reduce_')}"
    axes = range(rank) if op.reduce_all or not op.dim else sorted({a % rank for a in op.dim})
    if len(axes) == rank:
        return f"{call}(keepdims=True)" if op.keep_dim else f"{call}().reshape(1)"
    keep = ", keepdims=True" * bool(op.keep_dim)
    return f"{call}({axes[0] if len(axes) == 1 else tuple(axes)}{keep})"


@rule("arg_max arg_min")
def _position(t: Translator, op: Op) -> str | None:
    if op.attrs.get("flatten") or t.ndim(op.out) != t.ndim(op.x) - 1:
        return None
    return f"{t.plain(op.x)}.{op.type.replace('_', '')}({literal(op.axis)})"


@rule("mean", any_rank=True)
def _mean(t: Translator, op: Op) -> str | None:
    return f"{t.plain(op.x)}.mean().reshape(1)" if t.is_float(op.x) else None
