"""The decoding loop, and the decoder that follows one hypothesis."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from .... import bugs
from ....graph import Variable
from ....values import VarType
from .. import layers
from ._arguments import invalid
from ._blocks import in_parent_block
from ._gated_units import blend
from .arrays import array_read, array_write, create_array, tensor_array_to_tensor
from .loops import While
from .rnn import RNNCell, swap_batch_and_time
from .utils import flatten, map_structure

__all__ = [
    "BasicDecoder",
    "DecodeHelper",
    "Decoder",
    "GreedyEmbeddingHelper",
    "SampleEmbeddingHelper",
    "TrainingHelper",
    "dynamic_decode",
]


def _undefined(owner: object, method: str) -> NotImplementedError:
    return NotImplementedError(f"{type(owner).__name__} must define {method}()")


class Decoder:
    """What `dynamic_decode` drives."""

    def initialize(self, inits: Any) -> Any:
        """The first inputs, the first states, and which sequences are finished already."""
        raise _undefined(self, "initialize")

    def step(self, time: Variable, inputs: Any, states: Any, **kwargs: Any) -> Any:
        """This step's outputs, the next states, the next inputs, and which have finished."""
        raise _undefined(self, "step")

    def finalize(self, outputs: Any, final_states: Any, sequence_lengths: Any) -> Any:
        """Optional: rework the time-major outputs and the last states, and return both."""
        raise _undefined(self, "finalize")


def _held(finished: Variable, old: Variable, new: Variable) -> Variable:
    """`old` for the sequences that have finished, and `new` for the others."""
    if old.dtype == VarType.BOOL:
        as_numbers = (layers.cast(state, "float32") for state in (old, new))
        return layers.cast(_held(finished, *as_numbers), "bool")
    mask = layers.cast(finished, old.dtype)
    mask.stop_gradient = True
    return blend(mask, old, new)


def dynamic_decode(
    decoder: Decoder,
    inits: Any = None,
    max_step_num: int | None = None,
    output_time_major: bool = False,
    impute_finished: bool = False,
    is_test: bool = False,
    return_length: bool = False,
    **kwargs: Any,
) -> tuple[Any, ...]:
    """Step a decoder until all its sequences finish, or for `max_step_num` steps."""
    runs_over = max_step_num is not None and bugs.met("decode_step_limit")
    if isinstance(max_step_num, int) and max_step_num < 1 and not runs_over:
        raise invalid(f"max_step_num must be at least 1, not {max_step_num}")
    inputs, states, finished = decoder.initialize(inits)
    finished.stop_gradient = True
    time = layers.fill_constant([1], "int64", 0)
    going = layers.logical_not(layers.reduce_all(finished))
    limit = None if max_step_num is None else layers.fill_constant([1], "int64", max_step_num)
    lengths = layers.cast(layers.zeros_like(finished), "int64")
    lengths.stop_gradient = True

    # A gradient needs every step's values, so they go in arrays. Inference overwrites them.
    carried = [inputs, states]
    if not is_test:
        carried = map_structure(lambda var: array_write(var, time), carried)
    elif not bugs.met("decode_keeps_initial_state", quietly=True):
        carried = map_structure(layers.assign, carried)

    def current(nest: Any) -> Any:
        return map_structure(lambda var: var if is_test else array_read(var, time), nest)

    with While(going, is_test).block():
        inputs, states = current(carried)
        outputs, new_states, new_inputs, ended = decoder.step(time, inputs, states, **kwargs)
        ended = layers.logical_or(ended, finished)
        longer = lengths + layers.cast(layers.logical_not(finished), "int64")
        if impute_finished:
            new_states = map_structure(lambda a, b: _held(finished, a, b), states, new_states)
        with in_parent_block():
            history = map_structure(lambda var: create_array(var.dtype), outputs)
        map_structure(lambda var, array: array_write(var, time, array), outputs, history)
        layers.increment(time)
        for value, home in zip(flatten([new_inputs, new_states]), flatten(carried), strict=True):
            if is_test:
                layers.assign(value, home)
            else:
                array_write(value, time, home)
        layers.assign(ended, finished)
        layers.assign(longer, lengths)
        more = layers.logical_not(layers.reduce_all(finished))
        if limit is not None:
            is_within = layers.less_equal if runs_over else layers.less_than
            more = layers.logical_and(more, is_within(time, limit))
        layers.assign(more, going)

    outputs = map_structure(lambda a: tensor_array_to_tensor(a, 0, use_stack=True)[0], history)
    states = current(carried[1])
    try:  # noqa: SIM105
        outputs, states = decoder.finalize(outputs, states, lengths)
    except NotImplementedError:
        pass  # a decoder need not have one
    outputs = outputs if output_time_major else swap_batch_and_time(outputs)
    return (outputs, states, lengths) if return_length else (outputs, states)


