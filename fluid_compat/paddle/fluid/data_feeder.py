"""`DataFeeder` turns lists of samples into the tensors that `Executor.run` takes."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from fluid_compat.errors import FeedError, located, user_origin
from fluid_compat.graph import Program, Variable, default_main_program
from fluid_compat.paddle.reader.decorator import groups
from fluid_compat.runtime import CUDAPlace, LoDTensor
from fluid_compat.runtime.places import gpus
from fluid_compat.values import Spec, numpy_dtype, var_type

__all__ = ["DataFeeder"]

Feed = dict[str, LoDTensor]


def convert_dtype(dtype: Any) -> str:
    """The NumPy name of a dtype given in any of Paddle's spellings."""
    return numpy_dtype(dtype).name


def check_type(
    input: Any, input_name: str, expected_type: Any, op_name: str, extra_message: str = ""
) -> None:
    """Raise a TypeError unless a layer's argument has one of the expected types."""
    if not isinstance(input, expected_type):
        message = f"{op_name} takes {expected_type} as {input_name}, not {type(input)}."
        raise TypeError(located(f"{message} {extra_message}".strip(), user_origin()))


def check_dtype(
    input_dtype: Any, input_name: str, expected_dtype: Any, op_name: str, extra_message: str = ""
) -> None:
    """Raise a TypeError unless a dtype is among the expected names."""
    if (name := convert_dtype(input_dtype)) not in expected_dtype:
        message = f"{op_name} takes {expected_dtype} for {input_name}, not {name}."
        raise TypeError(located(f"{message} {extra_message}".strip(), user_origin()))


def check_variable_and_dtype(
    input: Any, input_name: str, expected_dtype: Any, op_name: str, extra_message: str = ""
) -> None:
    """Raise a TypeError unless a layer's argument is a Variable of an expected dtype."""
    check_type(input, input_name, Variable, op_name, extra_message)
    check_dtype(input.dtype, input_name, expected_dtype, op_name, extra_message)


def _tensor(spec: Spec, column: Sequence[Any]) -> LoDTensor:
    lengths = []
    for _ in range(spec.lod_level):
        lengths.append([len(sequence) for sequence in column])
        column = [item for sequence in column for item in sequence]
    array = np.array(column, spec.dtype)
    # As in Paddle, only a batch of another rank is reshaped, and only to a shape that is clear.
    if spec.shape and array.ndim != len(spec.shape) and spec.shape.count(-1) < 2:
        array = array.reshape(spec.shape)
    tensor = LoDTensor.holding(array)
    if lengths:
        tensor.set_recursive_sequence_lengths(lengths)
    return tensor


def _why_not(spec: Spec, column: Sequence[Any], error: Exception) -> str:
    if spec.lod_level and not all(hasattr(item, "__len__") for item in column):
        return f"with lod_level={spec.lod_level}, each sample must be a sequence"
    shapes = list(dict.fromkeys(np.array(item, object).shape for item in column))
    if not spec.lod_level and len(shapes) > 1:
        return (
            f"its samples have different shapes, {list(shapes[0])} and {list(shapes[1])}; "
            "pad them, or declare it with lod_level=1"
        )
    if not spec.lod_level and shapes and math.prod(shapes[0]) != math.prod(spec.shape[1:]):
        return f"its samples have the shape {list(shapes[0])}"
    return str(error).splitlines()[0]


def collate(slots: Sequence[tuple[str, Spec]], samples: Iterable[Any]) -> list[LoDTensor]:
    """One tensor for each named slot, from samples that have one field for each."""
    samples, tensors = list(samples), []
    for sample in samples:
        if not hasattr(sample, "__len__") or len(sample) != len(slots):
            found = f"has {len(sample)}" if hasattr(sample, "__len__") else f"is {sample!r:.40}"
            raise FeedError(
                located(
                    f"each sample needs one field for each of {[name for name, _ in slots]}, but "
                    f"one {found}. A batch is a list of tuples, as paddle.batch makes.",
                    user_origin(),
                )
            )
    columns = list(zip(*samples)) or [()] * len(slots)
    for (name, spec), column in zip(slots, columns):
        try:
            tensors.append(_tensor(spec, column))
        except (TypeError, ValueError, OverflowError) as error:
            message = f"{name!r} takes {spec.dtype}{list(spec.shape)}, but the batch does not fit"
            reason = _why_not(spec, column, error)
            raise FeedError(located(f"{message}: {reason}", user_origin())) from None
    return tensors


def variables_in(feed_list: Any, program: Program | None = None) -> list[Variable]:
    """The Variables that a `feed_list` holds or names."""
    block = (program or default_main_program()).global_block()
    given = [feed_list] if isinstance(feed_list, Variable | str) else feed_list
    variables = [block.var(item) if isinstance(item, str) else item for item in given]
    for variable in variables:
        check_type(variable, "an item of feed_list", Variable, "a feeder")
    return variables


class DataFeeder:
    """Converts batches whose samples have one field for each variable of `feed_list`."""

    def __init__(self, feed_list: Any, place: Any, program: Program | None = None) -> None:
        self._slots = [(var.name, var.spec) for var in variables_in(feed_list, program)]
        self.feed_names = [name for name, _ in self._slots]
        self.feed_shapes = [spec.shape for _, spec in self._slots]
        self.feed_dtypes = [var_type(spec.dtype) for _, spec in self._slots]
        self.feed_lod_level = [spec.lod_level for _, spec in self._slots]
        self.place = place

    def feed(self, iterable: Iterable[Any]) -> Feed:
        """The `feed` argument of `Executor.run` for one batch."""
        return dict(zip(self.feed_names, collate(self._slots, iterable)))

    def _device_count(self, num_places: int | None) -> int:
        if num_places is not None:
            return int(num_places)
        on_gpu = isinstance(self.place, CUDAPlace)
        return max(len(gpus()), 1) if on_gpu else int(os.environ.get("CPU_NUM", 1))

    def feed_parallel(self, iterable: Any, num_places: int | None = None) -> Iterator[Feed]:
        """One feed for each device, from one batch for each."""
        count = self._device_count(num_places)
        if len(iterable) != count:
            message = f"feed_parallel got {len(iterable)} batches for {count} devices"
            raise FeedError(located(message, user_origin()))
        return map(self.feed, iterable)

    def decorate_reader(
        self,
        reader: Callable[[], Iterable[Any]],
        multi_devices: bool,
        num_places: int | None = None,
        drop_last: bool = True,
    ) -> Callable[[], Iterator[Any]]:
        """Turn a reader of batches into a reader of feeds, or of lists with one per device."""

        def feeds() -> Iterator[Any]:
            if not multi_devices:
                yield from map(self.feed, reader())
                return
            count = self._device_count(num_places)
            for batches in groups(reader(), count):
                if len(batches) == count or not drop_last:
                    yield list(self.feed_parallel(batches, count))

        return feeds
