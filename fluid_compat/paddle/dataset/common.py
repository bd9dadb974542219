"""The cache folder, downloads, and data sets split into files."""

from __future__ import annotations

import glob
import hashlib
import http.client
import itertools
import os
import pickle
import sys
import time
import urllib.error
import urllib.request
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ... import bugs
from ...errors import FluidError
from ...progress import progress
from ._archives import Reader

__all__ = ["DATA_HOME", "cluster_files_reader", "download", "md5file", "split"]

DATA_HOME = os.path.expanduser(os.path.join("~", ".cache", "paddle", "dataset"))
_PAUSES_SECONDS = (0, 1, 4, 10)  # before each attempt
_BUSY = (408, 429, 500, 502, 503, 504)
_TIMEOUT_SECONDS = 30


class DownloadError(FluidError, RuntimeError):
    """A file is not in the cache folder, and cannot be downloaded."""


def must_mkdirs(path: str) -> None:
    """Make a folder, unless it is there."""
    os.makedirs(path, exist_ok=True)


def md5file(fname: str) -> str:
    """A file's MD5 checksum, in hexadecimal."""
    with open(fname, "rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def _receive(url: str, target: Path) -> bool:
    """Whether all that the server announced has arrived."""
    with urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as answer, target.open("wb") as file:
        total = int(answer.headers.get("Content-Length") or 0)
        with progress(total) as advance:
            while piece := answer.read(1 << 18):
                advance(file.write(piece))
        return file.tell() >= total


def _is_passing(error: Exception) -> bool:
    """Whether asking again may help. It does not when there is no network, or no such file."""
    if isinstance(error, urllib.error.HTTPError):
        return error.code in _BUSY
    cause = error.reason if isinstance(error, urllib.error.URLError) else error
    return isinstance(cause, ConnectionResetError | TimeoutError | http.client.IncompleteRead)


def _replace(url: str, target: Path, md5sum: str | None) -> str | None:
    """Put a checked download in the target's place, or return why not."""
    partial = target.with_name(f".{target.name}.{uuid.uuid4().hex}.part")
    try:
        for pause in _PAUSES_SECONDS:
            time.sleep(pause)
            try:
                target.parent.mkdir(parents=True, exist_ok=True)
                if not _receive(url, partial):
                    failure = "the download was cut short"
                elif md5sum and (received := md5file(str(partial))) != md5sum:
                    failure = f"the server sends a file whose MD5 is {received}"
                else:
                    partial.replace(target)
                    return None
            except (OSError, ValueError, http.client.HTTPException) as error:
                failure = str(error)
                if not _is_passing(error):
                    break
        return failure
    finally:
        if partial.exists():
            partial.unlink()


def download(url: str, module_name: str, md5sum: str | None, save_name: str | None = None) -> str:
    """The path of a file in the cache folder; it is downloaded unless its checksum matches."""
    path = os.path.join(DATA_HOME, module_name, save_name or url.rpartition("/")[2])
    present = md5file(path) if os.path.isfile(path) else None
    if present and md5sum in (None, present):
        return path
    print(f"Downloading {url} to {path}", file=sys.stderr)
    if failure := _replace(url, Path(path), md5sum):
        checksum = f"\nIts MD5 must be {md5sum}." if md5sum else ""
        other = f" The file that is there now has {present}." if present else ""
        raise DownloadError(
            f"cannot download {url}: {failure}.\n"
            f"Get that file another way, and save it as\n  {path}{checksum}{other}"
        )
    return path


def split(
    reader: Reader,
    line_count: int,
    suffix: str = "%05d.pickle",
    dumper: Callable[..., Any] = pickle.dump,
) -> None:
    """Write a reader's samples to numbered files."""
    if not callable(dumper):
        raise TypeError("dumper must be callable")
    extra = bugs.met("dataset_split_sizes")
    samples = iter(reader())
    for number in itertools.count():
        chunk = list(itertools.islice(samples, line_count + (extra and number == 0)))
        if not chunk:
            return
        with open(suffix % number, "wb" if dumper is pickle.dump else "w") as file:
            dumper(chunk, file)


def cluster_files_reader(
    files_pattern: str,
    trainer_count: int,
    trainer_id: int,
    loader: Callable[..., Any] = pickle.load,
) -> Reader:
    """A reader of one trainer's share of the files that `split` wrote."""

    def reader() -> Iterator[Any]:
        if not callable(loader):
            raise TypeError("loader must be callable")
        for path in sorted(glob.glob(files_pattern))[trainer_id::trainer_count]:
            with open(path, "rb" if loader is pickle.load else "r") as file:
                yield from loader(file)

    return reader
