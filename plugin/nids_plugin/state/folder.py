"""The state folder: who may write there, and how files are replaced."""

from __future__ import annotations

import contextlib
import fcntl
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from nids_plugin.errors import NidsError


def private_folder(state_dir: Path) -> Path:
    """The owner's own part of the state folder. Both are made if need be."""
    try:
        state_dir.mkdir(0o750, parents=True, exist_ok=True)
    except PermissionError as error:
        raise NidsError(f"cannot make {state_dir}: name another with --state-dir") from error
    if state_dir.stat().st_mode & stat.S_IWOTH:
        raise NidsError(f"anyone could forge notices in {state_dir}: run chmod o-w on it")
    return _subfolder(state_dir / "private", 0o700)


def zeek_folder(state_dir: Path) -> Path:
    """The one part that Zeek writes in, through the state folder's group."""
    folder = _subfolder(state_dir / "zeek", 0o770)
    group = state_dir.stat().st_gid
    if folder.stat().st_gid != group:
        os.chown(folder, -1, group)
    return folder


def _subfolder(path: Path, mode: int) -> Path:
    path.mkdir(mode, exist_ok=True)
    found = path.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid():
        raise NidsError(f"{path} is not this user's folder: run as its owner")
    path.chmod(mode)
    return path


@contextlib.contextmanager
def locked(state_dir: Path, half: str) -> Iterator[None]:
    """Keep a second `ship` or `serve` out of the folder."""
    with open(private_folder(state_dir) / f"{half}.lock", "w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise NidsError(f"another nids-plugin is already using {state_dir}") from error
        yield
