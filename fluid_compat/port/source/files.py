"""The four files of a ported model."""

from __future__ import annotations

import collections
import importlib.resources
import string
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from ...errors import FluidError
from ..examples import TOLERANCE, Example
from ..model import Model, Plan, refusal
from . import idioms, naming  # noqa: F401  (idioms registers its rules)
from .bodies import without_idle_writes
from .calls import translate
from .code import Block, Statement, weights_of
from .folding import Folder
from .printing import class_text
from .probe import Probe
from .shrinking import Helpers
from .translation import Context, Translator

NAMES = ("model.py", "weights.safetensors", "test_model.py", "expected.npz")
_TRIM = "            # Rows past the last sequence are padding.\n"
_TRIM += "            found = [array[: len(like)] for array, like in zip(found, wanted)]\n"


def _ruff(text: str, *arguments: str) -> str:
    from ruff.__main__ import find_ruff_bin

    command = [find_ruff_bin(), *arguments, "--isolated", "--no-cache", "--quiet", "-"]
    done = subprocess.run(command, input=text, capture_output=True, encoding="utf-8")
    if done.returncode:
        raise FluidError(f"ruff does not accept the generated code:\n{done.stderr[:2000]}")
    return done.stdout


def _filled(template: str, **values: Any) -> str:
    text = importlib.resources.files(__package__).joinpath(f"{template}.txt").read_text("utf-8")
    text = string.Template(text).substitute(values)
    tidied = _ruff(text, "check", "--extend-select", "I,C4,UP018", "--fix-only")
    return _ruff(tidied, "format")


def _translated(model: Model, inputs: Sequence[Any]) -> tuple[Translator, list[Statement], Helpers]:
    """Translate, and start again whenever the result shows that an assumption was wrong."""
    plan = Plan(without_idle_writes(model.for_test()))
    for name in plan.written.keys() & plan.weights.keys():
        writer = next(i for i in plan.routine.instructions if plan.written[name] in i.outputs)
        raise refusal(writer, f"changes {name!r} even in inference; to_jax and to_flax take it")
    probe, shared = Probe(model, plan, inputs), set[str]()
    ragged = any(seen.layout for seen in probe.seen.values())
    while True:
        context = Context(model, ragged, shared)
        translate(translator := Translator(context, plan, probe))
        statements = translator.finish()
        used = {name for each in _with_cells(statements, context) for name in each.members}
        held = (weight for name in used for weight in context.members[name].weights.values())
        owners = collections.Counter(name for name, _ in held)
        if tied := {name for name, count in owners.items() if count > 1}:
            shared |= tied
            continue
        helpers = Helpers(context.extractor, _with_cells(statements, context))
        if ragged or "Ragged" not in helpers.names.values():
            return translator, statements, helpers
        ragged = True  # an op makes sequences of its own, so the code for them must stay


def _with_cells(statements: list[Statement], context: Context) -> list[Statement]:
    return statements + [each for cell in context.cells for each in cell.statements]


def _described(model: Model, name: str) -> str:
    var = model.var(name)
    first = "rows" if var.lod_level else "batch"
    sizes = [str(n) if n >= 0 else "any" if axis else first for axis, n in enumerate(var.shape)]
    array = f"{np.dtype(var.spec.dtype).name.replace('64', '32')}[{', '.join(sizes)}]"
    return f"({array}{', lengths' * var.lod_level})" if var.lod_level else array


def _counted(example: Example, padded: Sequence[bool]) -> Example:
    """An output with spare rows comes with a length, even if it has no LoD."""
    outputs = [
        (out, np.array([len(out)])) if spare and not isinstance(out, tuple) else out
        for out, spare in zip(example.outputs, padded)
    ]
    return Example(example.inputs, outputs)


class Source:
    """A model's code and weights. The first example shows what its values are like."""

    def __init__(self, model: Model, examples: Sequence[Example]) -> None:
        translator, statements, helpers = _translated(model, examples[0].inputs)
        padded = [translator.seen[value].padded for value in translator.plan.fetches]
        self._padded, self._examples = any(padded), [_counted(e, padded) for e in examples]
        context = translator.context
        folder = Folder(statements, context.members, context.cells)
        members = folder.members_of(folder.statements)
        naming.name_members(members, [members])
        self._weights = dict(weights_of(members, [member.name for member in members]))

        modules = helpers.standard_modules()
        taken, inputs = {*helpers.names.values(), *modules, "block"}, list[str]()
        for name in model.feeds:
            inputs.append(naming.identifier(name, {*taken, *inputs}))
        lines = [f"    {new}: {_described(model, old)}" for new, old in zip(inputs, model.feeds)]
        root = Block("Model", [], members, translator.inputs, folder.statements)
        classes = [class_text(block, taken) for block in folder.blocks]
        classes.append(class_text(root, taken, inputs, "\n".join(["Its inputs:", "", *lines])))
        random = any(each.constructor == "nnx.Dropout" for each in context.members.values())
        self.text = _filled(
            "model.py",
            imports="\n".join(f"import {module}" for module in modules),
            definitions="\n\n".join([*helpers.texts(), *classes]),
            reseed="    nnx.reseed(model, default=0)\n" * random,
        )

    def _test(self) -> str:
        inputs, outputs = self._examples[0]
        flat, tree = jax.tree.flatten(inputs)
        places = jax.tree.unflatten(tree, [f"given[{at}]" for at in range(len(flat))])
        arguments = [f"({', '.join(each)})" if isinstance(each, tuple) else each for each in places]
        return _filled(
            "test_model.py",
            tolerance=TOLERANCE,
            arguments=", ".join(arguments) if len(flat) > len(inputs) else "*given",
            examples=len(self._examples),
            inputs=len(flat),
            outputs=len(jax.tree.leaves(outputs)),
            trim=_TRIM * self._padded,
        )

    def write(self, folder: Path) -> None:
        """Into an empty folder."""
        from safetensors.numpy import save_file

        model, weights, test, expected = (folder / name for name in NAMES)
        model.write_text(self.text, "utf-8")
        test.write_text(self._test(), "utf-8")
        arrays = {
            path: np.ascontiguousarray(array, np.float32 if array.dtype == np.float64 else None)
            for path, (_, array) in self._weights.items()
        }
        save_file(
            arrays, weights, {path: name for path, (name, _) in self._weights.items()} or None
        )
        stored: dict[str, Any] = {
            f"{number}/{side}{at}": array
            for number, example in enumerate(self._examples)
            for side, values in zip(("input", "output"), example)
            for at, array in enumerate(jax.tree.leaves(values))
        }
        np.savez_compressed(expected, **stored)
