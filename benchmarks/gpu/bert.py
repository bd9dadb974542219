"""A BERT-base fine-tuning step with Adam, in Fluid and in JAX by hand."""

from __future__ import annotations

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from fluid_compat import fluid

L = fluid.layers
RATE, BETA1, BETA2, EPSILON, NORM_EPSILON = 2e-5, 0.9, 0.999, 1e-8, 1e-5


@dataclasses.dataclass(frozen=True)
class Bert:
    batch: int = 32
    length: int = 128
    width: int = 768
    heads: int = 12
    layers: int = 12
    words: int = 30522
    dropout: float = 0.1

    def feed(self) -> dict[str, np.ndarray]:
        random, shape = np.random.default_rng(0), (self.batch, self.length, 1)
        places = np.broadcast_to(np.arange(self.length)[:, None], shape).copy()
        lengths = random.integers(self.length // 2, self.length, (self.batch, 1, 1))
        return {
            "words": random.integers(0, self.words, shape),
            "places": places,
            "segments": random.integers(0, 2, shape),
            "mask": (places < lengths).astype(np.float32),
            "label": random.integers(0, 2, (self.batch, 1)),
        }

    def in_fluid(self) -> Any:
        def dropped(x: Any) -> Any:
            return L.dropout(x, self.dropout, dropout_implementation="upscale_in_train")

        def by_head(x: Any) -> Any:
            return L.transpose(L.reshape(x, [0, 0, self.heads, depth]), [0, 2, 1, 3])

        shape, depth = [None, self.length, 1], self.width // self.heads
        tables = {"words": self.words, "places": 512, "segments": 2}
        x = L.sums(
            [
                L.embedding(fluid.data(name, shape, "int64"), [rows, self.width])
                for name, rows in tables.items()
            ]
        )
        x, mask = dropped(L.layer_norm(x, begin_norm_axis=2)), fluid.data("mask", shape)
        bias = L.scale(L.matmul(mask, mask, transpose_y=True), 1e4, -1, bias_after_scale=False)
        bias = L.stack([bias] * self.heads, 1)
        bias.stop_gradient = True
        for _ in range(self.layers):
            q, k, v = (by_head(L.fc(x, self.width, 2)) for _ in "qkv")
            scores = L.matmul(L.scale(q, depth**-0.5), k, transpose_y=True) + bias
            mixed = L.transpose(L.matmul(dropped(L.softmax(scores)), v), [0, 2, 1, 3])
            mixed = L.fc(L.reshape(mixed, [0, 0, self.width]), self.width, 2)
            x = L.layer_norm(x + dropped(mixed), begin_norm_axis=2)
            wide = L.fc(x, 4 * self.width, 2, act="gelu")
            x = L.layer_norm(x + dropped(L.fc(wide, self.width, 2)), begin_norm_axis=2)
        logits = L.fc(dropped(L.fc(L.slice(x, [1], [0], [1]), self.width, act="tanh")), 2)
        label = fluid.data("label", [None, 1], "int64")
        loss = L.mean(L.softmax_with_cross_entropy(logits, label))
        fluid.optimizer.Adam(RATE).minimize(loss)
        return loss

    def initial_state(self, trained: list[np.ndarray], _statistics: list[np.ndarray]) -> Any:
        first, second = ([np.zeros_like(w) for w in trained] for _ in range(2))
        return trained, first, second, np.int32(0)

    def _loss(self, weights: list[jax.Array], feed: Any, key: jax.Array) -> jax.Array:
        remaining, keys = iter(weights), iter(jax.random.split(key, 3 * self.layers + 2))

        def dense(x: jax.Array) -> jax.Array:
            return x @ next(remaining) + next(remaining)

        def normalised(x: jax.Array) -> jax.Array:
            x = (x - x.mean(-1, keepdims=True)) * jax.lax.rsqrt(x.var(-1)[..., None] + NORM_EPSILON)
            return x * next(remaining) + next(remaining)

        def dropped(x: jax.Array) -> jax.Array:
            kept = jax.random.bernoulli(next(keys), 1 - self.dropout, x.shape)
            return jnp.where(kept, x / (1 - self.dropout), 0)

        rows = [next(remaining)[feed[name][..., 0]] for name in ("words", "places", "segments")]
        x = dropped(normalised(rows[0] + rows[1] + rows[2]))
        bias = 1e4 * (feed["mask"] * feed["mask"].mT - 1)[:, None]
        for _ in range(self.layers):
            q, k, v = (dense(x).reshape(*x.shape[:2], self.heads, -1) for _ in "qkv")
            scores = jnp.einsum("bqhd,bkhd->bhqk", q * q.shape[-1] ** -0.5, k) + bias
            mixed = jnp.einsum("bhqk,bkhd->bqhd", dropped(jax.nn.softmax(scores)), v)
            x = normalised(x + dropped(dense(mixed.reshape(x.shape))))
            x = normalised(x + dropped(dense(jax.nn.gelu(dense(x), approximate=False))))
        logits = dense(dropped(jnp.tanh(dense(x[:, 0]))))
        return -jnp.take_along_axis(jax.nn.log_softmax(logits), feed["label"], 1).mean()

    def by_hand(self, state: Any, feed: Any) -> tuple[Any, jax.Array]:
        weights, first, second, count = state
        loss, gradients = jax.value_and_grad(self._loss)(weights, feed, jax.random.key(count))
        count += 1
        rate = RATE * jnp.sqrt(1 - BETA2**count) / (1 - BETA1**count)
        first = [BETA1 * m + (1 - BETA1) * g for m, g in zip(first, gradients)]
        second = [BETA2 * v + (1 - BETA2) * g * g for v, g in zip(second, gradients)]
        weights = [
            w - rate * m / (jnp.sqrt(v) + EPSILON) for w, m, v in zip(weights, first, second)
        ]
        return (weights, first, second, count), loss


# Without dropout, the two ways of writing it give the same losses.
TOY = Bert(batch=4, length=8, width=16, heads=2, layers=1, words=50, dropout=0.0)
