"""Follows a sensor's logs through rotation, and catches up on what was rotated meanwhile."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from pathlib import Path

from nids_plugin.errors import NidsError
from nids_plugin.flows import Flows
from nids_plugin.live import gaps
from nids_plugin.live.catalogue import Entry
from nids_plugin.live.log_file import LogFile, Truncated
from nids_plugin.live.place import Place
from nids_plugin.live.reading import Reading
from nids_plugin.live.sources import Sources
from nids_plugin.live.survey import Survey
from nids_plugin.live.timed import Timed, interleaved
from nids_plugin.notices import Notice
from nids_plugin.readers import Problems
from nids_plugin.readers.unpack import Damaged

CHUNK = 2 << 20  # shared by the files that are read side by side
LEAST_CHUNK = 128 << 10
MAX_OPEN = 128  # well under the usual limit of 1,024 descriptors, at two for each file

# In seconds.
SEARCH = 3.0  # how long a file may be out of sight while it is being moved
LINGER = 10.0  # a writer may go on writing for a moment to a file that was renamed
RETRY = 0.2  # between looks for a file that is being moved or compressed


class Follower:
    """Gives each row of a sensor's logs and of their rotated copies once, from a saved place."""

    def __init__(
        self, follow: Sequence[Path], archives: Sequence[Path] = (), profile: str = "conn"
    ) -> None:
        self.sources = Sources(follow, archives, profile)
        self.problems = Problems()
        self.gaps: list[Notice] = []  # for the caller to take
        self.caught_up = self.resting = False
        self.survey = Survey(self.sources, Place())
        self._readings: dict[str, Reading] = {}
        self._missing_since = math.inf
        self._broken: dict[str, tuple[int, float]] = {}  # a file's size, and since when

    @property
    def place(self) -> str:
        """Empty until the logs' folder has been seen."""
        return self.survey.place.text() if self.survey.started else ""

    @property
    def logs(self) -> list[str]:
        """The names of the logs that have been found, that of the flows first."""
        found = self.survey.place.logs
        return [found[log].name for log in self.sources.names if log in found and found[log].name]

    @property
    def fault(self) -> str:
        """Why a log cannot be read now."""
        return self.survey.fault

    @property
    def backlog(self) -> int:
        """Stored bytes that wait to be read; a compressed file counts whole."""
        waiting = sum(entry.size for entry in self.survey.unread)
        for reading in self._readings.values():
            done = 0 if reading.file.packed else reading.mark.offset
            waiting += max(reading.file.size - done, 0)
        return waiting

    def seek(self, *places: str) -> None:
        """Go to the first of these saved places that is whole; else to the live logs' top."""
        for place in [*filter(None, places), ""]:
            if place and place == self.place:
                return
            try:
                parsed = Place.parse(place) if place else None
            except NidsError as error:
                self.gaps.append(gaps.lost_place(place, str(error)))
                continue
            self.close()
            self.survey = Survey(self.sources, parsed)
            if parsed is None:
                self.survey.refresh(reading=())
                self.survey.look_again()
            return

    def close(self) -> None:
        for identity in list(self._readings):
            self._drop(identity)
        self._missing_since = math.inf

    def read(self) -> Flows | None:
        """The next flows and events. If there are none, `resting` says whether to pause first."""
        self.caught_up = self.resting = False
        if not self.survey.started:  # no row is given before there is a place to come back to
            if self.survey.is_due():
                self.survey.refresh(reading=())
                self.survey.look_again(0 if self.survey.started else RETRY)
            self.caught_up = self.resting = not self.survey.started
            return None
        if self.survey.is_due():
            self._look_around()
        if self._missing_since < math.inf:  # reading on would put its rows out of order
            self.resting = True
            return None
        self._open_next()
        if self.survey.stale or not self._fill():  # a file that has just moved may come first
            return None
        self._finish_ended()
        if parts := self._due_rows():
            return interleaved(parts)
        at_end = all(reading.at_end for reading in self._readings.values())
        self.caught_up = self.resting = at_end and not (self.survey.unread or self.survey.stale)
        if self.caught_up:
            self.survey.tidy()
        return None

    def _look_around(self) -> None:
        survey = self.survey
        self.gaps += survey.refresh(reading=set(self._readings))
        # A live file is opened at once, so that it can be read even if it is deleted.
        for entry in list(survey.unread):
            if entry.identity in survey.place.marks or (
                entry.identity in survey.live and len(self._readings) < MAX_OPEN
            ):
                self._open(entry)
        self._mind_the_missing()

    def _open_next(self) -> None:
        """Open the rotated files whose turn has come."""
        while self.survey.unread and len(self._readings) < MAX_OPEN:
            entry = self.survey.unread[0]
            busy = [r.next_time for r in self._readings.values() if not r.at_end]
            if (entry.begins or -math.inf) > min(busy, default=math.inf):
                return
            self._open(entry)

    def _open(self, entry: Entry) -> None:
        self.survey.unread.remove(entry)
        try:
            file = LogFile(entry.path)
        except (OSError, NidsError):
            self.survey.look_again()  # it has just moved
            return
        if file.identity != entry.identity:
            file.close()
            self.survey.look_again()
            return
        mark, progress = self.survey.mark(entry), self.survey.place.logs[entry.log]
        self._readings[entry.identity] = Reading(file, mark, progress, self.problems)

    def _mind_the_missing(self) -> None:
        place, now = self.survey.place, time.monotonic()
        missing = [identity for identity in place.marks if identity not in self._readings]
        for identity in [i for i in missing if place.marks[i].complete and not self.survey.stale]:
            missing.remove(identity)
            self.survey.place.finish(identity)
        self._missing_since = min(self._missing_since, now) if missing else math.inf
        if missing and (self.survey.unreadable or now - self._missing_since < SEARCH):
            self.survey.fault = self.survey.fault or next(iter(self.survey.unreadable.values()), "")
            self.survey.look_again(RETRY)
        elif missing:
            for identity in missing:
                self._gap(identity, gaps.NO_COPY, gaps.ARCHIVE_ADVICE)
                self.survey.place.finish(identity, whole=False)
            self._missing_since = math.inf

    def _fill(self) -> bool:
        """Have each file hold rows, if it has any. False if one had to be closed."""
        busy = sum(not reading.at_end for reading in self._readings.values())
        size = max(CHUNK // max(busy, 1), min(CHUNK, LEAST_CHUNK))
        for identity, reading in list(self._readings.items()):
            try:
                if reading.held is None:
                    reading.fill(size)
            except Truncated:
                self._drop(identity)  # the next survey finds its copy
                return False
            except Damaged as error:
                self._on_damage(identity, str(error))
                return False
            if reading.trouble:
                self._gap(identity, reading.trouble)
                reading.trouble = ""
        return True

    def _on_damage(self, identity: str, cause: str) -> None:
        """A file that breaks off may still be being compressed. If so, it grows."""
        size, now = self._readings[identity].file.size, time.monotonic()
        size_before, since = self._broken.get(identity, (None, now))
        self._broken[identity] = (size, since if size == size_before else now)
        if size == size_before and now - since >= LINGER:
            self._gap(identity, cause)
            self.survey.place.finish(identity, whole=False)
            del self._broken[identity]
        else:
            time.sleep(RETRY)
        self._drop(identity)

    def _due_rows(self) -> list[Timed]:
        """The held rows that no unread row comes before. A log at its end holds up nothing."""
        readings = sorted(self._readings.items(), key=lambda item: item[1].rank)
        bounds = [reading.known_until for _, reading in readings] + [math.inf]
        if self.survey.unread and len(self._readings) < MAX_OPEN:
            bounds[-1] = self.survey.unread[0].begins or -math.inf
        until = min(bounds)
        slowest, parts = bounds.index(until), {}
        for number, (identity, reading) in enumerate(readings):
            if part := reading.give(until, inclusive=number <= slowest):
                parts[identity] = part
        for identity in sorted(parts, key=lambda identity: parts[identity].clock[0]):
            self.gaps += self.survey.note_rows(identity, parts[identity].clock)
        return list(parts.values())

    def _finish_ended(self) -> None:
        for identity, reading in list(self._readings.items()):
            maybe_live = identity in self.survey.live or reading.file.path in self.survey.unreadable
            reading.mark.complete = reading.at_end and not maybe_live
            if reading.mark.complete and self._is_over(reading):
                if reading.take_last_line():
                    reading.at_end = reading.mark.complete = False
                else:
                    self.survey.place.finish(identity)
                    self._readings.pop(identity).file.close()

    def _is_over(self, reading: Reading) -> bool:
        """Whether a rotated file that has been read to its end can grow no more."""
        if reading.file.packed or reading.mark.closed or len(self._readings) >= MAX_OPEN:
            return True
        # A writer that was not told of the rotation goes on with the old file.
        others = (r for r in self._readings.values() if r.mark.log == reading.mark.log)
        moved_on = any(other.grew_at > reading.grew_at for other in others)
        return moved_on and time.monotonic() - max(reading.opened_at, reading.grew_at) > LINGER

    def _gap(self, identity: str, cause: str, advice: str = "") -> None:
        place = self.survey.place
        mark = place.marks[identity]
        self.gaps.append(gaps.gap(identity, mark, place.logs[mark.log], cause, advice))

    def _drop(self, identity: str) -> None:
        self._readings.pop(identity).file.close()
        self.survey.look_again()
