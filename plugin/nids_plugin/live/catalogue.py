"""What a sensor's files hold: which file each one is, and when it begins."""

from __future__ import annotations

import contextlib
import logging
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from stat import S_ISREG
from typing import NamedTuple

import numpy as np

from nids_plugin.errors import NidsError, printable
from nids_plugin.live.log_file import PACKED, LogFile, Truncated
from nids_plugin.live.sources import File, Sources
from nids_plugin.readers import Decoder, Problems, merge
from nids_plugin.readers.unpack import Damaged

log = logging.getLogger(__name__)

DATING_ROWS = 9  # the median of these dates a file, so that one odd row cannot
_DATING_STEP = 16 << 10
_MOST_SKIMMED = 4 << 20  # an eve.json may begin with many events of other types


class Entry(NamedTuple):
    path: Path
    log: str
    identity: str  # empty while it has no row
    size: int
    begins: float | None  # None if no row of it can be read
    opened: float  # Zeek's `#open`, or 0
    closed: float  # its `#close`, only if it has no row


class Catalogue:
    """Looks into each rotated file once."""

    def __init__(self, sources: Sources) -> None:
        self.live: list[Entry] = []
        self.rotated: list[Entry] = []
        self.unreadable: dict[Path, str] = {}
        self.moving = False  # a file was gone by the time that it was opened
        self.headers: dict[str, str] = {}  # each log's, for a file that lost its own to truncation
        self._sources = sources
        self._known: dict[tuple[object, ...], Entry] = {}
        self._known_before = self._known
        self._logged: set[Path] = set()

    def refresh_live(self, paths: dict[Path, str]) -> None:
        """Comes before `refresh_rotated`, so that a file that is rotated meanwhile is in one."""
        self.unreadable, self.moving = {}, False
        self._known_before, self._known = self._known, {}
        self.live = self._entries(paths.items())

    def refresh_rotated(self, is_past: Callable[[str, float], bool]) -> None:
        """Go back through each archive until a day has only files that are past."""
        live = {entry.path for entry in self.live}
        found = []
        for days in self._sources.rotated():
            for files in days:
                entries = self._entries(file for file in files if file[0] not in live)
                found += entries
                past = [is_past(e.log, e.begins) for e in entries if e.begins is not None]
                if past and all(past):
                    break
        # While a file is being compressed it is there twice, and the plain one is whole.
        self.rotated = sorted(found, key=lambda entry: entry.path.suffix in PACKED)

    def _entries(self, files: Iterable[File]) -> list[Entry]:
        found = []
        for path, name in files:
            try:
                found.append(self._entry(path, name))
            except (FileNotFoundError, NidsError, Truncated):  # or a bundle, as conn.1.tar.gz
                self.moving |= not os.path.lexists(path)
            except OSError as error:
                self.unreadable[path] = f"cannot read {path}: {error.strerror}"
                if path not in self._logged:
                    log.error("%s", printable(self.unreadable[path]))
                self._logged.add(path)
        return found

    def _entry(self, path: Path, name: str) -> Entry:
        stat = path.stat()  # says only whether to look again
        if not S_ISREG(stat.st_mode):
            raise NidsError(f"{path} is not a plain file")
        version = (path, stat.st_ino, stat.st_size, stat.st_ctime_ns)
        entry = self._known_before.get(version)
        if entry is None:
            with contextlib.closing(LogFile(path)) as file:
                begins = self._begins(file, name) if file.identity else None
                entry = Entry(path, name, file.identity, stat.st_size, begins, *file.stamps)
        if entry.begins is not None or name in self.headers:  # or else a header may yet date it
            self._known[version] = entry
        return entry

    def _begins(self, file: LogFile, name: str) -> float | None:
        header = "" if file.has_header else self.headers.get(name, "")
        times: list[float] = []
        with contextlib.suppress(NidsError, Damaged):
            decoder = Decoder(str(file.path), Problems(), header.encode("latin-1"))
            limit, step = file.offset + _MOST_SKIMMED, _DATING_STEP
            while len(times) < DATING_ROWS and file.offset < limit:
                lines = file.take(file.lines_ready(step))
                if not lines:
                    break
                for flows in decoder.feed(lines):
                    times += merge.times(flows)[:DATING_ROWS].tolist()
                step *= 2
            if decoder.header:
                self.headers.setdefault(name, decoder.header.decode("latin-1"))
        return float(round(np.median(times[:DATING_ROWS]))) if times else None
