"""The rows of a CSV file as people save it: titles, blank rows, repeated headers, any separator."""

from __future__ import annotations

import csv
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from nids_plugin.errors import NidsError
from nids_plugin.readers.decoder import MAX_LINE
from nids_plugin.readers.unpack import Damaged, blocks
from nids_trainer.data.tables import cic, nsl_kdd
from nids_trainer.data.tables.table import Cleaning

_SEPARATORS = ",;\t|"
_TITLE_LINES = 200  # the most that may come before the first header or row
_CHUNK = 32_768


@dataclass
class Chunk:
    """Rows under one header."""

    kind: str
    names: list[str]  # '' for a column that is not used
    separator: str
    rows: list[str] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)

    def texts(self) -> pa.Table:
        """The used columns, as strings."""
        names = [name or f"unused{place}" for place, name in enumerate(self.names)]
        used = [name for name in self.names if name]
        data = "\n".join([*self.rows, ""]).encode()
        return pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(use_threads=False, column_names=names, block_size=len(data)),
            pyarrow.csv.ParseOptions(delimiter=self.separator, quote_char=False),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(used, pa.string()), include_columns=used
            ),
        )


def is_table(path: Path) -> bool:
    """Whether the file begins as a CICFlowMeter or NSL-KDD table does."""
    try:
        start = next(blocks(path, size=1 << 16)).decode(errors="replace")
    except NidsError:
        return False
    return any(map(_layout, start.splitlines()[:_TITLE_LINES]))


def chunks(
    path: Path, cleaning: Cleaning, progress: Callable[[int], object] | None = None
) -> Iterator[Chunk]:
    """The rows that have as many cells as their header."""
    chunk = None
    for number, line in enumerate(_lines(path, cleaning, progress), 1):
        if not line.strip(_SEPARATORS + ' "\ufeff'):
            continue
        if chunk is None or "duration" in line.lower():
            if found := _layout(line):
                if chunk and chunk.rows:
                    yield chunk
                chunk = found
                if found.kind != nsl_kdd.KIND:
                    continue
            elif chunk is None and number > _TITLE_LINES:
                break
            elif chunk is None or line.lower().lstrip('"\ufeff').startswith("duration"):
                continue  # a title, or a header that someone has given NSL-KDD
        separator = chunk.separator
        if '"' in line:
            line = separator.join(cell.replace(separator, " ") for cell in _cells(line, separator))
        if line.count(separator) + 1 != len(chunk.names):
            cleaning.drop("not as many cells as the header has", str(path), [number])
            continue
        chunk.rows.append(line.lstrip("\ufeff"))
        chunk.lines.append(number)
        if len(chunk.rows) == _CHUNK:
            yield chunk
            chunk = Chunk(chunk.kind, chunk.names, separator)
    if chunk is None:
        raise NidsError(f"{path}: neither a CICFlowMeter header nor NSL-KDD rows were found")
    if chunk.rows:
        yield chunk


def _layout(line: str) -> Chunk | None:
    """An empty chunk, if the line is a CICFlowMeter header or an NSL-KDD row."""
    separator = max(_SEPARATORS, key=line.count)
    cells = _cells(line, separator)[:1000]
    if names := cic.header_names(cells):
        return Chunk(cic.kind_of(names), names, separator)
    if names := nsl_kdd.row_names(cells):
        return Chunk(nsl_kdd.KIND, names, separator)
    return None


def _cells(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator))
    except csv.Error:
        return []


def _lines(
    path: Path, cleaning: Cleaning, progress: Callable[[int], object] | None
) -> Iterator[str]:
    rest = b""
    try:
        for block in blocks(path, progress):
            lines = (rest + block).splitlines(keepends=True)
            rest = lines.pop() if lines else b""  # it may go on in the next block
            if len(rest) > MAX_LINE:
                raise NidsError(f"{path}: a line is longer than {MAX_LINE >> 20} MB")
            yield from (line.decode(errors="replace").rstrip("\r\n") for line in lines)
    except Damaged as error:
        cleaning.notes.append(f"{path}: {error}; the rows before that were used")
        if not rest.endswith(b"\n"):
            return
    yield rest.decode(errors="replace").rstrip("\r\n")
