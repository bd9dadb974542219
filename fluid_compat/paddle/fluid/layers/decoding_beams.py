"""Beam search over dense `[batch, beam, ...]` tensors, for `dynamic_decode`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ....graph import Variable
from .. import layers
from ._gated_units import blend
from .decoding import Decoder
from .rnn import RNNCell
from .utils import flatten, map_structure

__all__ = ["BeamSearchDecoder"]
IMPOSSIBLE = -1e9  # a log probability that stays finite when a mask multiplies it by zero


def _repeated(x: Variable, times: int) -> Variable:
    """`[batch, ...]` as `[batch, times, ...]`."""
    return layers.expand(layers.unsqueeze(x, [1]), [1, times] + [1] * (len(x.shape) - 1))


def _merged(x: Variable) -> Variable:
    """`[batch, beam, ...]` as `[batch * beam, ...]`, even if the other sizes are unknown."""
    rest = list(x.shape[2:])
    if -1 not in rest:
        return layers.reshape(x, [-1, *rest])
    rank = len(rest)
    trailing = layers.transpose(x, [*range(2, rank + 2), 0, 1])
    return layers.transpose(layers.reshape(trailing, [0] * rank + [-1]), [rank, *range(rank)])


class BeamSearchDecoder(Decoder):
    """Keeps each source's `beam_size` likeliest prefixes. The cell sees them as one batch.

    The private methods have Paddle's names, because users' subclasses call and replace them.
    """

    class OutputWrapper(NamedTuple):
        scores: Any
        predicted_ids: Any
        parent_ids: Any

    class StateWrapper(NamedTuple):
        cell_states: Any
        log_probs: Any
        finished: Any
        lengths: Any

    def __init__(
        self,
        cell: RNNCell,
        start_token: int,
        end_token: int,
        beam_size: int,
        embedding_fn: Callable[[Variable], Any] | None = None,
        output_fn: Callable[[Any], Variable] | None = None,
    ) -> None:
        self.cell, self.embedding_fn, self.output_fn = cell, embedding_fn, output_fn
        self.start_token, self.end_token, self.beam_size = start_token, end_token, beam_size

    @staticmethod
    def tile_beam_merge_with_batch(x: Variable, beam_size: int) -> Variable:
        """Repeat each row `beam_size` times, for what the cell reads besides its states."""
        return _merged(_repeated(x, beam_size))

    def _expand_to_beam_size(self, x: Variable) -> Variable:
        return _repeated(x, self.beam_size)

    def _merge_batch_beams(self, x: Variable) -> Variable:
        return _merged(x)

    def _split_batch_beams(self, x: Variable) -> Variable:
        return layers.reshape(x, [-1, self.beam_size, *x.shape[1:]])

    def _mask_probs(self, probs: Variable, finished: Variable) -> Variable:
        """A finished prefix can only go on with the end token, which costs nothing."""
        only_end = np.full(probs.shape[-1], IMPOSSIBLE, "float32")
        only_end[self.end_token] = 0
        ending = layers.cast(layers.assign(only_end), probs.dtype)
        ending = layers.elementwise_add(layers.zeros_like(probs), ending)
        return blend(layers.cast(finished, probs.dtype), ending, probs)

    def _gather(self, x: Variable, indices: Variable, batch_size: Variable) -> Variable:
        """`x[b, indices[b, k]]`."""
        sources = layers.cumsum(layers.ones_like(indices), axis=0, exclusive=True)
        positions = layers.stack([sources, indices], axis=2)
        positions.stop_gradient = True
        return layers.gather_nd(x, positions)

    def _embedded(self, ids: Variable) -> Any:
        return self.embedding_fn(ids) if self.embedding_fn else ids

    def initialize(self, initial_cell_states: Any) -> tuple[Any, Any, Variable]:
        like = flatten(initial_cell_states)[0]

        def filled(dtype: str, value: float) -> Variable:
            return layers.fill_constant_batch_size_like(like, [-1, self.beam_size], dtype, value)

        self.kinf, self.batch_size = -IMPOSSIBLE, layers.shape(like)[0]
        self.start_token_tensor = layers.fill_constant([1], "int64", self.start_token)
        self.end_token_tensor = layers.fill_constant([1], "int64", self.end_token)
        # All prefixes start alike, so only the first may be continued.
        first_only = np.array([0] + [IMPOSSIBLE] * (self.beam_size - 1), "float32")
        log_probs = layers.elementwise_add(filled("float32", 0), layers.assign(first_only))
        cell_states = map_structure(self._expand_to_beam_size, initial_cell_states)
        finished = filled("bool", False)
        states = self.StateWrapper(cell_states, log_probs, finished, filled("int64", 0))
        return self._embedded(filled("int64", self.start_token)), states, finished

    def _beam_search_step(
        self, time: Variable, logits: Variable, next_cell_states: Any, beam_state: Any
    ) -> tuple[OutputWrapper, StateWrapper]:
        self.vocab_size = logits.shape[-1]
        self.vocab_size_tensor = layers.fill_constant([1], "int64", self.vocab_size)
        step = self._mask_probs(layers.log(layers.softmax(logits)), beam_state.finished)
        totals = layers.elementwise_add(step, beam_state.log_probs, axis=0)
        totals = layers.reshape(totals, [-1, self.beam_size * self.vocab_size])
        scores, best = layers.topk(totals, self.beam_size)
        parents = layers.elementwise_floordiv(best, self.vocab_size_tensor)
        tokens = layers.elementwise_mod(best, self.vocab_size_tensor)
        cell_states, finished, lengths = map_structure(
            lambda x: self._gather(x, parents, self.batch_size),
            [next_cell_states, beam_state.finished, beam_state.lengths],
        )
        states = self.StateWrapper(
            cell_states,
            self._gather(totals, best, self.batch_size),
            layers.logical_or(finished, layers.equal(tokens, self.end_token_tensor)),
            lengths + layers.cast(layers.logical_not(finished), lengths.dtype),
        )
        return self.OutputWrapper(scores, tokens, parents), states

    def step(self, time: Variable, inputs: Any, states: Any, **kwargs: Any) -> Any:
        merged = map_structure(self._merge_batch_beams, [inputs, states.cell_states])
        logits, cell_states = map_structure(self._split_batch_beams, self.cell(*merged, **kwargs))
        if self.output_fn is not None:
            logits = self.output_fn(logits)
        outputs, states = self._beam_search_step(
            time=time, logits=logits, next_cell_states=cell_states, beam_state=states
        )
        outputs.predicted_ids.stop_gradient = True
        return outputs, states, self._embedded(outputs.predicted_ids), states.finished

    def finalize(self, outputs: Any, final_states: Any, sequence_lengths: Any) -> Any:
        """Whole sentences as `[time, batch, beam]` ids, traced back through their parents."""
        return layers.gather_tree(outputs.predicted_ids, outputs.parent_ids), final_states
