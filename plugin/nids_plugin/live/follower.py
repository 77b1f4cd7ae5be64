"""Follows a sensor's logs through rotation, and catches up on what was rotated meanwhile."""

from __future__ import annotations

import contextlib
import itertools
import logging
import math
import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from nids_plugin.errors import NidsError, printable
from nids_plugin.flows import Flows
from nids_plugin.live.archives import Version, rotated_files
from nids_plugin.live.log_file import PACKED, LogFile, Truncated
from nids_plugin.live.place import Mark, Place
from nids_plugin.notices import Notice
from nids_plugin.readers import Decoder, Problems
from nids_plugin.readers.unpack import Damaged

log = logging.getLogger(__name__)

GAP = "NIDS::Log_Gap"
CHUNK = 2 << 20
MERGED_CHUNK = 128 << 10  # several loggers' files are read in turns, to keep them in time order
MOSTLY_BAD = 100  # rows, at the least
MAX_OPEN = 64
REMEMBERED = 200  # finished files, in case one is compressed again and so looks new

# In seconds.
SEARCH = 3.0  # how long a file may be out of sight while it is being moved
LINGER = 10.0  # a writer may go on writing for a moment to a file that was renamed
SURVEY = 30.0
SLACK = 3600.0  # for clocks that differ or are set back


