"""The rows of a CICFlowMeter or NSL-KDD table, however it was saved."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from nids_plugin.errors import NidsError
from nids_plugin.readers.columns import Columns
from nids_plugin.readers.delimited import Delimited
from nids_plugin.readers.files import Progress, parse_file
from nids_plugin.readers.header import NAMES, Header
from nids_plugin.readers.parser import Layout, Parser, Record
from nids_plugin.readers.problems import Problem, Problems
from nids_plugin.readers.unpack import Damaged, blocks
from nids_trainer.data.tables import cic, nsl_kdd
from nids_trainer.data.tables.table import Cleaning

_NOT_A_TABLE = "neither a CICFlowMeter header nor NSL-KDD rows were found"
_HEADING = "duration"  # both kinds of header have this word, and no row does
_MOST_COLUMNS = 1000


class Chunk(NamedTuple):
    """Rows under one header."""

    kind: str
    names: list[str]  # of the columns that are used
    separator: str
    texts: pa.Table
    lines: np.ndarray


def is_table(path: Path) -> bool:
    """Whether the file begins as a CICFlowMeter or NSL-KDD table does."""
    parser = _TableParser(path, Cleaning())
    with suppress(NidsError, Damaged):
        parser.feed(next(blocks(path, size=1 << 16)) + b"\n")
    return bool(parser.kind)


def chunks(path: Path, cleaning: Cleaning, progress: Progress = None) -> Iterator[Chunk]:
    """The rows that have as many cells as their header."""
    return parse_file(path, _TableParser(path, cleaning), progress)


class _TableParser(Parser[Chunk]):
    def __init__(self, path: Path, cleaning: Cleaning) -> None:
        self.kind = ""
        self._cleaning = cleaning
        self._used: list[str] = []
        self._separator = ""
        self._found: list[Chunk] = []
        super().__init__(str(path), Problems(), may_give_up=True)

    def _broke_off(self, damage: str) -> None:
        self._cleaning.notes.append(f"{self.name}: {damage}; the rows before that were used")
        self._held, self.unfinished = [], 0

    def check_whole(self) -> None:
        """Whether too many rows are broken is judged once their values have been read."""
        if not self.kind:
            raise NidsError(f"{self.name}: {_NOT_A_TABLE}")

    def _names_columns(self, line: str) -> bool:
        if _HEADING not in line.lower():
            return False
        return bool(cic.header_names(Header({NAMES: line}).cells[:_MOST_COLUMNS]))

    def _is_row(self, line: str) -> bool:
        # A header that someone has given NSL-KDD says nothing: its columns are fixed.
        return super()._is_row(line) and not line.lower().lstrip('"').startswith(_HEADING)

    def _table_layout(self, header: Header) -> Layout:
        names = cic.header_names(header.cells[:_MOST_COLUMNS])
        if not names:
            raise NidsError(_NOT_A_TABLE)
        return self._layout_of(header, names, cic.kind_of(names))

    def _row_layout(self, line: str) -> Layout | None:
        header = Header({NAMES: line})
        names = nsl_kdd.row_names(header.cells[:_MOST_COLUMNS])
        return self._layout_of(header, names, nsl_kdd.KIND) if names else None

    def _layout_of(self, header: Header, names: list[str], kind: str) -> Layout:
        header.names = [name or f"unused {place}" for place, name in enumerate(names)]
        self.kind, self._separator, self._used = kind, header.separator, list(filter(None, names))
        return Delimited(header, self._used)

    def _refusal(self, titles: list[str]) -> str:
        return _NOT_A_TABLE

    def _take_block(self, block: bytes, lines: np.ndarray) -> bool:
        assert self._layout
        if _HEADING.encode() in block.lower():
            return False
        if columns := self._layout.columns(block, lines):
            self._take(columns)
        return columns is not None

    def _take_records(self, records: dict[int, Record]) -> None:
        self._take(Columns.of_records(records, self._used))

    def _take(self, columns: Columns) -> None:
        texts = pa.table({name: columns.text(name) for name in self._used})
        chunk = Chunk(self.kind, self._used, self._separator, texts, columns.lines)
        if self._found and self._found[-1].names is chunk.names:
            earlier = self._found.pop()
            lines = np.concatenate([earlier.lines, chunk.lines])
            chunk = chunk._replace(texts=pa.concat_tables([earlier.texts, texts]), lines=lines)
        self._found.append(chunk)
        self.good += len(columns)

    def _skipped(self, problem: Problem) -> None:
        super()._skipped(problem)
        self._cleaning.drop("not as many cells as the header has", self.name, [problem.line])

    def _batches(self) -> list[Chunk]:
        found, self._found = self._found, []
        return found
