"""Making LoD tensors to feed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...errors import FeedError, located, user_origin
from ...runtime import LoDTensor
from ...runtime.tensor import Levels

__all__ = ["create_lod_tensor", "create_random_int_lodtensor"]


def create_lod_tensor(data: Any, recursive_seq_lens: Levels, place: Any) -> LoDTensor:
    """A LoDTensor from all of its rows, or from a list of sequences, and their lengths."""
    if isinstance(data, list):
        lengths = [len(sequence) for sequence in data]
        if [lengths] != [list(level) for level in recursive_seq_lens]:
            message = f"the sequences have lengths {[lengths]}, not {recursive_seq_lens}"
            raise FeedError(located(message, user_origin()))
        data = np.array([row for sequence in data for row in sequence])[..., None]
    tensor = LoDTensor()
    tensor.set(data, place)
    tensor.set_recursive_sequence_lengths(recursive_seq_lens)
    return tensor


def create_random_int_lodtensor(
    recursive_seq_lens: Levels, base_shape: Sequence[int], place: Any, low: int, high: int
) -> LoDTensor:
    """A LoDTensor of integers from `low` to `high`, both included."""
    shape = [sum(recursive_seq_lens[-1]), *base_shape]
    return create_lod_tensor(np.random.randint(low, high + 1, shape), recursive_seq_lens, place)
