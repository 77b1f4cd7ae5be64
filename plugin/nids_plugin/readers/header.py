"""The header of a table: Zeek's # lines, or the row of names that other tools write."""

from __future__ import annotations

import csv
import re
import tempfile
from functools import lru_cache
from pathlib import Path

from zat.utils.field_info import get_field_info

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
    if names[0][-4:] not in line.lower() or line.lstrip().startswith("{"):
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
        from_zeek = "fields" in directives
        line = directives["fields" if from_zeek else NAMES]
        self.separator = max(_SEPARATORS, key=line.count)
        if from_zeek and len(line) > 7 and line[7] != " ":
            self.separator = line[7]
        if self.separator not in line:
            self.separator = " "
        # Zeek never quotes: a quote in its log is part of the value.
        self.quoted = not from_zeek and (self.separator in ",;" or '"' in line)
        self.gaps = self.separator == "\t" and IOT23_GAP in line
        try:
            said = {key: self._cut(text)[from_zeek:] for key, text in directives.items()}
        except ValueError as error:
            raise NidsError(f"the header is damaged: {error}") from None
        if from_zeek:
            names, self.types = _ask_zat(tuple(said["fields"]), tuple(said.get("types", ())))
        else:
            names, self.types = said[NAMES], []
        self.names = [plain_name(name) for name in names]
        self.path = "".join(said.get("path", ()))
        self.unset = {
            "-",
            "",
            "(empty)",
            *said.get("unset_field", ()),
            *said.get("empty_field", ()),
        }

    def values(self, line: str) -> list[str] | None:
        """A row's values; None if it is empty. Raises ValueError with the cause."""
        found = self._cut(line)
        if not any(found):
            return None
        if len(found) < len(self.names) or any(found[len(self.names) :]):
            raise ValueError(f"{len(found)} columns where the header has {len(self.names)}")
        return found

    def _cut(self, line: str) -> list[str]:
        if self.gaps:
            line = line.replace(IOT23_GAP, "\t")
        if self.separator == " ":
            return line.split()
        if not (self.quoted and '"' in line):
            return line.split(self.separator)
        try:
            return next(csv.reader([line], delimiter=self.separator))
        except csv.Error as error:
            raise ValueError(str(error)) from None


@lru_cache(maxsize=16)
def _ask_zat(fields: tuple[str, ...], types: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """Names and types. zat hangs on a file with no #fields, so it gets the header alone."""
    with tempfile.TemporaryDirectory() as folder:
        header = Path(folder, "header.log")
        lines = ["\t".join(value.strip() or "-" for value in line) for line in (fields, types)]
        header.write_text("#fields\t{}\n#types\t{}\n".format(*lines), "ascii", "replace")
        return get_field_info(str(header))
