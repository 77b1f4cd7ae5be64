"""Zeek's tab-separated format, and tables as other tools save them."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.csv

from nids_plugin.errors import NidsError
from nids_plugin.readers.columns import Columns
from nids_plugin.readers.header import Header


class Delimited:
    """Rows under a header, of which only the `wanted` columns are taken.

    The header's types say which columns are numbers. Where it has none, `numbers` are.
    """

    bears_text = True

    def __init__(
        self, header: Header, wanted: Collection[str], numbers: Collection[str] = ()
    ) -> None:
        self.header, self._head = header.text, header
        self._places: dict[str, int] = {}
        for place, name in enumerate(header.names):
            if name in wanted and self._places.setdefault(name, place) != place:
                raise NidsError(f"the header names {name} twice")
        numeric = header.numeric or [name in numbers for name in header.names]
        types = {n: pa.float64() if numeric[p] else pa.string() for n, p in self._places.items()}
        self._convert = pyarrow.csv.ConvertOptions(
            column_types=types,
            include_columns=list(types),
            null_values=sorted(header.unset),
            strings_can_be_null=True,
        )

    def columns(self, block: bytes, lines: np.ndarray) -> Columns | None:
        head = self._head
        if not (head.separator == "\t" or "!" <= head.separator <= "~"):
            return None
        if head.gap:
            block = block.replace(head.gap.encode(), head.separator.encode())
        reading = pyarrow.csv.ReadOptions(
            use_threads=False, block_size=len(block) + 1, column_names=head.names
        )
        parsing = pyarrow.csv.ParseOptions(
            delimiter=head.separator, quote_char=head.quoted and '"', ignore_empty_lines=False
        )
        self._convert.check_utf8 = not block.isascii()  # far quicker than a look at each value
        table = pyarrow.csv.read_csv(pa.BufferReader(block), reading, parsing, self._convert)
        if len(table) != len(lines):
            return None
        columns = Columns.of_table(table, lines)
        if not all(array.null_count for array in columns.found.values()):
            return columns
        # A spreadsheet saves an empty row as separators alone.
        return columns.where(columns.is_set(*columns.found))

    def record(self, line: str) -> dict[str, str] | None:
        values, unset = self._head.values(line), self._head.unset
        if values is None:
            return None
        found = {n: values[p] for n, p in self._places.items() if values[p] not in unset}
        return found or None
