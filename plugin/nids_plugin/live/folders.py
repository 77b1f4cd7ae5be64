"""Where sensors keep their live and rotated logs: zeekctl, Zeek's systemd units, and logrotate."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

_LOGGER = re.compile(r"logger(-\d+)?")
_DATED = re.compile(r"\d{4}-\d\d-\d\d")


def entries(folder: Path) -> list[os.DirEntry[str]]:
    """What a folder holds. Nothing, if it is not there or is closed to us."""
    try:
        return list(os.scandir(folder))
    except OSError:
        return []


def live_folders(named: Iterable[Path]) -> list[Path]:
    """The folders named, and those in or beside them in which the same sensor's loggers write."""
    found = []
    for folder in named:
        found += [folder, folder / "current", *_loggers(folder)]
        for logger in (folder.resolve(), (folder / "current").resolve()):
            if _LOGGER.fullmatch(logger.name):
                found += _loggers(logger.parent)
    return _distinct(found)


def queue_folders(live: Sequence[Path], archives: Sequence[Path]) -> list[Path]:
    """In the order in which a rotated file moves through them, so that it is not missed."""
    found = list(live)
    for folder in live:
        spool = folder.resolve().parent
        found += [folder / "log-queue", spool / "log-queue"]
        if spool.name == "spool":
            found += spool.glob("tmp/post-terminate-*")
    return _distinct([*found, *archives])


def dated_folders(live: Sequence[Path], archives: Sequence[Path]) -> list[list[Path]]:
    """For each archive, its folders of one day each, newest first."""
    roots = [*live, *archives]
    for folder in live:
        spool = folder.resolve().parent
        if folder.name == "current":
            roots.append(folder.parent)
        if spool.name == "spool":  # zeekctl: PREFIX/spool/logger
            roots.append(spool.parent / "logs")
        if spool.parent.name == "spool":  # the systemd units: PREFIX/var/spool/zeek/logger-1
            roots.append(spool.parent.parent / "logs" / spool.name)
    return [_days(root) for root in _distinct(roots)]


def _days(root: Path) -> list[Path]:
    return sorted((Path(e) for e in entries(root) if _DATED.fullmatch(e.name)), reverse=True)


def _loggers(spool: Path) -> list[Path]:
    return sorted(Path(entry) for entry in entries(spool) if _LOGGER.fullmatch(entry.name))


def _distinct(folders: Iterable[Path]) -> list[Path]:
    """Those that exist, each under the first of its names."""
    found: dict[str, Path] = {}
    for folder in folders:
        if os.path.isdir(folder):
            found.setdefault(os.path.realpath(folder), folder)
    return list(found.values())
