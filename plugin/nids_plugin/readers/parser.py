"""Follows a text file through its titles, headers and changes of format. It does no I/O.

Sensors' logs, notice.log and the trainer's tables are all read by a subclass of `Parser`, which
says what its headers look like and what becomes of the rows. A run of rows goes to Arrow whole,
and only a piece that Arrow rejects is taken line by line.
"""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
import pyarrow as pa

from nids_plugin.errors import NidsError
from nids_plugin.readers.columns import Columns
from nids_plugin.readers.header import NAMES, Header, is_comment, line_text, note_directive
from nids_plugin.readers.problems import Problem, Problems

MAX_LINE = 8 << 20  # a conn row has 400 bytes at most; an EVE alert with its payload, far more
MAX_TITLE_LINES = 1000  # a syslog file starts with all that the sensor said while starting up

# A few kB of gzip can unpack to millions of useless lines, and each of them costs Python's time.
# These many are borne, and more in proportion to the rows that were of use.
MAX_BAD_ROWS = 20_000
MAX_BLANK_LINES, BLANK_LINES_PER_ROW = 100_000, 3
MAX_EMPTY_ROWS = 1 << 20  # a spreadsheet may save all its rows, and Arrow passes them quickly
MAX_FORMAT_CHANGES, ROWS_PER_FORMAT_CHANGE = 500, 10

_SHORT_RUN = 8 << 10  # between # lines; not worth a call to Arrow
_PIECE = 64 << 10  # what is taken line by line around a damaged row
_MOST_LINES = 1 << 17  # in one call to Arrow, which fills every column even for the shortest line
_ROW = re.compile(r'\d\t[^\t]*\t.*\d\t|": ?\d')  # unlike a title

Record = dict[str, Any]
Batch = TypeVar("Batch")


class Layout(Protocol):
    """How to cut lines into named values: a table under its header, or JSON."""

    header: bytes  # the lines from which this layout can be made again
    bears_text: bool  # whether lines of plain text may come before its rows

    def columns(self, block: bytes, lines: np.ndarray) -> Columns | None:
        """Many lines at Arrow's speed. None, or an ArrowException, if they need a closer look."""

    def record(self, line: str) -> Record | None:
        """One line's values that are set; None if it is no row. Raises ValueError with a cause."""


