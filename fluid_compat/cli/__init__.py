"""The `fluid-compat` command. Each module in `commands` is one subcommand."""

from __future__ import annotations

import argparse
import importlib
import pkgutil
import sys
from collections.abc import Sequence

import fluid_compat

from ..errors import FluidError
from ..settings import full_tracebacks
from . import commands


def main(argv: Sequence[str] | None = None) -> int:
    argv = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(prog="fluid-compat", description=fluid_compat.__doc__)
    parser.add_argument("--version", action="version", version=fluid_compat.__version__)
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    names = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    # Load only the command that is asked for: `run` must not import JAX before the script does.
    for name in argv[:1] if argv and argv[0] in names else names:
        module = importlib.import_module(f"{commands.__name__}.{name}")
        summary = (module.__doc__ or "").splitlines()[0]
        subparser = subparsers.add_parser(name, help=summary, description=summary)
        module.configure(subparser)
        subparser.set_defaults(main=module.main)
        if argv[:1] == [name] and hasattr(module, "spelled_out"):
            argv[1:] = module.spelled_out(argv[1:])
    arguments = parser.parse_args(argv)
    try:
        return arguments.main(arguments)
    except FluidError as error:
        if full_tracebacks():
            raise
        print(f"fluid-compat {arguments.command}: {error}", file=sys.stderr)
        return 2
