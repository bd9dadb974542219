"""The kernels beside their XLA references and PyTorch, in float32."""

from __future__ import annotations

import dataclasses
import functools
import importlib.util
import statistics
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

from fluid_compat import kernels

from .timing import medians

# A call works on this many separate inputs, to overflow the cache and to outweigh its launch.
COPIES, TEMPERATURE, GOAL = 8, 0.5, 2.0


@dataclasses.dataclass(frozen=True)
class Job:
    """`kind` is "gumbel_softmax", or the layout of a mask with this `density`."""

    kind: str
    shape: tuple[int, int]
    density: float = 0.0

    def __str__(self) -> str:
        mask = f"mask_as {self.kind.upper()} {list(self.shape)}, {self.density:.1%}"
        return mask if self.density else f"{self.kind} {list(self.shape)}"

    @functools.cached_property
    def x(self) -> np.ndarray:
        return np.random.default_rng(0).standard_normal(self.shape, np.float32)

    @functools.cached_property
    def pattern(self) -> np.ndarray:
        return np.random.default_rng(1).random(self.shape, np.float32) < self.density

    def in_jax(self, mode: str, backward: bool) -> Callable[[], Any]:
        function: Any = functools.partial(kernels.gumbel_softmax, temperature=TEMPERATURE)
        rest: Any = [(jax.random.key(copy),) for copy in range(COPIES)]
        if self.density:
            rows, cols = self.pattern.nonzero()
            crows = np.searchsorted(rows, np.arange(self.shape[0] + 1))
            function = getattr(kernels, f"mask_as_{self.kind}")
            rest = [(np.stack([rows, cols]),) if self.kind == "coo" else (crows, cols)] * COPIES

        def once(x: jax.Array, rest: Any) -> Any:
            if not backward:
                return function(x, *rest, mode=mode)
            out, pull = jax.vjp(lambda x: function(x, *rest, mode=mode), x)
            return out, pull(out if self.density else x)

        arguments = jax.device_put(([self.x] * COPIES, rest))
        compiled = jax.jit(lambda *lists: list(map(once, *lists)))
        return lambda: jax.block_until_ready(compiled(*arguments))

    def in_torch(self, torch: Any, backward: bool) -> Callable[[], Any] | None:
        if self.kind == "csr" and backward:
            return None  # PyTorch has no gradient for a CSR mask
        device = "cuda" if torch.cuda.is_available() else "cpu"
        xs = [torch.tensor(self.x, device=device, requires_grad=backward) for _ in range(COPIES)]
        forward: Any = functools.partial(torch.nn.functional.gumbel_softmax, tau=TEMPERATURE)
        if self.density:
            dense = torch.tensor(self.pattern, dtype=torch.float32, device=device)
            mask = dense.to_sparse() if self.kind == "coo" else dense.to_sparse_csr()
            forward = lambda x: x.sparse_mask(mask)  # noqa: E731

        def call() -> None:
            for x in xs:
                out = forward(x)
                if backward:
                    torch.autograd.grad(out, x, (out if self.density else x).detach())
            if device == "cuda":
                torch.cuda.synchronize()

        return call


LOGITS = [(200, 30), (262144, 30), (4096, 1024), (4096, 4096), (64, 50000), (1024, 32000)]
JOBS = [Job("gumbel_softmax", shape) for shape in LOGITS]
JOBS += [Job(kind, (4096, 4096), share) for kind in ("coo", "csr") for share in (0.001, 0.1)]
TOYS = [Job("gumbel_softmax", (8, 30)), Job("coo", (16, 16), 0.1), Job("csr", (16, 16), 0.1)]


def table(jobs: list[Job], mode: str) -> Iterator[str]:
    """Lines of Markdown. `mode` runs the kernels."""
    torch = importlib.import_module("torch") if importlib.util.find_spec("torch") else None
    yield "| Job | Pass | Kernel, µs | XLA, µs | PyTorch, µs | XLA / kernel |"
    yield "|---|---|--:|--:|--:|--:|"
    ratios: dict[str, list[float]] = {}
    for job in jobs:
        for backward in (False, True):
            calls = [job.in_jax(mode, backward), job.in_jax("reference", backward)]
            for ours, reference in zip(*(jax.tree.leaves(call()[0]) for call in calls)):
                np.testing.assert_allclose(ours, reference, atol=1e-4 * float(abs(reference).max()))
            peer = torch and job.in_torch(torch, backward)
            times = [1e6 * each / COPIES for each in medians([*calls, peer] if peer else calls)]
            ratios.setdefault(str(job).split()[0], []).append(ratio := times[1] / times[0])
            cells = " | ".join([*(f"{each:.1f}" for each in times), "none"][:3])
            which = "with backward" if backward else "forward"
            yield f"| {job} | {which} | {cells} | {ratio:.2f} |"
    for name, found in ratios.items():
        mean = statistics.geometric_mean(found)
        yield f"| **{name}**, geometric mean (goal {GOAL:g}) | | | | | **{mean:.2f}** |"
