"""Between LoD tensors and padded ones."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import numpy as np

from ..values import Array, Ragged, Spec, Value, numpy_dtype
from .base import check, op, same_dtype, sizes_from
from .real_rows import filled, rows_like
from .sequence_layout import INT64, longest, padded, sequences, unpadded, without_lod


def _pad_spec(x: Spec, _: Spec, *, padded_length: int) -> tuple[Spec, Spec]:
    # Paddle declares 1 for a length that it does not know yet.
    return Spec((-1, abs(padded_length), *x.shape[1:]), x.dtype), Spec((-1,), INT64)


def _padded_length(x: Value, _: Array, *, padded_length: int) -> dict[str, int]:
    return {"padded_length": longest(sequences(x, nested=True))} if padded_length == -1 else {}


@op("sequence_pad", "X PadValue", "Out Length", infer=_pad_spec, measure=_padded_length, ragged="X")
def sequence_pad(x: Value, pad_value: Array, *, padded_length: int = -1) -> tuple[Value, Value]:
    same_dtype(x, pad_value)
    if pad_value.shape not in ((1,), x.shape[1:]):
        raise ValueError("pad_value must be one number, or have the shape of one row")
    lengths = sequences(x, nested=True).lengths()
    message = f"a sequence has {{}} steps, which is more than maxlen, {padded_length}"
    check(lengths <= padded_length, message, lengths)
    out = padded(x, padded_length, pad_value)
    return without_lod(x, out), without_lod(x, lengths.astype(np.int64))


@op(
    "sequence_unpad",
    "X Length",
    infer=lambda x, _: Spec((-1, *(x.shape[2:] or (1,))), x.dtype, 1),
    ragged="X Length",
)
def sequence_unpad(x: Value, length: Value) -> Ragged:
    out = unpadded(x, length)
    return out.with_data(out.data[:, None]) if out.ndim == 1 else out


def _mask_spec(x: Spec, tensor: Spec | None, *, maxlen: int, out_dtype: int) -> Spec:
    return Spec((*x.shape, -1 if tensor or maxlen < 1 else maxlen), numpy_dtype(out_dtype))


def _mask_width(x: Value, tensor: Array, *, maxlen: int, **_: Any) -> dict[str, int]:
    if tensor is not None:
        (maxlen,) = sizes_from((), np.asarray(tensor))
    elif maxlen < 0:
        lengths = x.trimmed().data if isinstance(x, Ragged) else np.asarray(x)
        return {"maxlen": int(lengths.max(initial=0))}
    if maxlen < 1:
        raise ValueError(f"maxlen must be positive, not {maxlen}")
    return {"maxlen": maxlen}


@op(
    "sequence_mask",
    "X MaxLenTensor?",
    "Y",
    infer=_mask_spec,
    static="MaxLenTensor",
    measure=_mask_width,
    ragged="X",
)
def sequence_mask(x: Value, _: Array, *, maxlen: int = -1, out_dtype: int) -> Value:
    mask = jnp.arange(maxlen, dtype=np.int32) < filled(x)[..., None]
    return rows_like(x, mask.astype(numpy_dtype(out_dtype)), lod=False)
