"""The header of a table: Zeek's # lines, or the row of names that other tools write."""

from __future__ import annotations

import csv
import re
import tempfile
from functools import lru_cache
from pathlib import Path

from zat.zeek_log_reader import ZeekLogReader

from nids_plugin.errors import NidsError
from nids_plugin.readers.columns import plain_name

NAMES = "names"  # the key of a row of names among the directives
IOT23_GAP = "   "  # IoT-23 appends its labels after three spaces
_SEPARATORS = "\t|;,"
_DIRECTIVE = re.compile(r"#(path|fields|types|unset_field|empty_field)\b")


def line_text(line: bytes) -> str:
    # NUL bytes are what a crash leaves of a block that was never written.
    return line.decode(errors="backslashreplace").rstrip("\r\n").lstrip("\ufeff\0")


def is_comment(line: str) -> bool:
    """Whether the line is empty or starts with #, but not with a spreadsheet's #N/A or #REF!."""
    return not line.strip() or (line.startswith("#") and not re.match("#(N/A|[A-Z/0]+[!?])", line))


def names_columns(line: str, *names: str) -> bool:
    """Whether the line is a row of column names that has these among them."""
    longest_word = max(names[0].split("_"), key=len)
    if longest_word not in line.lower() or '{"' in line or line.lstrip().startswith("{"):
        return False
    return set(names) <= set(map(plain_name, re.split(f"[{_SEPARATORS} ]", line)))


def note_directive(directives: dict[str, str], line: str) -> bool:
    """Keep the line if it is one of Zeek's that say how to read the rows."""
    match = _DIRECTIVE.match(line)
    if match:
        if match[1] in directives and "fields" in directives:
            directives.clear()  # the log before this one had no rows
        directives[match[1]] = line
    return bool(match)


class Header:
    """Knows the columns, and how to cut a row into them."""

    def __init__(self, directives: dict[str, str]) -> None:
        self.text = "".join(f"{line}\n" for line in directives.values()).encode()
        from_zeek = "fields" in directives
        line = directives["fields" if from_zeek else NAMES]
        self.separator = max(_SEPARATORS, key=line.count)
        if from_zeek and len(line) > 7 and line[7] != " ":
            self.separator = line[7]
        if self.separator not in line:
            self.separator = " "
        # Zeek never quotes: a quote in its log is part of the value.
        self.quoted = not from_zeek and (self.separator in ",;" or '"' in line)
        # What else stands for the separator, if anything does.
        self.gap = ""
        if self.separator == "\t" and IOT23_GAP in line:
            self.gap = IOT23_GAP
        elif line.count(f"{self.separator} ") == line.count(self.separator):
            self.gap = f"{self.separator} "

        # Which columns hold numbers; None where the header does not say.
        self.numeric: list[bool] | None = None
        if from_zeek:
            fields, types = (self._with_tabs(directives, key) for key in ("fields", "types"))
            self.cells, self.numeric = _ask_zat(fields, types)
        else:
            try:
                self.cells = self._cut(line)
            except ValueError as error:
                raise NidsError(f"the header is damaged: {error}") from None
        self.names = [plain_name(cell) for cell in self.cells]
        self.path, unset, empty = (
            "".join(self._cut(directives.get(key, ""))[1:])
            for key in ("path", "unset_field", "empty_field")
        )
        self.unset = {"-", "", "(empty)", unset, empty}

    def values(self, line: str) -> list[str] | None:
        """A row's values; None if it is empty. Raises ValueError with the cause."""
        found = self._cut(line)
        if not any(found):
            return None
        if len(found) < len(self.names) or any(found[len(self.names) :]):
            raise ValueError(f"{len(found)} columns where the header has {len(self.names)}")
        return found

    def _with_tabs(self, directives: dict[str, str], key: str) -> str:
        """The line as Zeek writes it. It starts with its key whatever the separator is."""
        cells = self._cut(directives.get(key, "").removeprefix("#"))[1:]
        return "\t".join([f"#{key}", *(cell.strip() or "-" for cell in cells)])

    def _cut(self, line: str) -> list[str]:
        if self.gap:
            line = line.replace(self.gap, self.separator)
        if self.separator == " ":
            return line.split()
        if not (self.quoted and '"' in line):
            return line.split(self.separator)
        try:
            return next(csv.reader([line], delimiter=self.separator))
        except csv.Error as error:
            raise ValueError(str(error)) from None


@lru_cache(maxsize=64)
def _ask_zat(fields: str, types: str) -> tuple[list[str], list[bool] | None]:
    """The columns that zat finds in a header, and which of them its types make numbers of.

    zat's reader hangs on a file with no #fields line, so it gets the header alone. Its frames
    would import pandas.
    """
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "header.log")
        path.write_text(f"{fields}\n{types}\n".replace("\r", ""), "ascii", "replace")
        reader = ZeekLogReader(str(path))
        list(reader.readrows())
    if len(reader.field_types) != len(reader.field_names):
        return reader.field_names, None
    values = [convert("0") for convert in reader.type_converters]
    return reader.field_names, [not isinstance(value, str | bool) for value in values]
