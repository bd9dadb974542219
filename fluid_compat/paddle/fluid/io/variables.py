"""`save_vars`, `load_vars` and their kin: a tensor file for each variable, or one for all."""

from collections.abc import Callable, Iterable
from io import BytesIO
from typing import Any

import numpy as np

from fluid_compat.errors import warn_once
from fluid_compat.formats import declared
from fluid_compat.graph import Variable
from fluid_compat.paddle.fluid import io
from fluid_compat.paddle.fluid.io import state
from fluid_compat.paddle.fluid.io.selection import declarations, distinct, program_of

Predicate = Callable[[Variable], Any]


def is_replaced(*names: str) -> bool:
    """Whether the script has put a function of its own in `fluid.io` under any of these names."""
    return any(getattr(io, name) is not globals()[name] for name in names)


def _chosen(
    program: Any, given: Iterable[Variable] | None, predicate: Predicate | None, verb: str
) -> list[Variable]:
    chosen = distinct(
        filter(predicate, program_of(program).list_vars()) if given is None else given
    )
    if not chosen:
        warn_once(
            f"No variable was chosen, so nothing was {verb}. Check the program and the predicate. "
            "A program loaded from a 1.x file has persistable variables, but no Parameters."
        )
    return chosen


def save_vars(
    executor: Any,
    dirname: Any,
    main_program: Any = None,
    vars: Iterable[Variable] | None = None,
    predicate: Predicate | None = None,
    filename: Any = None,
) -> bytes | None:
    """Save `vars`, or those that `predicate` picks. With no path at all, return their bytes."""
    chosen = _chosen(main_program, vars, predicate, "saved")
    if not chosen:
        return None
    if dirname is None and filename is None:
        state.writer(chosen)(memory := BytesIO())
        return memory.getvalue()
    folder = state.path_of(dirname or "", "dirname")
    if filename is None:
        state.save(folder, state.writers(chosen, None))
    else:
        path = folder / state.path_of(filename, "filename")
        state.save(path.parent, state.writers(chosen, path.name))
    return None


def save_params(
    executor: Any, dirname: Any, main_program: Any = None, filename: Any = None
) -> bytes | None:
    """Save the Parameters, without the optimizer's state."""
    return io.save_vars(
        executor, dirname, main_program=main_program, predicate=io.is_parameter, filename=filename
    )


def save_persistables(
    executor: Any, dirname: Any, main_program: Any = None, filename: Any = None
) -> bytes | None:
    """Save all that training needs to resume."""
    return io.save_vars(
        executor, dirname, main_program=main_program, predicate=io.is_persistable, filename=filename
    )


def load_vars(
    executor: Any,
    dirname: Any,
    main_program: Any = None,
    vars: Iterable[Variable] | None = None,
    predicate: Predicate | None = None,
    filename: Any = None,
) -> None:
    """Load `vars`, or those that `predicate` picks. With no `dirname`, `filename` may be bytes."""
    wanted = declarations(_chosen(main_program, vars, predicate, "loaded"))
    if not wanted:
        return
    if dirname is None and isinstance(filename, bytes):
        weights = declared.in_combined_file(filename, wanted)
    elif filename is None:
        weights = declared.in_separate_files(state.path_of(dirname, "dirname"), wanted)
    else:
        path = state.path_of(dirname or "", "dirname") / state.path_of(filename, "filename")
        weights = declared.in_combined_file(path, wanted)
    state.put(weights)


def load_params(
    executor: Any, dirname: Any, main_program: Any = None, filename: Any = None
) -> None:
    """Load the Parameters, leaving the optimizer's state and the learning rate alone."""
    io.load_vars(
        executor, dirname, main_program=main_program, predicate=io.is_parameter, filename=filename
    )


def load_persistables(
    executor: Any, dirname: Any, main_program: Any = None, filename: Any = None
) -> None:
    """Load all that `save_persistables` saved, the learning rate included."""
    io.load_vars(
        executor, dirname, main_program=main_program, predicate=io.is_persistable, filename=filename
    )


def get_parameter_value(para: Variable, executor: Any) -> np.ndarray:
    """A copy of the Parameter's value in the current Scope."""
    found = state.current_scope().find_var(para.name)
    if found is None:
        raise ValueError(f"{para.name!r} has no value yet; first run the start-up program.")
    return np.array(found.get_tensor())


def get_parameter_value_by_name(name: str, executor: Any, program: Any = None) -> np.ndarray:
    """A copy of the value of the Parameter with this name."""
    return get_parameter_value(program_of(program).global_block().var(name), executor)
