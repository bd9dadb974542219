"""A ResNet-50 training step with Momentum, in Fluid and in JAX by hand."""

from __future__ import annotations

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from fluid_compat import fluid

L = fluid.layers
RATE, MOMENTUM, DECAY, EPSILON = 1e-3, 0.9, 0.9, 1e-5


@dataclasses.dataclass(frozen=True)
class ResNet:
    batch: int = 64
    size: int = 224
    width: int = 64
    blocks: tuple[int, ...] = (3, 4, 6, 3)
    classes: int = 1000

    def feed(self) -> dict[str, np.ndarray]:
        random = np.random.default_rng(0)
        image = random.standard_normal((self.batch, 3, self.size, self.size), np.float32)
        return {"image": image, "label": random.integers(0, self.classes, (self.batch, 1))}

    def _bottlenecks(self) -> list[tuple[int, int, bool]]:
        """Each block's width and stride, and whether its shortcut is a convolution."""
        return [
            (self.width << stage, 2 if stage and not block else 1, not block)
            for stage, count in enumerate(self.blocks)
            for block in range(count)
        ]

    def in_fluid(self) -> Any:
        def unit(x: Any, width: int, size: int, stride: int = 1, act: str | None = "relu") -> Any:
            return L.batch_norm(L.conv2d(x, width, size, stride, size // 2, bias_attr=False), act)

        x = unit(fluid.data("image", [None, 3, self.size, self.size]), self.width, 7, 2)
        x = L.pool2d(x, 3, "max", 2, 1)
        for width, stride, projects in self._bottlenecks():
            y = unit(unit(unit(x, width, 1), width, 3, stride), 4 * width, 1, act=None)
            x = L.relu(y + (unit(x, 4 * width, 1, stride, None) if projects else x))
        logits = L.fc(L.pool2d(x, pool_type="avg", global_pooling=True), self.classes)
        label = fluid.data("label", [None, 1], "int64")
        loss = L.mean(L.softmax_with_cross_entropy(logits, label))
        fluid.optimizer.Momentum(RATE, MOMENTUM).minimize(loss)
        return loss

    def initial_state(self, trained: list[np.ndarray], statistics: list[np.ndarray]) -> Any:
        weights = [w.transpose(2, 3, 1, 0) if w.ndim == 4 else w for w in trained]
        return weights, [np.zeros_like(w) for w in weights], statistics

    def _loss(self, weights: list[jax.Array], feed: Any) -> tuple[jax.Array, list[jax.Array]]:
        remaining, moments = iter(weights), []

        def unit(x: jax.Array, stride: int = 1) -> jax.Array:
            kernel, scale, bias = next(remaining), next(remaining), next(remaining)
            padding = [(len(kernel) // 2,) * 2] * 2
            x = lax.conv_general_dilated(
                x, kernel, (stride, stride), padding, dimension_numbers=("NHWC", "HWIO", "NHWC")
            )
            mean, variance = x.mean((0, 1, 2)), x.var((0, 1, 2))
            moments.extend([mean, variance])
            return (x - mean) * (scale * lax.rsqrt(variance + EPSILON)) + bias

        x = jax.nn.relu(unit(feed["image"].transpose(0, 2, 3, 1), 2))
        around = [(0, 0), (1, 1), (1, 1), (0, 0)]
        x = lax.reduce_window(x, -np.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), around)
        for _, stride, projects in self._bottlenecks():
            y = unit(jax.nn.relu(unit(jax.nn.relu(unit(x)), stride)))
            x = jax.nn.relu(y + (unit(x, stride) if projects else x))
        logits = x.mean((1, 2)) @ next(remaining) + next(remaining)
        return -jnp.take_along_axis(jax.nn.log_softmax(logits), feed["label"], 1).mean(), moments

    def by_hand(self, state: Any, feed: Any) -> tuple[Any, jax.Array]:
        weights, velocities, statistics = state
        (loss, moments), gradients = jax.value_and_grad(self._loss, has_aux=True)(weights, feed)
        velocities = [MOMENTUM * v + g for v, g in zip(velocities, gradients)]
        weights = [w - RATE * v for w, v in zip(weights, velocities)]
        statistics = [DECAY * old + (1 - DECAY) * new for old, new in zip(statistics, moments)]
        return (weights, velocities, statistics), loss


TOY = ResNet(batch=4, size=32, width=4, blocks=(1, 1), classes=10)
