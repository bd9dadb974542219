"""The process in which the script runs here, against a recording."""

from __future__ import annotations

import json
import os
import sys
import traceback
from collections.abc import Callable
from types import TracebackType
from typing import Any, NoReturn

from .. import bugs
from ..errors import PACKAGE
from .recorder import launch
from .recording import Recording
from .result import Bug, Result


def serve(job: dict[str, Any], run_script: Callable[[str, list[str], bool], int]) -> None:
    """Run the script, write the result to the job's file, and end the process."""
    recording, process = Recording(job["recording"]), os.getpid()
    result, output = Result(tolerances=job["tolerances"]), open(job["result"], "w")  # noqa: SIM115
    launch.seed()
    home = os.getcwd() + os.sep
    replays: list[Any] = []

    def finish() -> NoReturn:
        if os.getpid() == process:
            result.bugs = [Bug.met_at(*each) for each in bugs.encountered.items()]
            text = json.dumps(result.as_json())
            with output:
                output.write(
                    text.replace(json.dumps(home)[1:-1], "") if home != os.sep * 2 else text
                )
        launch.leave()

    def replay() -> Any:
        if not replays:
            replays.append(None)  # importing it imports paddle.fluid, which calls this
            from .hooks import Hooks, Replay

            replays[0] = Replay(recording, result, finish)
            Hooks(replays[0], job["device"]).install()
        return replays[0]

    def crashed(kind: type, error: BaseException, frames: TracebackType | None) -> None:
        sys.__excepthook__(kind, error, frames)
        stack = traceback.extract_tb(frames)
        shown = [frame for frame in stack if not frame.filename.startswith(PACKAGE)][-4:]
        text = "".join(
            traceback.format_list(shown) + traceback.format_exception_only(error)
        ).rstrip()
        missing = error.name or "" if isinstance(error, ModuleNotFoundError) else None
        if missing and missing.partition(".")[0] not in ("paddle", "fluid_compat"):
            replay().give_up(f"the script needs a module that {sys.executable} lacks:\n{text}")
        replay().fail(f"the script fails here, and not on Paddle:\n{text}")

    launch.after_import("fluid_compat.paddle", replay)
    sys.excepthook = crashed
    try:
        status = run_script(job["script"], job["arguments"], job["module"])
        failure = f"it exited with {status}" if status else None
    except SystemExit as stop:
        failure = launch.exit_failure(stop)
    if failure:
        replay().fail(f"the script fails here, and not on Paddle: {failure}")
    launch.wait_for_threads()
    replay().ended()
