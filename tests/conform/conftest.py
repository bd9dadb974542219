import contextlib
import dataclasses
import sys
from pathlib import Path

import pytest

from fluid_compat import bugs, fluid
from fluid_compat.conform.hooks import Hooks
from fluid_compat.conform.recording import Recording
from fluid_compat.conform.replay import Replay
from fluid_compat.conform.result import Result
from fluid_compat.ops.base import registry

SAMPLES = Path(__file__).with_name("samples")
# The plugin would make each a test with processes of its own. test_plugin.py does that once.
collect_ignore = ["samples"]


class Finished(BaseException):
    pass


def finish():
    raise Finished


@pytest.fixture
def samples():
    return SAMPLES


@pytest.fixture
def replayed(monkeypatch, tmp_path):
    """Runs a sample, after some edits, in this process against Paddle's recording of it."""

    def run(name, edits={}, recording=None, **tolerances):
        path = SAMPLES / f"{name}.py"
        source = path.read_text().replace("import paddle.fluid as fluid", "")
        for old, new in edits.items():
            assert old in source
            source = source.replace(old, new)
        result = Result(script=path.name, reference="Paddle 1.8.5")
        result.tolerances |= tolerances
        replay = Replay(Recording(recording or path.with_suffix(".fluidrec")), result, finish)
        with (
            monkeypatch.context() as patches,
            fluid.program_guard(fluid.Program(), fluid.Program()),
            fluid.unique_name.guard(),
            fluid.scope_guard(fluid.Scope()),
            contextlib.chdir(tmp_path),
            contextlib.suppress(Finished),
        ):
            patches.setenv(bugs.VARIABLE, ",".join(bugs.SWITCHABLE))
            patches.setattr(sys, "argv", [path.name])
            Hooks(replay).install(patches.setattr)
            exec(compile(source, str(path), "exec"), {"fluid": fluid})
            replay.ended()
        return result

    return run


@pytest.fixture
def plant(monkeypatch):
    """Swaps an op for `fault(the real function, *inputs, **attributes)`."""

    def swap(op_type, fault):
        real = registry.lookup(op_type)
        faulty = dataclasses.replace(
            real, function=lambda *inputs, **attrs: fault(real.function, *inputs, **attrs)
        )
        monkeypatch.setitem(registry._definitions, op_type, faulty)

    return swap