class DecodeHelper:
    """How a `BasicDecoder` picks a token, and what it reads next."""

    def initialize(self) -> Any:
        """The first inputs, and which sequences are finished already."""
        raise _undefined(self, "initialize")

    def sample(self, time: Variable, outputs: Any, states: Any) -> Any:
        """A token for each sequence."""
        raise _undefined(self, "sample")

    def next_inputs(self, time: Variable, outputs: Any, states: Any, sample_ids: Any) -> Any:
        """Which sequences have finished, the next inputs and the next states."""
        raise _undefined(self, "next_inputs")


class _BestToken(DecodeHelper):
    def sample(self, time: Variable, outputs: Any, states: Any) -> Variable:
        return layers.argmax(outputs, axis=-1)


class TrainingHelper(_BestToken):
    """Reads the given inputs step by step, whatever the decoder predicts."""

    def __init__(self, inputs: Any, sequence_length: Variable, time_major: bool = False) -> None:
        self.inputs, self.sequence_length, self.time_major = inputs, sequence_length, time_major
        # The last step also asks for a next input, so there is a spare one.
        self._steps = map_structure(
            lambda x: layers.pad(x, [0, 1] + [0, 0] * (len(x.shape) - 1)),
            inputs if time_major else swap_batch_and_time(inputs),
        )

    def initialize(self) -> tuple[Any, Variable]:
        zero = layers.fill_constant([1], self.sequence_length.dtype, 0)
        return map_structure(lambda x: x[0], self._steps), layers.equal(self.sequence_length, zero)

    def next_inputs(self, time: Variable, outputs: Any, states: Any, sample_ids: Any) -> Any:
        following = time + 1
        following.stop_gradient = True
        finished = layers.less_equal(layers.cast(self.sequence_length, time.dtype), following)
        # A slice would compile again for each step; a gather takes the step as data.
        inputs = map_structure(
            lambda x: layers.squeeze(layers.gather(x, following), [0]), self._steps
        )
        return finished, inputs, states


class GreedyEmbeddingHelper(_BestToken):
    """Feeds the likeliest token back in, until it is `end_token`."""

    def __init__(
        self, embedding_fn: Callable[[Variable], Any], start_tokens: Variable, end_token: int
    ) -> None:
        self.embedding_fn, self.start_tokens = embedding_fn, start_tokens
        self.end_token = layers.fill_constant([1], "int64", end_token)

    def initialize(self) -> tuple[Any, Variable]:
        finished = layers.fill_constant_batch_size_like(self.start_tokens, [-1], "bool", 0)
        return self.embedding_fn(self.start_tokens), finished

    def next_inputs(self, time: Variable, outputs: Any, states: Any, sample_ids: Any) -> Any:
        return layers.equal(sample_ids, self.end_token), self.embedding_fn(sample_ids), states


class SampleEmbeddingHelper(GreedyEmbeddingHelper):
    """Feeds back a token drawn from the softmax of the outputs."""

    def __init__(
        self,
        embedding_fn: Callable[[Variable], Any],
        start_tokens: Variable,
        end_token: int,
        softmax_temperature: float | None = None,
        seed: int | None = None,
    ) -> None:
        super().__init__(embedding_fn, start_tokens, end_token)
        self.seed, self.softmax_temperature = seed, None
        if softmax_temperature is not None:
            self.softmax_temperature = layers.fill_constant([1], "float32", softmax_temperature)

    def sample(self, time: Variable, outputs: Any, states: Any) -> Variable:
        if self.softmax_temperature is not None:
            outputs = outputs / self.softmax_temperature
        chances = layers.softmax(outputs)
        chances.stop_gradient = True
        return layers.sampling_id(chances, seed=self.seed or 0, dtype=self.start_tokens.dtype)


class BasicDecoder(Decoder):
    """A cell, with a helper that chooses its inputs."""

    class OutputWrapper(NamedTuple):
        cell_outputs: Any
        sample_ids: Any

    def __init__(
        self, cell: RNNCell, helper: DecodeHelper, output_fn: Callable[[Any], Any] | None = None
    ) -> None:
        self.cell, self.helper, self.output_fn = cell, helper, output_fn

    def initialize(self, initial_cell_states: Any) -> tuple[Any, Any, Variable]:
        inputs, finished = self.helper.initialize()
        return inputs, initial_cell_states, finished

    def step(self, time: Variable, inputs: Any, states: Any, **kwargs: Any) -> Any:
        outputs, states = self.cell(inputs, states, **kwargs)
        if self.output_fn is not None:
            outputs = self.output_fn(outputs)
        ids = self.helper.sample(time=time, outputs=outputs, states=states)
        ids.stop_gradient = True
        finished, inputs, states = self.helper.next_inputs(
            time=time, outputs=outputs, states=states, sample_ids=ids
        )
        return self.OutputWrapper(outputs, ids), states, inputs, finished
