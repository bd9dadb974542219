import os

import jax
import pytest

from fluid_compat import devices
from fluid_compat.runtime import cuda, segment, segments

# With JAX_PLATFORMS=cpu, JAX loads the plug-in and does not look for a driver.
if not cuda.is_installed() or os.environ.get("JAX_PLATFORMS") != "cpu":
    collect_ignore_glob = ["*.py"]


@pytest.fixture
def compiled(monkeypatch):
    """The H100's code for each segment that an Executor compiles. The steps run on the CPU."""
    from . import h100

    found = []

    def lower_for_both(span, env, key, updates):
        on_cpu = segment.lower(span, env, key, updates)
        with h100.as_target():
            inputs = {value: h100.placed(env[value]) for value in span.inputs}
            wiring, lowered = segment.lower(span, inputs, h100.placed(key), updates)
        if jax.tree.leaves(lowered.args_info):  # with no input, nothing names the device
            found.append(h100.Code(lowered, sum(env[v].size > 1 for v in wiring.donated)))
        return on_cpu

    monkeypatch.setenv("FLUID_COMPAT_TIER", "whole")
    monkeypatch.setattr(devices, "tuning_target", lambda: h100.DEVICE)
    monkeypatch.setattr(segments, "lower", lower_for_both)
    return found
