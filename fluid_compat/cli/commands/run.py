"""Run a Fluid script or module, as `python` would."""

from __future__ import annotations

import argparse
import itertools
import os

from ... import bugs
from ..script import run_script


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-m", dest="module", action="store_true", help="TARGET is a module's name")
    parser.add_argument("--explain", action="store_true", help="tell what is compiled, and why")
    parser.add_argument(
        "--strict", action="store_true", help="restore nothing that newer Python or NumPy removed"
    )
    parser.add_argument(
        "--cpu-as-gpu",
        action="store_true",
        help="tell the script that it has a GPU, and use the CPU",
    )
    parser.add_argument(
        "--paddle-bugs",
        metavar="NAMES",
        help="repeat these bugs of Paddle's: a,b or, with no value, all",
    )
    parser.add_argument("target", nargs=argparse.PARSER, metavar="TARGET", help="and its arguments")


def spelled_out(words: list[str]) -> list[str]:
    """Give a bare `--paddle-bugs` its value, or argparse would take the script for it."""
    for at, (word, following) in enumerate(itertools.pairwise(words)):
        if not word.startswith("-"):
            break
        if word == "--paddle-bugs" and {*bugs.BUGS, bugs.ALL}.isdisjoint(following.split(",")):
            return [*words[:at], f"{word}={bugs.ALL}", *words[at + 1 :]]
    return words


def main(arguments: argparse.Namespace) -> int:
    if arguments.explain:
        os.environ["FLUID_COMPAT_EXPLAIN"] = "1"
    if arguments.cpu_as_gpu:
        os.environ.update(FLUID_COMPAT_CPU_AS_GPU="1", JAX_PLATFORMS="cpu")
    if arguments.paddle_bugs is not None:
        os.environ[bugs.VARIABLE] = arguments.paddle_bugs
    bugs.parse(os.environ.get(bugs.VARIABLE, ""))  # so that a misspelt name stops the run at once
    target, *rest = arguments.target
    return run_script(target, rest, arguments.module, arguments.strict)