class Follower:
    """Gives each row of `logs` and of their rotated copies once, starting from a saved place."""

    def __init__(self, logs: Sequence[Path], archives: Sequence[Path] = ()) -> None:
        self.logs, self.archives = logs, archives
        self.problems = Problems()
        self.gaps: list[Notice] = []  # for the caller to take
        self.fault = ""  # why a live log cannot be read now
        self.caught_up = self.resting = False
        self._all_open = True
        self._identities: dict[Version, str] = {}
        self._place = Place()
        self._files: list[LogFile] = []
        self._decoders: dict[str, Decoder] = {}
        self._live: set[str] = set()
        self._unreadable: set[Path] = set()
        self._seen: list[object] = []
        self._survey_at = 0.0
        self._missing_since = math.inf

    @property
    def place(self) -> str:
        return self._place.text()

    @property
    def _searching(self) -> bool:
        """Whether reading waits for a half-read file to turn up."""
        return self._missing_since < math.inf

    @property
    def backlog(self) -> int:
        """Stored bytes that wait in the open files; a compressed file counts whole."""
        return sum(max(f.stat().st_size - f.offset * (not f.packed), 0) for f in self._files)

    def seek(self, place: str) -> None:
        """Go to a saved place; without one, to the top of the live logs."""
        if place != self.place:
            self.close()
            self._place = Place.parse(place) if place else self._first_place()

    def close(self) -> None:
        for file in list(self._files):
            self._drop(file)
        self._missing_since = math.inf

    def read(self) -> Flows | None:
        """The next flows. If there are none, `resting` says whether to pause first."""
        self.caught_up = self.resting = False
        if self._live_logs_changed() or time.monotonic() >= self._survey_at:
            self._survey()
        if self._searching:
            self.resting = True
            return None
        turn = list(itertools.islice(self._with_lines(), len(self.logs)))
        if turn:
            file, size = min(turn, key=lambda t: self._place.marks[t[0].identity].reached)
            return self._decode(file, file.take(size))
        for file in self._files:
            if self._is_over(file):
                last = self._decode(file, file.take() + b"\n")
                self._finish(file.identity)
                self._drop(file)
                return last
        self.resting = self._survey_at > 0
        self.caught_up = self.resting and self._all_open
        return None

    def _first_place(self) -> Place:
        live = {file.identity for file in self._opened(self.logs)}
        since = time.time() - SLACK
        rotated = rotated_files(self.logs, self.archives, since)
        older = [file.identity for file in self._opened(list(rotated))]
        return Place(since, finished=[identity for identity in older if identity not in live])

    def _opened(self, paths: Sequence[Path]) -> Iterator[LogFile]:
        """Those that have a row. Each is closed again unless the caller puts it in `_files`."""
        for path in paths:
            try:
                file = LogFile(path)
            except (FileNotFoundError, NidsError):  # not there, or a bundle such as conn.1.tar.gz
                if path not in self.logs and not path.exists():
                    self._survey_at = 0.0  # it has just moved
                continue
            except OSError as error:
                self.fault = f"cannot read {path}: {error.strerror}"
                if path not in self._unreadable:
                    log.error("%s", printable(self.fault))
                self._unreadable.add(path)
                continue
            try:
                if file.identity:
                    yield file
            finally:
                if file not in self._files:
                    file.close()

    def _live_logs_changed(self) -> bool:
        reading = {file.stat().st_ino for file in self._files}
        seen: list[object] = []
        for path in self.logs:
            with contextlib.suppress(OSError):
                found = os.stat(path)
                seen.append(found.st_ino if found.st_ino in reading else found[1:])
        changed, self._seen = seen != self._seen, seen
        return changed

    def _survey(self) -> None:
        """Open what is unread: marked files first, then rotated ones by age, then the live."""
        place, self.fault = self._place, ""
        self._survey_at = time.monotonic() + SURVEY
        self._live = set()
        for file in self._opened(self.logs):
            self._live.add(file.identity)
            self._adopt(file)
        copies = self._copies()
        unread = [i for i in copies if i not in place.finished and i not in self._decoders]
        unread.sort(key=lambda identity: identity not in place.marks)
        room = max(MAX_OPEN - len(self._files), 0)
        for file in self._opened([copies[identity] for identity in unread[:room]]):
            self._adopt(file)
        self._files.sort(key=self._order)
        self._all_open = len(unread) <= room
        if self._files and self._all_open and self._survey_at > 0 and not self.fault:
            oldest = min(file.stat().st_mtime for file in self._files)
            place.since = max(place.since, min(oldest, time.time()) - SLACK)
            recent = place.finished[-REMEMBERED:]
            place.finished = [i for i in place.finished if i in copies or i in recent]
        self._mind_the_missing()

    def _copies(self) -> dict[str, Path]:
        """The rotated files that may matter, by identity, oldest first."""
        place, known = self._place, self._identities
        self._identities = {}
        copies: dict[str, Path] = {}
        since = 0.0 if self._searching else place.since
        for path, version in rotated_files(self.logs, self.archives, since).items():
            identity = known.get(version) or "".join(f.identity for f in self._opened([path]))
            self._identities[version] = identity
            wanted = identity in place.marks or (identity and version.written >= place.since)
            # While a file is being compressed it is there twice, and the plain one is whole.
            if wanted and (identity not in copies or path.suffix not in PACKED):
                copies[identity] = path
        return copies

    def _order(self, file: LogFile) -> tuple[bool, bool, float]:
        unstarted = not self._place.marks[file.identity].offset
        return file.identity in self._live, unstarted, file.stat().st_mtime

    def _adopt(self, file: LogFile) -> None:
        if file.identity not in self._decoders and file.identity not in self._place.finished:
            mark = self._place.marks.setdefault(file.identity, Mark(str(file.path), ""))
            file.skip_to(mark.offset)
            self._files.append(file)
            self._restart_decoder(file.identity, mark.header)

    def _restart_decoder(self, identity: str, header: str) -> None:
        mark = self._place.marks[identity]
        self._decoders[identity] = Decoder(mark.name, self.problems, header.encode("latin-1"))
        self._decoders[identity].line = mark.line

    def _mind_the_missing(self) -> None:
        missing = [identity for identity in self._place.marks if identity not in self._decoders]
        now = time.monotonic()
        self._missing_since = min(self._missing_since, now) if missing else math.inf
        if missing and (self.fault or now - self._missing_since < SEARCH):
            self._survey_at = now + 0.2
        elif missing:
            for identity in missing:
                self._gap(identity, "it was rotated or emptied, and no copy was found")
                self._finish(identity)
            self._missing_since = math.inf

    def _with_lines(self) -> Iterator[tuple[LogFile, int]]:
        for file in [f for f in self._files if self._all_open or f.identity not in self._live]:
            try:
                if size := file.lines_ready(CHUNK if len(self.logs) == 1 else MERGED_CHUNK):
                    yield file, size
            except (Truncated, Damaged) as error:
                # A young file that breaks off is still being compressed.
                if isinstance(error, Damaged) and not _quiet(file):
                    time.sleep(0.2)
                elif isinstance(error, Damaged):
                    self._gap(file.identity, str(error))
                    self._finish(file.identity)
                self._drop(file)
                return

    def _is_over(self, file: LogFile) -> bool:
        if file.identity in self._live or self.fault or not self._survey_at:
            return False
        return file.packed or (file is not self._files[-1] and _quiet(file))

    def _decode(self, file: LogFile, lines: bytes) -> Flows | None:
        mark, shown = self._place.marks[file.identity], len(self.problems.examples)
        if not mark.offset and not lines.startswith((b"#", b"{")):
            self._restart_decoder(file.identity, self._place.header)
        decoder = self._decoders[file.identity]
        try:
            batches = decoder.feed(lines)
        except NidsError as error:
            batches = []
            self._gap(file.identity, str(error).removeprefix(f"{mark.name}: "))
            self._restart_decoder(file.identity, "")
        if decoder.first_problem and decoder.bad > max(decoder.good, MOSTLY_BAD):
            self._gap(file.identity, f"most rows are bad, such as: {decoder.first_problem.cause}")
        for problem in self.problems.examples[shown:]:
            log.warning("skipped a bad row: %s", problem)
        mark.offset, mark.line = file.offset, decoder.line
        mark.header = self._decoders[file.identity].header.decode("latin-1")
        self._place.header = mark.header or self._place.header
        if not any(map(len, batches)):
            return None
        flows = batches[0] if len(batches) == 1 else Flows.concat(batches)
        last = flows.rows[-5:]
        mark.reached = float(sorted(last["ts"] + last["duration"])[len(last) // 2])
        return flows

    def _gap(self, identity: str, cause: str) -> None:
        mark = self._place.marks[identity]
        text = printable(f"Flows may be missing from {mark.name} after line {mark.line}: {cause}")
        advice = "If rotated logs are kept elsewhere, name their folder with --archive"
        sub = advice if "no copy" in cause else ""
        self.gaps.append(Notice(mark.reached or time.time(), GAP, text, sub, incident=identity))

    def _finish(self, identity: str) -> None:
        del self._place.marks[identity]
        self._place.finished.append(identity)

    def _drop(self, file: LogFile) -> None:
        file.close()
        self._files.remove(file)
        del self._decoders[file.identity]
        self._survey_at = 0.0


def _quiet(file: LogFile) -> bool:
    return abs(time.time() - file.stat().st_mtime) > LINGER
