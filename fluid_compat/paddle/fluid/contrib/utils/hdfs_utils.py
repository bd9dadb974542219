"""Copying files to and from HDFS."""

from __future__ import annotations

import os
import posixpath
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from ...._refusing import refuse
from .hadoop import Hadoop

__all__ = ["HDFSClient", "multi_download", "multi_upload"]


class HDFSClient(Hadoop):
    """Runs `hadoop_home/bin/hadoop fs`, with `configs` as its -D settings."""

    def upload(
        self, hdfs_path: str, local_path: Any, overwrite: bool = False, retry_times: int = 5
    ) -> bool:
        """Put a file into the folder `hdfs_path`. A local folder gives False."""
        return not os.path.isdir(local_path) and self._put(
            local_path, hdfs_path, overwrite, retry_times
        )

    def download(
        self, hdfs_path: str, local_path: Any, overwrite: bool = False, unzip: bool = False
    ) -> bool:
        """Get a file or a folder into the folder `local_path`."""
        if unzip:
            refuse("download(unzip=True)", "Paddle ignored it. Unpack the file once it has arrived")
        return self.is_exist(hdfs_path) and self._get(hdfs_path, local_path, overwrite)

    def lsr(self, hdfs_path: str, only_file: bool = True, sort: bool = True) -> list[str]:
        """The paths at any depth, by default oldest first."""
        entries = [e for e in self._entries("-lsr", hdfs_path) if not (only_file and e.is_folder)]
        return [e.path for e in (sorted(entries, key=lambda e: e.modified) if sort else entries)]


def multi_download(
    client: HDFSClient,
    hdfs_path: str,
    local_path: Any,
    trainer_id: int,
    trainers: int,
    multi_processes: int = 5,
) -> list[str]:
    """Get this trainer's share of the files under `hdfs_path`, and return their local paths."""

    def get(path: str) -> str:
        target = os.path.normpath(os.path.join(local_path, posixpath.relpath(path, hdfs_path)))
        if not Path(target).resolve().is_relative_to(Path(local_path).resolve()):
            raise ValueError(f"hadoop listed {path!r}, which is not under {hdfs_path!r}")
        if not os.path.exists(target) and not client.download(path, os.path.dirname(target)):
            raise OSError(f"hadoop could not get {path!r}")
        return target

    with ThreadPoolExecutor(multi_processes) as pool:
        return list(pool.map(get, client.lsr(hdfs_path)[trainer_id::trainers]))


def multi_upload(
    client: HDFSClient,
    hdfs_path: str,
    local_path: Any,
    multi_processes: int = 5,
    overwrite: bool = False,
    sync: bool = True,
) -> None:
    """Put every file under `local_path` at its place under `hdfs_path`, and wait for the end."""
    folders = {
        file: posixpath.join(hdfs_path, *file.relative_to(local_path).parts[:-1])
        for file in sorted(Path(local_path).rglob("*"))
        if file.is_file()
    }
    for folder in dict.fromkeys(folders.values()):
        client.makedirs(folder)
    with ThreadPoolExecutor(multi_processes) as pool:
        list(pool.map(lambda file: client.upload(folders[file], file, overwrite), folders))
