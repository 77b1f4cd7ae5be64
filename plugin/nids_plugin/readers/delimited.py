"""Zeek's tab-separated format, and the same table as other tools save it."""

from __future__ import annotations

import csv
import re
import tempfile
from functools import lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from zat.utils.field_info import get_field_info

from nids_plugin.errors import NidsError
from nids_plugin.flows import Flows
from nids_plugin.readers import zeek
from nids_plugin.readers.columns import Columns, plain_name

NUMERIC_TYPES = ("time", "interval", "count", "int", "double", "port")
_SEPARATORS = "\t|;, "
_IOT23_GAP = "   "  # IoT-23 appends its labels after three spaces


def is_header(line: str) -> bool:
    """Whether the line is a row of column names, such as zeek-cut -m or a spreadsheet writes."""
    lowered = line.lower()
    if "orig_h" not in lowered or lowered.lstrip().startswith("{"):
        return False
    return "id_orig_h" in map(plain_name, re.split(f"[{_SEPARATORS}]", line))


@lru_cache(maxsize=16)
def zeek_columns(fields: tuple[str, ...], types: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """Names and types from zat. It hangs on a file with no #fields, so it gets the header alone."""
    with tempfile.TemporaryDirectory() as folder:
        header = Path(folder, "header.log")
        lines = ["\t".join(value.strip() or "-" for value in line) for line in (fields, types)]
        header.write_text("#fields\t{}\n#types\t{}\n".format(*lines), "ascii", "replace")
        return get_field_info(str(header))


class Delimited:
    """Rows under a header: Zeek's directives by name, or one line of names under 'names'."""

    def __init__(self, directives: dict[str, str], labels: bool) -> None:
        self.header = "".join(f"{line}\n" for line in directives.values()).encode()
        self._labels = labels
        self._from_zeek = "fields" in directives
        line = directives["fields" if self._from_zeek else "names"]
        self._separator = max(_SEPARATORS[:-1], key=line.count)
        if self._from_zeek and len(line) > 7 and line[7] != " ":
            self._separator = line[7]
        if self._separator not in line:
            self._separator = " "
        # Zeek never quotes: a quote in its log is part of the value.
        self._quoted = not self._from_zeek and (self._separator in ",;" or '"' in line)
        self._gaps = self._separator == "\t" and _IOT23_GAP in line
        try:
            said = {key: self._cut(text)[self._from_zeek :] for key, text in directives.items()}
        except ValueError as error:
            raise NidsError(f"the header is damaged: {error}") from None

        if self._from_zeek:
            names, types = zeek_columns(tuple(said["fields"]), tuple(said.get("types", ())))
        else:
            names, types = said["names"], []
        self._all = [plain_name(name) for name in names]
        path = "".join(said.get("path", ()))
        zeek.require(self._all, zeek.required(self._all, labels), path)
        numbers = zeek.NUMBERS + zeek.measure_fields(self._all)
        wanted = numbers + zeek.TEXTS + zeek.FLAGS + zeek.LABELS * labels
        self.names = [name for name in wanted if name in self._all]
        if twice := [name for name in self.names if self._all.count(name) > 1]:
            raise NidsError(f"the header names {twice[0]} twice")
        self._places = [self._all.index(name) for name in self.names]
        self._unset = {"-", "", *said.get("unset_field", ()), *said.get("empty_field", ())}

        # Without Zeek's word for it, a time may be spelt in any way.
        numeric = {
            name for name, kind in zip(self._all, types, strict=False) if kind in NUMERIC_TYPES
        }
        numeric = numeric or set(numbers) - {"ts", "duration"}
        floats = numeric.intersection(numbers)
        self._convert = pyarrow.csv.ConvertOptions(
            column_types={n: pa.float64() if n in floats else pa.string() for n in self.names},
            include_columns=self.names,
            null_values=sorted(self._unset),
            strings_can_be_null=True,
        )

    def table(self, block: bytes) -> pa.Table | None:
        if self._gaps:
            block = block.replace(_IOT23_GAP.encode(), b"\t")
        if self._separator == " " or not self._separator.isascii():
            return None
        return pyarrow.csv.read_csv(
            pa.BufferReader(block),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(block) + 1, column_names=self._all
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self._separator, quote_char=self._quoted and '"', ignore_empty_lines=False
            ),
            self._convert,
        )

    def split(self, line: str) -> list[str] | None:
        found = self._cut(line)
        if not any(found):
            return None
        if len(found) < len(self._all) or any(found[len(self._all) :]):
            raise ValueError(f"{len(found)} columns where the header has {len(self._all)}")
        return ["" if found[place] in self._unset else found[place] for place in self._places]

    def select(self, columns: Columns) -> Columns:
        # A spreadsheet saves an empty row as separators alone.
        if not columns.found["id_orig_h"].null_count:
            return columns
        return columns.where(np.any([columns.coded(name, bool) for name in self.names], axis=0))

    def flows(self, columns: Columns) -> Flows:
        return zeek.to_flows(columns, self._labels)

    def finish(self) -> None:
        pass

    def _cut(self, line: str) -> list[str]:
        if self._gaps:
            line = line.replace(_IOT23_GAP, "\t")
        if self._separator == " ":
            return line.split()
        if not (self._quoted and '"' in line):
            return line.split(self._separator)
        try:
            return next(csv.reader([line], delimiter=self._separator))
        except csv.Error as error:
            raise ValueError(str(error)) from None
