"""Checking an op's gradient against central differences of its value, in float64."""

import jax
import jax.numpy as jnp
import numpy as np

from fluid_compat.ops.base.checks import collecting
from fluid_compat.ops.base.computation import Forward
from fluid_compat.ops.base.gradient import Gradient, cotangent_for
from fluid_compat.ops.base.settings import paddle_numerics
from fluid_compat.runtime.evaluation import plain, specialise
from fluid_compat.values import Ragged, SelectedRows, is_floating

STEP, KEY = 1e-6, np.array([1, 2], np.uint32)
# Ops stand for minus infinity with such numbers, beside which a difference is lost.
HUGE = 1e15


def on_floats(function, value, *others):
    return jax.tree.map(
        lambda leaf, *rest: function(leaf, *rest) if is_floating(leaf.dtype) else leaf,
        value,
        *others,
    )


def numbers(value):
    """A value's floating-point arrays, with zeros in its padding."""
    if isinstance(value, Ragged):
        value = value.filled(0)
    elif isinstance(value, SelectedRows):
        value = value.to_dense()
    return [leaf for leaf in jax.tree.leaves(value) if is_floating(leaf.dtype)]


def ordinary(array):
    return jnp.where(abs(array) < HUGE, array, 0)


def where_ordinary(out, seed):
    if not (isinstance(out, jax.Array) and isinstance(seed, (jax.Array, np.ndarray))):
        return seed
    return jnp.where(abs(out).reshape(seed.shape) < HUGE, seed, 0)


def dot(left, right):
    pairs = zip(left, right, strict=True)
    return sum(jnp.vdot(a, jnp.reshape(b, a.shape)) for a, b in pairs)


def is_checkable(instruction):
    """Whether it is the first gradient of an op on tensors."""
    gradient = instruction.computation
    is_first = isinstance(gradient, Gradient) and isinstance(gradient.of, Forward)
    return is_first and not instruction.host


def slopes(instruction, env, jitter):
    """For each input that gets a gradient: its slot, and two slopes along a random direction.

    The first is from the op's gradient, and the second from its value. The inputs are first moved
    by up to `jitter`, since the cases put them on corners and ties on purpose.
    """
    gradient, random = specialise(instruction, env), np.random.default_rng(0)
    inputs = [plain(env[value]) for value in instruction.inputs]
    inputs = [each.trimmed() if isinstance(each, Ragged) else each for each in inputs]
    primals, seeds = map(list, gradient.split(on_floats(lambda x: np.asarray(x, float), inputs)))

    def noise(value):
        return on_floats(lambda leaf: random.standard_normal(leaf.shape), value)

    def moved(value, direction, distance):
        return on_floats(lambda leaf, step: leaf + distance * step, value, direction)

    @jax.jit
    def total(primals):
        with collecting():
            outputs = gradient.of(primals, KEY)
        pairs = [(outputs[at], seed) for at, seed in zip(gradient.seeded, seeds)]
        return sum(
            dot(map(ordinary, numbers(out)), cotangent_for(out, seed)) for out, seed in pairs
        )

    @jax.jit
    def pulled_back(primals):
        with collecting():
            outputs = gradient.of(primals, KEY)
        kept = [where_ordinary(outputs[at], seed) for at, seed in zip(gradient.seeded, seeds)]
        return gradient([*primals, *outputs[: gradient.reads_outputs], *kept], KEY)

    seeds = noise(seeds)
    for at in gradient.wanted:
        primals[at] = on_floats(lambda x: x + jitter * random.uniform(0.1, 1, x.shape), primals[at])
    with paddle_numerics():
        for at, found in zip(gradient.wanted, pulled_back(primals)):
            direction = noise(primals[at])
            ahead, behind = (
                total([*primals[:at], moved(primals[at], direction, step), *primals[at + 1 :]])
                for step in (STEP, -STEP)
            )
            claimed = dot(numbers(direction), map(ordinary, numbers(found)))
            yield gradient.of.input_slots[at], float(claimed), float(ahead - behind) / (2 * STEP)
