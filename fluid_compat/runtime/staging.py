"""Copying a reader's batches to the GPU ahead of their steps."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import jax

from .places import CUDAPlace, devices_of, gpus, is_forked
from .tensor import LoDTensor

Batch = list[LoDTensor]


def gpus_of(places: Sequence[Any]) -> list[Any]:
    """Each place's GPU, or nothing unless they all have one."""
    on_gpus = (
        places
        and not is_forked()
        and all(isinstance(place, CUDAPlace) for place in places)
        and gpus()
    )
    return devices_of(places) if on_gpus else []


def sent_ahead(batches: Iterable[Batch], devices: Sequence[Any]) -> Iterator[Batch]:
    """The batches, on each of the devices in turn.

    A batch with a LoD or with new shapes is left on the host, where the step will pad it.
    """
    last = None
    for batch, device in zip(batches, itertools.cycle(devices)):
        shapes = [tensor.shape() for tensor in batch]
        if shapes == last and not any(tensor.lod() for tensor in batch):
            with jax.enable_x64(True):
                arrays = jax.device_put([tensor.value for tensor in batch], device)
            batch = list(map(LoDTensor.holding, arrays))
        last = shapes
        yield batch
