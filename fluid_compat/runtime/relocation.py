"""Moving serialised code to another GPU of the same kind, so that workers share their cache.

JAX's pickle refers to the device by its id, which is each worker's own.
"""

from __future__ import annotations

import io
import pickle
from typing import Any

import numpy as np
from jax.extend.backend import get_compile_options


class _Reference(tuple):  # type: ignore[type-arg]
    """What JAX pickles in place of a device, a client or an executable: its kind, then data."""


class _Reader(pickle.Unpickler):
    def __init__(self, code: bytes, device: Any) -> None:
        super().__init__(io.BytesIO(code))
        self.device = device

    def persistent_load(self, reference: Any) -> Any:
        client = self.device.client
        if reference[0] != "exec":
            return {"device": self.device, "client": client}[reference[0]]
        options = get_compile_options(1, 1, device_assignment=np.array([[self.device.id]]))
        moved = client.deserialize_executable(reference[1], [self.device], options)
        return _Reference(("exec", client.serialize_executable(moved)))


class _Writer(pickle.Pickler):
    def __init__(self, file: io.BytesIO, device: Any) -> None:
        super().__init__(file)
        self.device = device

    def persistent_id(self, value: Any) -> Any:
        if value is self.device:
            return "device", self.device.id
        if value is self.device.client:
            return ("client",)
        return tuple(value) if isinstance(value, _Reference) else None


def relocated(code: bytes, device: Any) -> bytes:
    """What `serialize_executable.serialize` gave for one device, as if it were for `device`."""
    file = io.BytesIO()
    _Writer(file, device).dump(_Reader(code, device).load())
    return file.getvalue()
