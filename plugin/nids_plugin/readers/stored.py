"""A sensor's stored logs as one stream, in bounded memory, however they were cut into files.

Files that follow one another, as rotated ones do, are read one after the other: together they are
one source for the merge. A file that covers the same hours as another, as a second logger's does,
starts a source of its own. Both are told from the rows, since names and modification times do not
always survive copying.
"""

from __future__ import annotations

import math
import tempfile
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import NamedTuple

from nids_plugin.errors import NidsError
from nids_plugin.flows import Flows
from nids_plugin.readers import archives, files, merge, names
from nids_plugin.readers.decoder import Decoder
from nids_plugin.readers.files import PathName, Progress, StoredFile
from nids_plugin.readers.newest_first import oldest_first
from nids_plugin.readers.problems import Problems
from nids_plugin.readers.unpack import BLOCK, STDIN

# Rows are written late, so a rotated file seems to begin before the last one ends. It lies beside
# that one only if they overlap by half of that one's span, kept within these seconds.
MIN_OVERLAP, MAX_OVERLAP = 60.0, 600.0
MOST_HELD = 1 << 18  # rows, while it is not known which of the two it is
FIRST_ROWS = 16  # that show when a file begins
MAX_SOURCES = 256  # open at once; further files wait their turn

_FEW_SOURCES, _SMALL_BLOCK = 3, 512 << 10  # with more, each is read in smaller steps
_SURVEY_BLOCK = 16 << 10
_ARCHIVE_SUFFIXES = (".zip", ".tar", ".tgz")
NO_FLOW_EVENTS = "no flow events: add `flow` to the types of eve-log in suricata.yaml"


class _Series(NamedTuple):
    """Files that can follow one another. At equal times, the lower goes first in the stream."""

    has_flows: bool = True
    is_open: bool = False
    log: str = ""


class _Surveyed(NamedTuple):
    file: StoredFile
    start: float = math.inf  # when its first rows were written
    earliest: float = math.inf  # the time of the very first
    disorder: float = 0.0  # how far those rows go back in time, and so how unsure `start` is


def read_logs(
    paths: PathName | Iterable[PathName],
    problems: Problems | None = None,
    *,
    labels: bool = False,
    profile: str = "conn",
    progress: Progress = None,
) -> Iterator[Flows]:
    """The flows and events of one sensor's logs. `progress` gets each step in stored bytes.

    A file that cannot be used is an error, unless others can and `problems.refused` can name it.
    """
    with ExitStack() as stack:
        found = _gather(
            paths, names.FLOW_LOGS if profile == "conn" else (profile,), problems, stack
        )
        yield from _Stream(found, problems, labels, progress).batches()


def _gather(
    paths: PathName | Iterable[PathName],
    kinds: tuple[str, ...],
    problems: Problems | None,
    stack: ExitStack,
) -> list[StoredFile]:
    """The files named, and the logs in the folders and archives."""
    found: list[StoredFile] = []
    errors: list[str] = []

    def unpacked(path: Path) -> list[StoredFile]:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        return archives.copy_out(path, scratch, errors)

    for path in files.as_paths(paths):
        try:
            if path != STDIN and path.is_dir():
                inside, container = files.files_in(path), "folder"
            elif archives.is_archive(path):
                inside, container = unpacked(path), "archive"
            else:
                found.append(StoredFile.at(path))
                continue
            if not (logs := files.choose_logs(inside, kinds, events=True)):
                raise files.none_found(path, kinds, container)
            for log in logs:
                if container == "folder" and set(log.path.suffixes) & set(_ARCHIVE_SUFFIXES):
                    found += files.choose_logs(unpacked(log.path), kinds, events=True)
                else:
                    found.append(log)
        except NidsError as error:
            errors.append(str(error))
    if errors and (problems is None or not found):
        raise NidsError(errors[0])
    if problems is not None:
        problems.refused += errors
    return files.once_each(found)


def _in_order(surveyed: list[_Surveyed]) -> deque[_Surveyed]:
    """By their starts; but by name where those differ by less than the rows' own disorder."""
    runs: list[list[_Surveyed]] = []
    for file in sorted(surveyed, key=lambda file: file.start):
        if runs and file.start - runs[-1][0].start <= max(file.disorder, runs[-1][0].disorder):
            runs[-1].append(file)
        else:
            runs.append([file])
    return deque(
        file for run in runs for file in sorted(run, key=lambda f: names.age_order(f.file.name))
    )


