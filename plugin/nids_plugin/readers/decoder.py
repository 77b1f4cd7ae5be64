"""Bytes of one log in, flows out. It does no I/O, so files and the live path share it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np
import pyarrow as pa

from nids_plugin import arrays
from nids_plugin.errors import NidsError
from nids_plugin.flows import Flows
from nids_plugin.readers.columns import Columns
from nids_plugin.readers.delimited import Delimited
from nids_plugin.readers.header import NAMES, is_comment, line_text, names_columns, note_directive
from nids_plugin.readers.json_lines import Eve, ZeekJson, parse_object
from nids_plugin.readers.layout import Layout
from nids_plugin.readers.problems import Problem, Problems

BATCH_ROWS = 32_768
MAX_LINE = 8 << 20  # a conn row has 400 bytes at most; an EVE alert with its payload, far more
MAX_TITLE_LINES = 100
_SHORT_RUN = 8 << 10  # between # lines; not worth a call to Arrow
_PIECE = 64 << 10  # what is taken line by line around a damaged row
_ROW = re.compile(r'\d\t[^\t]*\t.*\d\t|": ?\d')  # unlike a title
_NOT_A_LOG = "not a Zeek conn.log or an eve.json: no #fields line, column names or JSON lines"


class Decoder:
    """Follows one log through its headers. Bad rows go to `problems`; the wrong log is an error."""

    def __init__(
        self, name: str, problems: Problems, header: bytes = b"", *, labels: bool = False
    ) -> None:
        self.name = name
        self.line = 0  # lines read so far; set it after resuming, for true line numbers
        self.good = self.bad = 0
        self.first_problem: Problem | None = None
        self.unfinished = 0  # the length of the line that has not ended yet
        self._problems = problems
        self._labels = labels
        self._held: list[bytes] = []
        self._directives: dict[str, str] = {}
        self._layout: Layout | None = None
        self._titles: list[tuple[int, str]] = []
        self._found: list[Flows] = []
        self._faults: list[tuple[int, str]] = []
        self.feed(header)
        self.line = 0

    @property
    def header(self) -> bytes:
        """What a new Decoder needs to carry on from the last whole line."""
        if self._layout and not self._directives:
            return self._layout.header
        return "".join(f"{line}\n" for line in self._directives.values()).encode()

    def feed(self, data: bytes) -> list[Flows]:
        """The flows on the lines that `data` completes."""
        with self._naming_the_log():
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
        return self._batches()

    def finish(self, damage: str = "") -> list[Flows]:
        """The end of the log. If `damage` says why it ended early, its last line is not trusted."""
        if damage:
            self._skip_line(damage)
        batches = self.feed(b"\n" if self.unfinished else b"")
        with self._naming_the_log():
            if "fields" in self._directives:
                self._start_table()
            if self._titles:
                raise NidsError(_NOT_A_LOG)
        return batches

    def check_whole(self) -> None:
        """Refuse a log that, read from its start, is empty, lacks flows or is mostly bad."""
        with self._naming_the_log():
            if self.first_problem and self.bad > self.good:
                _, line, cause = self.first_problem
                total = self.good + self.bad
                raise NidsError(f"{self.bad:,} of {total:,} rows are bad; line {line}: {cause}")
            if not self._layout:
                raise NidsError(_NOT_A_LOG if self.line else "the file is empty")
            self._layout.finish()

    @contextmanager
    def _naming_the_log(self) -> Iterator[None]:
        try:
            yield
        except NidsError as error:
            raise NidsError(f"{self.name}: {error}") from None

    def _skip_line(self, cause: str) -> None:
        self.line += 1
        self._faults.append((self.line, cause))
        self._held, self.unfinished = [], 0

    def _read(self, block: bytes) -> None:
        """Read whole lines: headers one at a time, and the runs of rows between them at once."""
        at = 0
        while at < len(block):
            if self._layout is None or self._directives or block.startswith(b"#", at):
                end = block.index(b"\n", at) + 1
                if self._read_header(line_text(block[at:end])):
                    self.line += 1
                    at = end
                    continue
            mark = block.find(b"#", at)  # far quicker than looking for two bytes
            end = (mark > 0 and block.find(b"\n#", mark - 1) + 1) or len(block)
            if end - at < _SHORT_RUN and end < len(block):
                end = block.find(b"\n", at + _SHORT_RUN) + 1 or len(block)
                self._read_each_line(block[at:end])
            else:
                self._read_rows(block[at:end])
            at = end

    def _read_header(self, line: str) -> bool:
        """Take in a line that comes before rows. False if it is itself a row."""
        if note_directive(self._directives, line):
            return True
        if names_columns(line.lstrip("#"), "id_orig_h"):
            self._directives = {}
            self._start(Delimited({NAMES: line.lstrip("#")}, self._labels))
        elif is_comment(line):
            pass
        elif "fields" in self._directives:
            self._start_table()
            return False
        elif self._start_json(line) or self._layout:
            self._directives = {}
            return False
        else:
            self._titles.append((self.line + 1, line[:200]))
            if len(self._titles) > MAX_TITLE_LINES:
                raise NidsError(_NOT_A_LOG)
        return True

    def _start(self, layout: Layout) -> None:
        for number, line in self._titles:
            if _ROW.search(line) or not isinstance(layout, Delimited):
                self._faults.append((number, "part of a log whose start is missing"))
        self._layout, self._titles = layout, []

    def _start_table(self) -> None:
        self._start(Delimited(self._directives, self._labels))
        self._directives = {}

    def _start_json(self, line: str) -> bool:
        if not line.lstrip().startswith("{"):
            return False
        try:
            first = parse_object(line)
        except ValueError:
            return False
        from_suricata = "event_type" in first or ("dest_ip" in first and "ts" not in first)
        self._start(Eve(self._labels) if from_suricata else ZeekJson(first, self._labels))
        return True

    def _read_rows(self, block: bytes) -> None:
        assert self._layout
        count = int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
        table = None
        with suppress(pa.ArrowException):
            table = self._layout.table(block)
        if table is not None and len(table) == count:
            found = {name: _whole(table[name]) for name in table.column_names}
            self._convert(self._layout, Columns(found, np.arange(1, count + 1) + self.line))
            self.line += count
        elif len(block) > 2 * _PIECE and count > 1:
            at = 0
            while at < len(block):
                end = block.rfind(b"\n", at, at + _PIECE) + 1 or block.index(b"\n", at) + 1
                self._read_rows(block[at:end])
                at = end
        else:
            self._read_each_line(block)

    def _read_each_line(self, block: bytes) -> None:
        assert self._layout
        layout = self._layout
        rows: dict[int, list[str]] = {}
        for raw in block.split(b"\n")[:-1]:
            line = line_text(raw)
            # Logs that were joined may change their format on any line.
            starts = ("#", '{"') if isinstance(layout, Delimited) else "#"
            if self._directives or line.startswith(starts) or names_columns(line, "id_orig_h"):
                line = "" if self._read_header(line) else line
                if self._layout is not layout:
                    self._convert_texts(layout, rows)
                    layout, rows = self._layout, {}
            self.line += 1
            try:
                if line.strip() and (row := layout.split(line)):
                    rows[self.line] = row
            except ValueError as error:
                self._faults.append((self.line, str(error)))
        self._convert_texts(layout, rows)

    def _convert_texts(self, layout: Layout, rows: dict[int, list[str]]) -> None:
        if rows:
            texts = map(arrays.strings, zip(*rows.values(), strict=True))
            found = dict(zip(layout.names, texts, strict=True))
            self._convert(layout, Columns(found, np.array(list(rows))))

    def _convert(self, layout: Layout, columns: Columns) -> None:
        columns = layout.select(columns)
        if len(columns):
            self._found.append(layout.flows(columns))
            self._faults += columns.faults()

    def _batches(self) -> list[Flows]:
        for line, cause in sorted(self._faults):
            problem = Problem(self.name, line, cause)
            self._problems.add(problem)
            self.first_problem = self.first_problem or problem
        self.bad += len(self._faults)
        found, self._found, self._faults = self._found, [], []
        if len(found) > 1 and len({flows.profile for flows in found}) == 1:
            found = [Flows.concat(found)]
        self.good += sum(map(len, found))
        return [f[at : at + BATCH_ROWS] for f in found for at in range(0, len(f), BATCH_ROWS)]


def _whole(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