class Parser(ABC, Generic[Batch]):
    """Bytes of one file in, batches out. Bad rows go to `problems`; the wrong file is an error.

    With `may_give_up`, a file that turns out to be mostly junk is an error too, at once.
    """

    def __init__(
        self, name: str, problems: Problems, header: bytes = b"", *, may_give_up: bool = False
    ) -> None:
        self.name = name
        self.line = 0  # lines read so far; set it after resuming, for true line numbers
        self.good = self.bad = 0
        self.first_problem: Problem | None = None
        self.unfinished = 0  # the length of the line that has not ended yet
        self._problems, self._may_give_up = problems, may_give_up
        self._held: list[bytes] = []
        self._directives: dict[str, str] = {}
        self._layout: Layout | None = None
        self._titles: list[tuple[int, str]] = []
        self._records: dict[int, Record] = {}
        self._faults: list[tuple[int, str]] = []
        self._blank = self._empty = self._format_changes = 0
        self.feed(header)
        self.line = 0

    @abstractmethod
    def _names_columns(self, line: str) -> bool:
        """Whether the line is a row of column names."""

    @abstractmethod
    def _table_layout(self, header: Header) -> Layout:
        """The layout under a header. Raises NidsError if it is the wrong kind of table."""

    @abstractmethod
    def _row_layout(self, line: str) -> Layout | None:
        """The layout that the line starts, if it is a row that needs no header."""

    @abstractmethod
    def _refusal(self, titles: list[str]) -> str:
        """Why a file that has only these lines before any layout cannot be read."""

    @abstractmethod
    def _take_records(self, records: dict[int, Record]) -> None:
        """Take rows that were read one by one, by their line numbers."""

    def _take_block(self, block: bytes, lines: np.ndarray) -> bool:
        """Take whole lines at once. False if they have to be read one by one."""
        return False

    @abstractmethod
    def _batches(self) -> list[Batch]:
        """What has been taken since the last call."""

    @property
    def header(self) -> bytes:
        """What a new parser needs to carry on from the last whole line."""
        if self._layout and not self._directives:
            return self._layout.header
        return "".join(f"{line}\n" for line in self._directives.values()).encode()

    def feed(self, data: bytes) -> list[Batch]:
        """What is on the lines that `data` completes."""
        with self._naming_the_file():
            end = data.rfind(b"\n") + 1
            if end:
                start = 0
                if self.unfinished + data.find(b"\n") > MAX_LINE:
                    self._skip_line(f"a line of more than {MAX_LINE >> 20} MB")
                    start = data.find(b"\n") + 1
                block = b"".join([*self._held, memoryview(data)[start:end]])
                self._held, self.unfinished = [], 0
                self._read(block)
            self.unfinished += len(data) - end
            if self.unfinished > MAX_LINE:
                self._held = []
            elif end < len(data):
                self._held.append(data[end:])
            self._settle()
        return self._batches()

    def finish(self, damage: str = "") -> list[Batch]:
        """The end of the file. If `damage` says why it ended early, its last line is not used."""
        if damage:
            self._broke_off(damage)
        batches = self.feed(b"\n" if self.unfinished else b"")
        with self._naming_the_file():
            if "fields" in self._directives:
                self._start_table(self._directives)
            if self._titles:
                raise NidsError(self._refusal([line for _, line in self._titles]))
        return batches

    def check_whole(self) -> None:
        """Refuse a file that, read from its start, is empty or mostly bad."""
        with self._naming_the_file():
            if self.bad > self.good:
                raise NidsError(self._mostly_bad())
            # A header that stops before #fields is that of a log which was only just opened.
            if not self._layout and "path" not in self._directives:
                raise NidsError(self._refusal([]) if self.line else "the file is empty")

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except NidsError as error:
            raise NidsError(f"{self.name}: {error}") from None

    def _mostly_bad(self) -> str:
        assert self.first_problem
        _, line, cause = self.first_problem
        return f"{self.bad:,} of {self.good + self.bad:,} rows are bad; line {line}: {cause}"

    def _broke_off(self, damage: str) -> None:
        self._skip_line(damage)

    def _skip_line(self, cause: str) -> None:
        """Drop the line that has not ended."""
        self._skip_row(cause)
        self._held, self.unfinished = [], 0

    def _read(self, block: bytes) -> None:
        """Read whole lines: headers one at a time, and the runs of rows between them at once."""
        at = 0
        while at < len(block):
            if self._layout is None or self._directives or block.startswith(b"#", at):
                end = block.index(b"\n", at) + 1
                if self._read_header(line_text(block[at:end])):
                    at = end
                    continue
            mark = block.find(b"#", at)  # far quicker than looking for two bytes
            end = (mark > 0 and block.find(b"\n#", mark - 1) + 1) or len(block)
            if end - at < _SHORT_RUN and end < len(block):
                end = block.find(b"\n", at + _SHORT_RUN) + 1 or len(block)
                self._read_each_line(block[at:end])
            else:
                self._read_rows(block, at, end)
            at = end

    def _read_rows(self, block: bytes, at: int, end: int) -> None:
        if self._read_at_once(block[at:end]):
            return
        small = end - at <= 2 * _PIECE
        while at < end:
            stop = end if small else block.find(b"\n", at + _PIECE, end) + 1 or end
            if small or not self._read_at_once(block[at:stop]):
                self._read_each_line(block[at:stop])
            at = stop

    def _read_at_once(self, block: bytes) -> bool:
        count = int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
        self._settle()
        before = self.good
        try:
            if count > _MOST_LINES or not self._take_block(block, np.arange(count) + self.line + 1):
                return False
        except pa.ArrowException:
            return False
        self.line += count
        self._empty += count - (self.good - before) - len(self._faults)
        self._bear(self._empty, MAX_EMPTY_ROWS)
        return True

    def _read_each_line(self, block: bytes) -> None:
        for line in map(line_text, block.split(b"\n")[:-1]):
            if not self._read_header(line):
                self._read_row(line)

    def _read_header(self, line: str) -> bool:
        """Take in a header, a title or an empty line. False if the line is a row."""
        if self._is_row(line):
            return False
        self._pass_over()
        return True

    def _read_row(self, line: str) -> None:
        assert self._layout
        try:
            record = self._layout.record(line)
        except ValueError as error:
            self._skip_row(str(error))
            return
        if record is None:
            self._pass_over()
        else:
            self.line += 1
            self._records[self.line] = record

    def _skip_row(self, cause: str) -> None:
        self.line += 1
        self._faults.append((self.line, cause))

    def _pass_over(self) -> None:
        self.line += 1
        self._blank += 1
        self._bear(self._blank, MAX_BLANK_LINES)

    def _bear(self, useless: int, limit: int) -> None:
        rows = self.good + len(self._records)
        if self._may_give_up and useless > limit + BLANK_LINES_PER_ROW * rows:
            raise NidsError(f"{useless:,} of its first {self.line:,} lines hold no row")

    def _is_row(self, line: str) -> bool:
        """Whether the line is a row. Any other line is taken in here."""
        if not line or note_directive(self._directives, line):
            return False
        if self._names_columns(line.lstrip("#")):
            self._start_table({NAMES: line.lstrip("#")})
            return False
        if is_comment(line):
            return False
        if "fields" in self._directives:
            self._start_table(self._directives)
        # Files that were joined may change from a table to JSON on any line.
        if not self._layout or self._directives or (self._layout.header and line.startswith('{"')):
            self._settle()
            if layout := self._row_layout(line):
                self._start(layout)
        if self._layout:
            self._directives = {}
            return True
        self._titles.append((self.line + 1, line[:400]))
        if len(self._titles) > MAX_TITLE_LINES:
            raise NidsError(self._refusal([line for _, line in self._titles]))
        return False

    def _start_table(self, directives: dict[str, str]) -> None:
        header = Header(directives)
        if not self._layout or self._layout.header != header.text:
            self._settle()
            self._start(self._table_layout(header))
        self._directives = {}

    def _start(self, layout: Layout) -> None:
        for number, line in self._titles:
            if _ROW.search(line) or not layout.bears_text:
                self._faults.append((number, "part of a log whose start is missing"))
        self._layout, self._titles = layout, []
        self._format_changes += 1
        allowed = MAX_FORMAT_CHANGES + self.good // ROWS_PER_FORMAT_CHANGE
        if self._may_give_up and self._format_changes > allowed:
            raise NidsError(f"its header changes {allowed:,} times in {self.line:,} lines")

    def _settle(self) -> None:
        """Pass on the rows that were read one by one, and account for the bad ones."""
        if self._records:
            records, self._records = self._records, {}
            self._take_records(records)
        for line, cause in sorted(self._faults):
            self._skipped(Problem(self.name, line, cause))
        self._faults = []
        if self._may_give_up and self.bad > MAX_BAD_ROWS + self.good:
            raise NidsError(self._mostly_bad())

    def _skipped(self, problem: Problem) -> None:
        self._problems.add(problem)
        self.first_problem = self.first_problem or problem
        self.bad += 1