class _Stream:
    def __init__(
        self, found: list[StoredFile], problems: Problems | None, labels: bool, progress: Progress
    ) -> None:
        self._found, self._labels, self._progress = found, labels, progress
        self._problems = problems or Problems()
        self._refusals = files.Refusals(len(found), problems)
        self._unread: dict[_Series, deque[_Surveyed]] = {}
        self._sources: dict[tuple[_Series, int], Iterator[Flows]] = {}
        self._started = 0
        self._eve = ""  # the name of one of Suricata's files

    def batches(self) -> Iterator[Flows]:
        surveyed = defaultdict(list)
        for series, file in map(self._survey, self._found):
            surveyed[series].append(file)
        for series, own in surveyed.items():
            self._unread[series] = _in_order(own)
            self._start_source(series, self._unread[series].popleft())
        merged = merge.Merge()
        while self._sources:
            for source in [source for source in self._sources if merged.needs(source)]:
                if (batch := next(self._sources[source], None)) is None:
                    del self._sources[source]
                else:
                    merged.add(source, batch)
            yield from merged.take(waiting_for=self._sources)
        self._problems.doubled += merged.doubles.dropped
        self._check_for_flows()

    def _survey(self, file: StoredFile) -> tuple[_Series, _Surveyed]:
        """Which series a file belongs to, and when it begins."""
        if len(self._found) == 1 or file.path == STDIN or not file.path.is_file():
            return _Series(log=file.name), _Surveyed(file)
        decoder = Decoder(file.name, Problems(), may_give_up=True)
        first: list[Flows] = []
        parsed = files.parse_file(file.path, decoder, size=_SURVEY_BLOCK)
        with suppress(NidsError), closing(oldest_first(parsed)) as batches:
            for batch in batches:
                first.append(batch)
                if sum(map(merge.items, first)) > FIRST_ROWS + merge.LOOK_AHEAD:
                    break
        if not first:
            return _Series(), _Surveyed(file)
        head = merge.head(Flows.concat(first), FIRST_ROWS + merge.LOOK_AHEAD)
        clock = merge.clock(head)[:FIRST_ROWS]
        disorder = min((clock - merge.times(head)[:FIRST_ROWS]).max(), MAX_OVERLAP)
        start = min(clock[-1], clock[0] + merge.BELIEVED_SECONDS)
        has_flows = not decoder.counts.keys().isdisjoint(names.FLOW_LOGS)
        log = "" if has_flows else "+".join(sorted(decoder.counts))
        is_open = names.holds_open_connections(file.name)
        series = _Series(has_flows or decoder.is_eve, is_open, "" if decoder.is_eve else log)
        return series, _Surveyed(file, start, clock[0], disorder)

    def _start_source(self, series: _Series, first: _Surveyed) -> None:
        self._started += 1
        self._sources[series, self._started] = self._source(series, first)

    def _source(self, series: _Series, first: _Surveyed) -> Iterator[Flows]:
        """The batches of a file, and of each that follows it."""
        unread = self._unread[series]
        yield from self._watching_for_overlap(series, first)
        while unread:
            yield from self._watching_for_overlap(series, unread.popleft())

    def _watching_for_overlap(self, series: _Series, own: _Surveyed) -> Iterator[Flows]:
        """A file's batches. Those that reach into the next file wait until its place is known."""
        unread = self._unread[series]
        held: list[Flows] = []
        reached = -math.inf
        for batch in self._refusals.guard(self._read(own.file)):
            held.append(batch)
            if unread and unread[0].start < math.inf:
                reached = max(reached, merge.clock(batch)[-1])
                too_many = sum(map(merge.items, held)) > MOST_HELD
                self._start_those_before(series, reached - (0 if too_many else MAX_OVERLAP))
                if unread and unread[0].earliest < reached and not too_many:
                    continue
            yield from held
            held = []
        overlap = min(max((reached - own.start) / 2, 2 * own.disorder, MIN_OVERLAP), MAX_OVERLAP)
        self._start_those_before(series, reached - overlap)
        yield from held

    def _start_those_before(self, series: _Series, time: float) -> None:
        unread = self._unread[series]
        while unread and unread[0].start < time and len(self._sources) < MAX_SOURCES:
            self._start_source(series, unread.popleft())

    def _read(self, file: StoredFile) -> Iterator[Flows]:
        decoder = Decoder(file.name, self._problems, labels=self._labels, may_give_up=True)
        size = BLOCK if len(self._sources) <= _FEW_SOURCES else _SMALL_BLOCK
        try:
            yield from oldest_first(files.parse_file(file.path, decoder, self._progress, size))
        finally:
            self._problems.read += decoder.counts
            self._eve = self._eve or (file.name if decoder.is_eve else "")

    def _check_for_flows(self) -> None:
        read = self._problems.read
        if not read.keys().isdisjoint(names.FLOW_LOGS):
            return
        if self._eve and not read:
            raise NidsError(f"{self._eve}: {NO_FLOW_EVENTS}")
        if read:
            cause = f"{self._eve}: {NO_FLOW_EVENTS}" if self._eve else "No conn.log was read"
            self._problems.remarks.append(f"{cause}. Scans, floods and guessing need the flows.")
