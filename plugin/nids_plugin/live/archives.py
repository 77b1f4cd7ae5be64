"""Finds the rotated copies of a log, where zeekctl, Zeek and logrotate leave them."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

_DATED = "[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]"


class Version(NamedTuple):
    """Changes whenever a file's content does."""

    written: float
    inode: int
    size: int


def rotated_files(
    logs: Sequence[Path], archives: Sequence[Path], since: float
) -> dict[Path, Version]:
    """The copies of `logs` last written at or after `since`, oldest first."""
    found: dict[Path, Version] = {}
    for log in logs:
        # conn.00:00:00-01:00:00.log.gz, conn__2024-..., eve.json.1; but not conn-summary.*
        stem, suffix = re.escape(log.stem), re.escape(log.suffix)
        name = re.compile(rf"{stem}({suffix})?([._-]+\d.*|\.(gz|bz2|xz|zst))")
        for folder in _folders(log, archives):
            with contextlib.suppress(FileNotFoundError, NotADirectoryError, PermissionError):
                # Years of dated folders need not be listed: a new file changes its folder.
                if folder.stat().st_mtime >= since or folder == log.parent:
                    found.update(_files(folder, name, since))
    return {path: found[path] for path in sorted(found, key=found.__getitem__) if path not in logs}


def _files(folder: Path, name: re.Pattern[str], since: float) -> Iterator[tuple[Path, Version]]:
    for entry in list(os.scandir(folder)):
        with contextlib.suppress(FileNotFoundError):
            if name.fullmatch(entry.name) and entry.is_file() and entry.stat().st_mtime >= since:
                yield (
                    Path(entry.path),
                    Version(entry.stat().st_mtime, entry.inode(), entry.stat().st_size),
                )


def _folders(log: Path, archives: Sequence[Path]) -> Iterator[Path]:
    """In the order that a file moves through them, so that a moving file is not missed."""
    yield log.parent
    yield log.parent / "log-queue"
    roots = [log.parent, *archives]
    if log.parent.name == "current":
        roots.append(log.parent.parent)
    spool = log.parent.resolve().parent
    if spool.name == "spool":
        yield spool / "log-queue"
        yield from spool.glob("tmp/post-terminate-*")
        roots.append(spool.parent / "logs")
    yield from archives
    for root in dict.fromkeys(roots):
        yield from sorted(root.glob(_DATED))
