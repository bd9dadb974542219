"""Run a script on real Paddle and here, and name the first op that differs."""

from __future__ import annotations

import argparse
import json
import math
import os
import sys
from pathlib import Path

from ...conform.result import TOLERANCES
from ...sandbox import add_option


def _tolerance(text: str) -> tuple[str, float]:
    dtype, _, number = text.rpartition("=")
    try:
        if (dtype or "float32") in TOLERANCES and 0 <= float(number) < math.inf:
            return dtype or "float32", float(number)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not like 1e-3 or float64=1e-9")


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0")
    return int(text)


def _output(text: str) -> Path:
    """Checked now, since the comparison may take minutes."""
    path = Path(text)
    if path.is_dir() or not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise argparse.ArgumentTypeError(f"cannot write a file at {text!r}")
    if path.suffix == ".py":
        raise argparse.ArgumentTypeError(f"{text!r} looks like the script; name the output first")
    return path


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    from ...conform.session import MAX_MEBIBYTES, STEPS

    parser.epilog = (
        "The exit status is 0 if it conforms, 1 if it differs, and 2 if it could not be compared."
    )
    add, source = parser.add_argument, parser.add_mutually_exclusive_group()
    source.add_argument("--reference", metavar="PYTHON", help="the Python that has Paddle 1.8.5")
    source.add_argument("--against", type=Path, metavar="FILE", help="use a recording, not Paddle")
    add("--record", type=_output, metavar="FILE", help="keep Paddle's side, as FILE.fluidrec")
    add("--report", type=_output, metavar="FILE.html", help="write a page about the result")
    add("--json", action="store_true", help="print one JSON object")
    add(
        "--steps",
        type=_count,
        metavar="N",
        help=f"stop when a program has run N times ({STEPS}; 0: never)",
    )
    add(
        "--max-size",
        type=_count,
        metavar="MIB",
        default=MAX_MEBIBYTES,
        help="stop when this much is recorded (%(default)s)",
    )
    add(
        "--tolerance",
        type=_tolerance,
        action="append",
        default=[],
        metavar="[DTYPE=]X",
        help=f"relative; float32's is {TOLERANCES['float32']:g}",
    )
    add("--device", choices=("cpu", "gpu"), help="run here on this, whatever the script names")
    add("--timeout", type=_count, metavar="SECONDS", help="for each of the two runs")
    add("--keep", type=Path, metavar="FOLDER", help="keep what each run printed and wrote")
    add_option(parser)
    add("-m", dest="module", action="store_true", help="SCRIPT is a module's name")
    add("script", nargs=argparse.REMAINDER, metavar="SCRIPT", help="and its arguments")


def main(arguments: argparse.Namespace) -> int:
    """Compare, and tell the result."""
    from ...conform import report, session, text
    from ...errors import FluidError

    if arguments.against and (arguments.record or arguments.steps is not None):
        raise FluidError("--record and --steps are for a run on Paddle, and --against makes none")
    recording = arguments.against or arguments.record
    if recording and arguments.report and recording.resolve() == arguments.report.resolve():
        raise FluidError(f"the report would be written over the recording '{recording}'")
    script, *rest = arguments.script[arguments.script[:1] == ["--"] :] or [None]
    shared = ("module", "reference", "record", "against", "device", "keep", "unprotected")
    options = session.Options(
        script,
        rest,
        steps=session.STEPS if arguments.steps is None else arguments.steps,
        max_mebibytes=arguments.max_size,
        tolerances=dict(arguments.tolerance),
        timeout=arguments.timeout or None,
        **{name: getattr(arguments, name) for name in shared},
    )
    result = session.conform(options, lambda line: print(f"{line} ...", file=sys.stderr))
    print(json.dumps(result.as_json(), indent=2) if arguments.json else text.describe(result))
    if arguments.report:
        try:
            arguments.report.write_text(report.page(result), "utf-8", "backslashreplace")
        except OSError as error:
            raise FluidError(f"cannot write the report: {error}") from None
    return result.status
