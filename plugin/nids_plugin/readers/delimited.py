"""Zeek's tab-separated format, and the same table as other tools save it."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.csv

from nids_plugin.errors import NidsError
from nids_plugin.flows import Flows
from nids_plugin.readers import zeek
from nids_plugin.readers.columns import Columns
from nids_plugin.readers.header import IOT23_GAP, Header

NUMERIC_TYPES = ("time", "interval", "count", "int", "double", "port")


class Delimited:
    """Rows of flows under a header."""

    def __init__(self, directives: dict[str, str], labels: bool) -> None:
        self.header = "".join(f"{line}\n" for line in directives.values()).encode()
        self._labels = labels
        self._head = head = Header(directives)
        zeek.require(head.names, zeek.required(head.names, labels), head.path)
        numbers = zeek.NUMBERS + zeek.measure_fields(head.names)
        wanted = numbers + zeek.TEXTS + zeek.FLAGS + zeek.LABELS * labels
        self.names = [name for name in wanted if name in head.names]
        if twice := [name for name in self.names if head.names.count(name) > 1]:
            raise NidsError(f"the header names {twice[0]} twice")
        self._places = [head.names.index(name) for name in self.names]

        typed = zip(head.names, head.types, strict=False)
        floats = {name for name, kind in typed if kind in NUMERIC_TYPES and name in numbers}
        # Without Zeek's word for it, a time may be spelt in any way.
        floats = floats or set(numbers) - {"ts", "duration"}
        self._convert = pyarrow.csv.ConvertOptions(
            column_types={n: pa.float64() if n in floats else pa.string() for n in self.names},
            include_columns=self.names,
            null_values=sorted(head.unset),
            strings_can_be_null=True,
        )

    def table(self, block: bytes) -> pa.Table | None:
        head = self._head
        if not (head.separator == "\t" or "!" <= head.separator <= "~"):
            return None
        if head.gaps:
            block = block.replace(IOT23_GAP.encode(), b"\t")
        reading = pyarrow.csv.ReadOptions(
            use_threads=False, block_size=len(block) + 1, column_names=head.names
        )
        parsing = pyarrow.csv.ParseOptions(
            delimiter=head.separator, quote_char=head.quoted and '"', ignore_empty_lines=False
        )
        return pyarrow.csv.read_csv(pa.BufferReader(block), reading, parsing, self._convert)

    def split(self, line: str) -> list[str] | None:
        found, unset = self._head.values(line), self._head.unset
        return found and ["" if found[place] in unset else found[place] for place in self._places]

    def select(self, columns: Columns) -> Columns:
        # A spreadsheet saves an empty row as separators alone.
        if not columns.found["id_orig_h"].null_count:
            return columns
        return columns.where(np.any([columns.coded(name, bool) for name in self.names], axis=0))

    def flows(self, columns: Columns) -> Flows:
        return zeek.to_flows(columns, self._labels)

    def finish(self) -> None:
        pass
