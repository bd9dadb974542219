"""A model's training step through the Executor, and the same step written in JAX."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import jax
import numpy as np

from fluid_compat import fluid
from fluid_compat.ops.base.settings import product_precision
from fluid_compat.runtime.places import device_of

from .timing import medians

GOAL = 1.1
Step = Callable[[], float]


def steps_of(model: Any, place: Any) -> tuple[Step, Step]:
    """Both start from the same weights, take a batch from the host, and return its loss."""
    main, startup, scope, feed = fluid.Program(), fluid.Program(), fluid.Scope(), model.feed()
    with fluid.program_guard(main, startup), fluid.unique_name.guard():
        loss = model.in_fluid()
    executor = fluid.Executor(place)
    executor.run(startup, scope=scope)

    def values(trainable: bool) -> list[np.ndarray]:
        chosen = (each for each in main.all_parameters() if each.trainable == trainable)
        return [np.array(scope.find_var(each.name).get_tensor()) for each in chosen]

    state = jax.device_put(model.initial_state(values(True), values(False)), device_of(place))
    update = jax.jit(model.by_hand, donate_argnums=0)

    def ours() -> float:
        return executor.run(main, feed, [loss], scope=scope)[0].item()

    def by_hand() -> float:
        nonlocal state
        with jax.default_matmul_precision(product_precision()):
            state, value = update(state, feed)
        return value.item()

    return ours, by_hand


def table(models: Mapping[str, Any], place: Any) -> Iterator[str]:
    """Lines of Markdown."""
    yield (
        f"| Training step | Ours, ms | By hand, ms | Ratio (goal {GOAL}) "
        "| First step, ours / by hand, s | Third loss, ours / by hand |"
    )
    yield "|---|--:|--:|--:|--:|--:|"
    for name, model in models.items():
        steps, firsts, losses = steps_of(model, place), [], []
        for step in steps:
            start = time.perf_counter()
            step()
            firsts.append(f"{time.perf_counter() - start:.1f}")
            losses.append([step(), step()][-1])
        if not getattr(model, "dropout", 0):
            np.testing.assert_allclose(*losses, rtol=1e-2, err_msg="the two are not one model")
        ours, by_hand = medians(steps)
        cells = f"{1e3 * ours:.1f} | {1e3 * by_hand:.1f} | {ours / by_hand:.2f}"
        yield f"| {name} | {cells} | {' / '.join(firsts)} | {losses[0]:.4f} / {losses[1]:.4f} |"
