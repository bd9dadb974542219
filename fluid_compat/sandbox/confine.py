"""`python confine.py SPEC.json [COMMAND...]`: confine this process, then become the command.

It runs as a script and imports only the standard library, since Linux gives a user namespace
only to a process with one thread. With no command, it tells by its status whether it could.
"""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import re
import shutil
import stat
import struct
import sys
from pathlib import Path
from typing import Any

OVERLAY, LANDLOCK = "overlay", "landlock"
KERNEL_FOLDERS = ("/dev", "/proc", "/sys")
LARGEST_COPY = 16 << 20

CLONE_NEWNS, CLONE_NEWUSER = 0x20000, 0x10000000
MS_RDONLY, MS_REMOUNT, MS_BIND, MS_REC, MS_PRIVATE = 1, 32, 1 << 12, 1 << 14, 1 << 18
NOSUID_NODEV_NOEXEC = 2 | 4 | 8
PR_SET_NO_NEW_PRIVS = 38
CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446
# Every right of Landlock's version 3 (Linux 6.2) except to execute, read a file and list a folder.
WRITING = (1 << 15) - 1 & ~0b1101


def _call(name: str, *arguments: Any) -> int:
    wide = [ctypes.c_long(each) if isinstance(each, int) else each for each in arguments]
    result = getattr(ctypes.CDLL(None, use_errno=True), name)(*wide)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")
    return result


def _mount(
    source: str | Path, target: str | Path, flags: int, kind: str = "", data: str = ""
) -> None:
    _call("mount", *map(os.fsencode, (source, target, kind)), flags, data.encode() or None)


def _unshare() -> bool:
    """Enter a mount namespace. Returns whether that took a user namespace too."""
    user, group, unprivileged = os.geteuid(), os.getegid(), False
    try:
        _call("unshare", CLONE_NEWNS)
    except PermissionError:
        _call("unshare", CLONE_NEWNS | CLONE_NEWUSER)
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
        unprivileged = True
    _mount("", "/", MS_REC | MS_PRIVATE)
    return unprivileged


def _mount_points() -> set[Path]:
    fields = (
        line.split(b" ")[4] for line in Path("/proc/self/mountinfo").read_bytes().split(b"\n")[:-1]
    )
    plain = (re.sub(rb"\\([0-7]{3})", lambda m: bytes([int(m[1], 8)]), each) for each in fields)
    return {Path(os.fsdecode(each)) for each in plain}


class _Overlays:
    """A second root, in which each folder is an overlay: writes go to `layers/N/upper`."""

    def __init__(self, folder: Path, cwd: Path) -> None:
        self.unprivileged = _unshare()
        self.mounts, self.cwd = _mount_points(), cwd
        self.folder, self.root, self.count = folder, folder / "root", 0
        self.root.mkdir()
        _mount("tmpfs", self.root, 0, "tmpfs")

    def inside(self, path: Path) -> Path:
        return self.root / path.relative_to("/")

    def cover(self, path: Path) -> None:
        below = {each for each in self.mounts if path in each.parents}
        if str(path) in KERNEL_FOLDERS:
            _mount(path, self.inside(path), MS_BIND | MS_REC)
        elif path.is_dir() and self._overlay(path):
            for each in below:
                if below.isdisjoint(each.parents) and os.path.exists(each):
                    self.cover(each)
        elif below:  # a user namespace may not overlay a folder that has mounts inside
            self._rebuild(path)
        elif self.cwd.is_relative_to(path):
            raise OSError(f"{path} cannot be overlaid")
        else:
            self._read_only(path)

    def _overlay(self, path: Path) -> bool:
        self.count += 1
        layer = self.folder / "layers" / str(self.count)
        (layer / "work").mkdir(parents=True)
        (layer / "upper").mkdir(stat.S_IMODE(path.stat().st_mode) | stat.S_IRWXU)
        (layer / "place").symlink_to(path)
        # A user namespace cannot copy up a folder of another owner, such as /home.
        for own in (self.cwd, Path(os.path.realpath(os.path.expanduser("~")))):
            if self.unprivileged and own.is_relative_to(path) and own.is_dir():
                (layer / "upper" / own.relative_to(path)).mkdir(parents=True, exist_ok=True)
        os.chdir(layer)  # so that no path of the user's is parsed as an option
        option = "userxattr" if self.unprivileged else "redirect_dir=on"
        try:
            _mount(
                "overlay",
                self.inside(path),
                0,
                "overlay",
                f"lowerdir=place,upperdir=upper,workdir=work,{option}",
            )
        except OSError:
            shutil.rmtree(layer / "upper")
            return False
        return True

    def _rebuild(self, folder: Path) -> None:
        if not os.access(
            folder, os.R_OK | os.X_OK
        ):  # it cannot be listed, so keep only what is known
            known = [each for each in (*self.mounts, self.cwd) if folder in each.parents]
            entries = {folder / each.relative_to(folder).parts[0] for each in known}
        else:
            entries = set(folder.iterdir())
        for entry in filter(os.path.lexists, entries):
            twin = self.inside(entry)
            if os.path.islink(entry):
                twin.symlink_to(os.readlink(entry))
            elif entry.is_dir():
                twin.mkdir()
                self.cover(entry)
            elif folder.is_relative_to(self.cwd) and can_be_copied(entry):
                shutil.copy2(entry, twin)
            else:
                twin.touch()
                self._read_only(entry)

    def _read_only(self, path: Path) -> None:
        try:
            kept = os.statvfs(path).f_flag & NOSUID_NODEV_NOEXEC
            _mount(path, self.inside(path), MS_BIND)
        except OSError:
            return  # such as a stale network mount, which then looks empty
        _mount("", self.inside(path), MS_BIND | MS_REMOUNT | MS_RDONLY | kept)


def can_be_copied(path: Path) -> bool:
    return path.is_file() and path.stat().st_size <= LARGEST_COPY and os.access(path, os.R_OK)


def _enter_overlays(folder: Path, cwd: Path, shared: list[str]) -> None:
    overlays = _Overlays(folder, cwd)
    overlays.cover(Path("/"))
    with contextlib.suppress(FileNotFoundError):
        overlays.cover(Path(os.path.realpath("/dev/shm")))
    for path in map(Path, shared):
        _mount(path, overlays.inside(path), MS_BIND)
    os.chroot(overlays.root)


def _forbid_writing(allowed: list[str]) -> None:
    rules = _call("syscall", CREATE_RULESET, struct.pack("=Q", WRITING), 8, 0)
    for path in allowed:
        _call(
            "syscall", ADD_RULE, rules, 1, struct.pack("=Qi", WRITING, os.open(path, os.O_PATH)), 0
        )
    _call("prctl", PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    _call("syscall", RESTRICT_SELF, rules, 0)


def main(spec: dict[str, Any], command: list[str]) -> None:
    try:
        if spec["means"] == OVERLAY:
            _enter_overlays(Path(spec["folder"]), Path(spec["cwd"]), spec["shared"])
        elif spec["means"] == LANDLOCK:
            _forbid_writing([*spec["shared"], "/dev", "/proc"])
        os.chdir(spec["cwd"])
        if command:
            os.execv(command[0], command)
    except OSError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(json.loads(Path(sys.argv[1]).read_bytes()), sys.argv[2:])
