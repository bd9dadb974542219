"""`.safetensors` and `.npz` files, read and written one array at a time."""

import json
import struct
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tokenize import TokenError
from typing import Any, BinaryIO

import numpy as np

from fluid_compat.formats import diagnosis
from fluid_compat.formats.diagnosis import BadFileError, Kind, Malformed
from fluid_compat.formats.stored import (
    Stored,
    Tensor,
    bytes_of,
    checked_size,
    named_dtype,
    native,
    read_array,
)

_SAFETENSORS_DTYPES = {
    "BOOL": "bool",
    "BF16": "bfloat16",
    "C64": "complex64",
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
}
_MAX_COMPRESSION = 1100  # Deflate cannot do better than 1032 to 1.
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError, struct.error)
_NPY_ERRORS = (ValueError, SyntaxError, TokenError, TypeError)


@contextmanager
def _opened(path: Path, *errors: type[Exception]) -> Iterator[BinaryIO]:
    expected: tuple[type[Exception], ...] = (Malformed, *errors)
    with diagnosis.open_file(path) as file:
        try:
            yield file
        except expected as error:
            kind = diagnosis.kind_of(path)
            file.seek(0)
            is_npz = path.suffix.lower() == ".npz" and file.read(2) == b"PK"
            if kind in (Kind.EMPTY, Kind.LFS, Kind.WEB_PAGE, Kind.ARCHIVE) and not is_npz:
                finding = f"is {kind.value}"
            elif isinstance(error, Malformed):
                finding = str(error)
            else:
                finding = f"is cut short, too long or no {path.suffix} file ({error})"
            raise BadFileError(f"'{path}' {finding}.") from None


def scan_safetensors(path: Path) -> dict[str, Stored]:
    """The arrays of a safetensors file, unread."""
    from safetensors import SafetensorError, safe_open

    # The library checks the header. It would read through a memory map, which doubles the
    # resident size, so the values are read here.
    with _opened(path, SafetensorError, OSError) as file, safe_open(path, "numpy"):
        (length,) = struct.unpack("<Q", file.read(8))
        header = json.loads(file.read(length))
        header.pop("__metadata__", None)
        found = {}
        for name, entry in sorted(header.items()):
            if entry["dtype"] not in _SAFETENSORS_DTYPES:
                raise Malformed(f"holds '{name}' as {entry['dtype']}, which Fluid does not have")
            shape, dtype = tuple(entry["shape"]), named_dtype(_SAFETENSORS_DTYPES[entry["dtype"]])
            checked_size(shape, dtype)
            start = 8 + length + entry["data_offsets"][0]
            found[name] = Stored(path, shape, dtype, partial(_read_at, path, start, shape, dtype))
        return found


def _read_at(path: Path, start: int, shape: tuple[int, ...], dtype: np.dtype) -> Tensor:
    with _opened(path) as file:
        file.seek(start)
        return Tensor(read_array(file, shape, dtype))


def write_safetensors(file: BinaryIO, weights: Mapping[str, Stored]) -> None:
    """Write weights as safetensors. The library's own writer needs them all in memory."""
    codes = {dtype: code for code, dtype in _SAFETENSORS_DTYPES.items()}
    # Wide dtypes go first, so that every array is aligned.
    ordered = sorted(weights.items(), key=lambda item: (-item[1].dtype.itemsize, item[0]))
    header, end = {}, 0
    for name, stored in ordered:
        if stored.dtype.name not in codes or name == "__metadata__":
            raise BadFileError(f"safetensors cannot hold '{name}' ({stored.dtype}); use .npz.")
        offsets = [end, end := end + stored.nbytes]
        header[name] = {
            "dtype": codes[stored.dtype.name],
            "shape": stored.shape,
            "data_offsets": offsets,
        }
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    file.write(struct.pack("<Q", len(text)) + text)
    for _, stored in ordered:
        file.write(bytes_of(stored.read().values))


def _npy_header(member: Any) -> tuple[tuple[int, ...], bool, np.dtype]:
    if np.lib.format.read_magic(member) == (1, 0):
        return np.lib.format.read_array_header_1_0(member)
    return np.lib.format.read_array_header_2_0(member)


def scan_npz(path: Path) -> dict[str, Stored]:
    """The arrays of an `.npz` file, unread."""
    found = {}
    with _opened(path, *_ZIP_ERRORS, *_NPY_ERRORS) as file, zipfile.ZipFile(file) as archive:
        members = [member for member in archive.infolist() if not member.is_dir()]
        if sum(member.file_size for member in members) > _MAX_COMPRESSION * path.stat().st_size:
            raise Malformed(f"declares arrays of more than {_MAX_COMPRESSION} times its own size")
        for member in members:
            name = member.filename.removesuffix(".npy")
            with archive.open(member) as content:
                shape, _, dtype = _npy_header(content)
                if dtype.kind not in "biufc":
                    raise Malformed(f"holds '{name}' as {dtype}; only numbers are allowed")
                if checked_size(shape, dtype) != member.file_size - content.tell():
                    raise Malformed(f"is damaged: the bytes of '{name}' do not fit its shape")
            read = partial(_read_member, path, member)
            found[name] = Stored(path, shape, dtype.newbyteorder("="), read)
    return found


def _read_member(path: Path, member: zipfile.ZipInfo) -> Tensor:
    with (
        _opened(path, *_ZIP_ERRORS, *_NPY_ERRORS) as file,
        zipfile.ZipFile(file) as archive,
        archive.open(member) as content,
    ):
        shape, fortran, dtype = _npy_header(content)
        array = read_array(content, shape[::-1] if fortran else shape, dtype)
        return Tensor(native(array.T if fortran else array))


def write_npz(file: BinaryIO, weights: Mapping[str, Stored]) -> None:
    """Write weights as `numpy.savez` does."""
    with zipfile.ZipFile(file, "w") as archive:
        for name, stored in weights.items():
            if stored.dtype.kind not in "biufc":
                raise BadFileError(f".npz cannot hold '{name}' ({stored.dtype}); use safetensors.")
            with archive.open(name + ".npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, stored.read().values, allow_pickle=False)


SCANNERS = {".safetensors": scan_safetensors, ".npz": scan_npz}
WRITERS = {".safetensors": write_safetensors, ".npz": write_npz}
