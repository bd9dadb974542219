import threading

import jax
import pytest

from fluid_compat import errors, fluid
from fluid_compat.runtime import background, compiling


@pytest.fixture(autouse=True)
def fresh_programs(monkeypatch):
    monkeypatch.setattr(errors, "_warned", set())
    monkeypatch.delenv("FLUID_COMPAT_TIER", raising=False)
    compiling.forget()
    with (
        fluid.program_guard(fluid.Program(), fluid.Program()),
        fluid.unique_name.guard(),
        fluid.scope_guard(fluid.Scope()),
    ):
        yield


@pytest.fixture
def exe():
    return fluid.Executor(fluid.CPUPlace())


@pytest.fixture
def compiles(monkeypatch):
    """A list that grows by one with each XLA compilation, in the tier that compiles each shape."""
    monkeypatch.setenv("FLUID_COMPAT_TIER", "whole")
    monkeypatch.setattr(background, "start", lambda job, work: job.set_result(work()))
    seen = []

    def listener(event, *_, **__):
        is_ours = threading.current_thread() is threading.main_thread()  # not an earlier test's
        if is_ours and event == "/jax/core/compile/backend_compile_duration":
            seen.append(event)

    jax.monitoring.register_event_duration_secs_listener(listener)
    yield seen
    jax.monitoring.unregister_event_duration_listener(listener)
