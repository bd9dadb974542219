import jax
import pytest

from fluid_compat import fluid, paddle


@pytest.fixture(autouse=True)
def fresh_programs():
    paddle.disable_static()
    with (
        fluid.program_guard(fluid.Program(), fluid.Program()),
        fluid.unique_name.guard(),
        fluid.scope_guard(fluid.Scope()),
    ):
        yield
    paddle.disable_static()


@pytest.fixture
def static_mode(fresh_programs):
    paddle.enable_static()


@pytest.fixture
def compilations():
    """A list that grows by one with each XLA compilation."""
    seen = []

    def note(event, duration, **_):
        if event.endswith("backend_compile_duration"):
            seen.append(duration)

    jax.monitoring.register_event_duration_secs_listener(note)
    yield seen
    jax.monitoring.unregister_event_duration_listener(note)
