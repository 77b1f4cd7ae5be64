"""Compares the files on disk with the place, and says which of them are still to be read."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Container
from pathlib import Path

import numpy as np

from nids_plugin.live import gaps
from nids_plugin.live.catalogue import Catalogue, Entry
from nids_plugin.live.place import JITTER, Mark, Place, Progress
from nids_plugin.live.sources import FLOWS, Sources
from nids_plugin.notices import Notice

LARGE_FOLDER = 500  # entries. A larger folder is not listed before every read.

# In seconds.
EVERY = 30.0  # when no live file has changed
SLOW_LOOK = 1.0  # at a large folder, or for a log that is not there
WATCHING = 1.5  # no file is written, rotated and deleted between two looks this close


class Survey:
    """Without a place, it starts at the top of the live logs and leaves older files alone."""

    def __init__(self, sources: Sources, place: Place | None) -> None:
        self.place = place or Place()
        self.started = place is not None  # False until the logs' folder has been seen
        self.live: dict[str, Entry] = {}  # by identity
        self.unread: list[Entry] = []  # not open yet, earliest first
        self.has_live_files = False
        self.fault = ""  # why a live log cannot be read
        self._sources = sources
        self._catalogue = Catalogue(sources)
        self._due_at = self._listed_at = -math.inf
        self._listing: object = None
        self._watched: set[str] = set()  # the logs in which no file can have passed unseen
        self._witnessed: set[str] = set()  # the unread files that appeared in those

    @property
    def stale(self) -> bool:
        """Whether files have moved since the last refresh."""
        return self._due_at == -math.inf

    @property
    def unreadable(self) -> dict[Path, str]:
        """The files that could not be opened, each with the reason."""
        return self._catalogue.unreadable

    def look_again(self, after: float = -math.inf) -> None:
        """Have the next refresh come after so many seconds; by default, before any more is read."""
        self._due_at = min(self._due_at, time.monotonic() + after)

    def is_due(self) -> bool:
        """A quick look at the live files: is it time to `refresh`?"""
        now = time.monotonic()
        if self._sources.listed < LARGE_FOLDER or now >= self._listed_at + SLOW_LOOK:
            if now - self._listed_at > WATCHING:
                self._watched.clear()
            before, self._listing, self._listed_at = self._listing, self._list(), now
            if self._listing != before:
                self.look_again()
            else:
                self._watched.update(entry.log for entry in self.live.values())
        return now >= self._due_at

    def refresh(self, reading: Container[str]) -> list[Notice]:
        """Look at all the files. Those in `reading` are open already. Returns the gaps found."""
        place, catalogue = self.place, self._catalogue
        self._sources.look_around({log: known.name for log, known in place.logs.items()})
        catalogue.headers |= {
            log: known.header for log, known in place.logs.items() if known.header
        }
        before, headers = self.live, len(catalogue.headers)
        self._look_into_files()
        if len(catalogue.headers) > headers:  # now a file that lacks its own can be dated
            self._look_into_files()
        self._due_at = time.monotonic() + (EVERY if self.has_live_files else SLOW_LOOK)
        if catalogue.moving:
            self.look_again()
        self._take_up_new_logs()
        self._list_unread(reading)
        new = [entry for identity, entry in self.live.items() if identity not in before]
        found = [gaps.set_back(entry) for entry in new if self._was_set_back(entry)]
        self._watched.update(entry.log for entry in self.live.values())
        return found

    def mark(self, entry: Entry) -> Mark:
        """The mark of a file that is being opened."""
        witnessed = entry.identity in self._witnessed
        new = Mark(str(entry.path), entry.log, entry.begins, entry.opened, witnessed=witnessed)
        self._witnessed.discard(entry.identity)
        return self.place.marks.setdefault(entry.identity, new)

    def note_rows(self, identity: str, clock: np.ndarray) -> list[Notice]:
        """A file has given rows at these times. Returns the gap before them, if there is one."""
        mark = self.place.marks[identity]
        rowless = (e for e in self._catalogue.rotated if e.log == mark.log and not e.identity)
        return gaps.note_rows(identity, mark, self.place.logs[mark.log], clock, rowless)

    def tidy(self) -> None:
        """Everything has been read, so the place may forget the oldest files."""
        self.place.forget(on_disk=(entry.identity for entry in self._catalogue.rotated))

    def _list(self) -> object:
        """Changes when a live file appears, goes, is replaced, or gets its first row."""
        followed = {e.path for identity, e in self.live.items() if identity in self.place.marks}
        files = []
        for path in self._sources.live():
            with contextlib.suppress(OSError):
                stat = path.stat()
                files.append((path, stat.st_ino, None if path in followed else stat.st_size))
        return self._sources.listed, files

    def _look_into_files(self) -> None:
        catalogue, paths = self._catalogue, self._sources.live()
        self.has_live_files = bool(paths)
        catalogue.refresh_live(paths)
        self.fault = next(iter(self.unreadable.values()), "")
        self.live = {entry.identity: entry for entry in catalogue.live if entry.identity}
        catalogue.refresh_rotated(self._is_past)

    def _present(self) -> float:
        """When the live files begin, going by the log of flows if it has one."""
        dated = [(e.log != FLOWS, e.begins) for e in self.live.values() if e.begins is not None]
        return min(dated)[1] if dated else math.inf

    def _start_of_new_log(self) -> float:
        if not self.started:
            return self._present() - JITTER
        earliest = min((known.start for known in self.place.logs.values()), default=0.0)
        return max(self.place.clock - JITTER, earliest)

    def _is_past(self, log: str, begins: float) -> bool:
        if log not in self.place.logs:
            return begins < self._start_of_new_log()
        return self.place.is_old(log, begins) and begins < self._present()

    def _take_up_new_logs(self) -> None:
        place, rotated, start = self.place, self._catalogue.rotated, self._start_of_new_log()
        for log in {entry.log for entry in self._catalogue.live + rotated}:
            name = self._sources.names[log][0]
            if log not in place.logs or place.logs[log].name not in ("", name):
                times = [e.begins for e in rotated if e.log == log and e.begins is not None]
                left = max((begins + 1 for begins in times if begins < start), default=0.0)
                place.logs[log] = Progress(name, left if start == math.inf else start, left)
            known = place.logs[log]
            known.name, known.header = name, known.header or self._catalogue.headers.get(log, "")
        if not self.started:
            for entry in rotated:
                is_old = place.is_old(entry.log, entry.begins)
                if entry.identity and entry.identity not in self.live and not is_old:
                    place.finished[entry.identity] = entry.begins
            self.started = self._sources.reachable

    def _list_unread(self, reading: Container[str]) -> None:
        place, unread = self.place, {}
        for entry in self.live.values():
            known = place.logs[entry.log]
            if entry.begins is not None and entry.begins < known.start:
                known.start = known.left_until  # the sensor's clock was ahead when we first came
        waiting = {entry.identity for entry in self.unread}
        for entry in [*self.live.values(), *self._catalogue.rotated]:
            identity = entry.identity
            if not identity or identity in unread:
                continue
            if identity in place.finished:
                place.finished[identity] = entry.begins or place.finished[identity]
            elif identity in place.marks:
                place.marks[identity].begins = entry.begins or place.marks[identity].begins
                unread[identity] = entry
            elif identity in self.live or not place.is_old(entry.log, entry.begins):
                unread[identity] = entry
                if entry.log in self._watched and identity not in waiting:
                    self._witnessed.add(identity)
        self.unread = [entry for identity, entry in unread.items() if identity not in reading]
        self.unread.sort(key=lambda entry: entry.begins or 0)

    def _was_set_back(self, live: Entry) -> bool:
        """Whether files that were rotated before this live one would be taken for old."""
        place = self.place
        if live.log != FLOWS or live.identity in {*place.marks, *place.finished, *self._witnessed}:
            return False
        rotated = (e for e in self._catalogue.rotated if e.identity not in place.finished)
        return place.is_old(FLOWS, live.begins) and any(e.log == FLOWS for e in rotated)
