"""The 2.x spellings of saving and loading: a path prefix stands for a pair of files."""

from pathlib import Path
from typing import Any

from fluid_compat.errors import UnsupportedError
from fluid_compat.formats import layouts
from fluid_compat.graph import Variable
from fluid_compat.paddle.fluid.io import (
    inference_models,
    load,
    load_program_state,
    save,
    set_program_state,
)
from fluid_compat.paddle.fluid.io.selection import program_of
from fluid_compat.paddle.fluid.io.state import path_of

__all__ = [
    "load",
    "load_inference_model",
    "load_program_state",
    "save",
    "save_inference_model",
    "set_program_state",
]


def save_inference_model(
    path_prefix: Any,
    feed_vars: Any,
    fetch_vars: Any,
    executor: Any,
    *,
    program: Any = None,
    clip_extra: bool = True,
    legacy_format: bool = False,
) -> None:
    """Write `path_prefix` + `.pdmodel` and `.pdiparams`."""
    prefix = path_of(path_prefix, "path_prefix")
    feeds = [var.name for var in ([feed_vars] if isinstance(feed_vars, Variable) else feed_vars)]
    pruned, _ = inference_models.for_deployment(program_of(program), feeds, fetch_vars)
    model, params = prefix.name + ".pdmodel", prefix.name + ".pdiparams"
    inference_models.save_model(prefix.parent, pruned, model, params)


def _within(folder: Path, name: Any, suffix: str) -> Path:
    return folder / f"{name}{suffix}" if (folder / f"{name}{suffix}").exists() else folder / name


def load_inference_model(
    path_prefix: Any, executor: Any, *, model_filename: Any = None, params_filename: Any = None
) -> list[Any]:
    """Load an export's weights, and return `[program, fed names, output Variables]`."""
    if path_prefix is None and isinstance(model_filename, bytes):
        return inference_models.load_model(model_filename, params_filename)
    path = path_of(path_prefix, "path_prefix")
    if model_filename or params_filename or (path / "__model__").exists():
        model = _within(path, model_filename or "__model__", ".pdmodel")
        params = _within(path, params_filename, ".pdiparams") if params_filename else None
        return inference_models.load_model(model, params, folder=path)
    prefix = layouts.prefix_of(path)
    model = Path(f"{prefix}.pdmodel")
    if not model.exists() and Path(f"{prefix}.json").exists():
        raise UnsupportedError(f"'{prefix}.json' is a Paddle 3 program; export a .pdmodel instead.")
    return inference_models.load_model(model, Path(f"{prefix}.pdiparams"))
