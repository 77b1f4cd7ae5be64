"""The state folder: who may write there, and who is using it."""

from __future__ import annotations

import contextlib
import fcntl
import os
import stat
from pathlib import Path
from typing import TextIO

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


class Lock:
    """Keeps a second `ship` or `serve` out of the folder."""

    def __init__(self, state_dir: Path, half: str) -> None:
        self._state_dir = state_dir
        self._path = private_folder(state_dir) / f"{half}.lock"
        self._group = state_dir.stat().st_gid
        self._file = self._take()

    def renew(self) -> None:
        """If the folder was deleted, make it again with the group that it had, and lock it."""
        if self._path.exists():
            return
        private_folder(self._state_dir)
        with contextlib.suppress(PermissionError):  # root gave it a group that we are not in
            os.chown(self._state_dir, -1, self._group)
        self._file.close()
        self._file = self._take()

    def close(self) -> None:
        self._file.close()

    def _take(self) -> TextIO:
        file = self._path.open("w")
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            file.close()
            raise NidsError(f"another nids-plugin is already using {self._state_dir}") from error
        return file
