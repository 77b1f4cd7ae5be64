"""Notices as Zeek would log them: tab-separated under a typed header, or as JSON lines."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from typing import Any, TextIO

from nids_plugin.notices import Notice
from nids_plugin.output.coverage import Coverage

# The first ten are Zeek's own.
COLUMNS = {
    "ts": "time",
    "uid": "string",
    "proto": "enum",
    "note": "enum",
    "msg": "string",
    "sub": "string",
    "src": "addr",
    "dst": "addr",
    "p": "port",
    "n": "count",
    "confidence": "double",
    "technique": "string",
    "uids": "vector[string]",
    "sources": "vector[addr]",
    "incident": "string",
    "repeat": "count",
    "sensor": "string",
    "targets": "vector[addr]",
    "more_targets": "count",
    "domain": "string",
    "first_seen": "time",
    "last_seen": "time",
    "ended": "bool",
    "priority": "string",
    "vlan": "count",
    "src_name": "string",
    "dst_name": "string",
}
# No #open or #close: they hold the wall clock, and the same log should give the same bytes.
HEADER = (
    "#separator \\x09\n#set_separator\t,\n#empty_field\t(empty)\n#unset_field\t-\n#path\tnotice\n"
    + "".join(
        "\t".join(line) + "\n" for line in (["#fields", *COLUMNS], ["#types", *COLUMNS.values()])
    )
)

# Besides what Zeek escapes: # ends a row for zat, a leading quote swallows the tabs after it,
# and a leading = + - or @ is a formula to a spreadsheet.
_UNSAFE = r'[^ -~]|[#\\]|^[ "=+\-@]|^\((?=empty\)$)'
_UNSAFE_TEXT, _UNSAFE_ITEM = re.compile(_UNSAFE), re.compile(_UNSAFE + "|,")


def as_record(notice: Notice) -> dict[str, Any]:
    """The columns that are set, as Zeek's JSON writer gives them."""
    values = {name: getattr(notice, name) for name in COLUMNS}
    record = {}
    for name, value in values.items():
        kind = COLUMNS[name]
        if value is None or (isinstance(value, str | tuple) and not value):
            continue
        if kind in ("time", "double"):
            value = round(float(value), 6 if kind == "time" else 4)
        elif kind in ("port", "count"):
            value = int(value)
        elif kind.startswith("vector"):
            value = list(value)
        record[name] = value
    return record


class NoticeWriter:
    """Writes a notice.log. The stream stays open: it belongs to the caller."""

    def __init__(
        self, stream: TextIO, json: bool = False, coverage: Iterable[Coverage] = ()
    ) -> None:
        self._stream = stream
        self._line = _json_line if json else _tsv_line
        judged = "".join(sensor.header_line() for sensor in coverage)
        self._header = "" if json else HEADER.replace("#fields", judged + "#fields")

    def write(self, notices: Iterable[Notice]) -> None:
        lines = "".join(f"{self._line(as_record(notice))}\n" for notice in notices)
        self._stream.write(self._header + lines)
        self._stream.flush()
        self._header = ""

    def close(self) -> None:
        """End the log. One with no notices still gets its header."""
        self.write(())


def _json_line(record: dict[str, Any]) -> str:
    return json.dumps(record, separators=(",", ":"))


def _tsv_line(record: dict[str, Any]) -> str:
    return "\t".join(_field(record.get(name), kind) for name, kind in COLUMNS.items())


def _field(value: Any, kind: str) -> str:
    if value is None:
        return "-"
    if kind == "time":
        return f"{value:.6f}"
    if kind == "bool":
        return "T" if value else "F"
    if isinstance(value, list):
        return ",".join(_UNSAFE_ITEM.sub(_hexadecimal, item) for item in value)
    return _UNSAFE_TEXT.sub(_hexadecimal, str(value))


def _hexadecimal(match: re.Match[str]) -> str:
    return "".join(f"\\x{byte:02x}" for byte in match[0].encode(errors="backslashreplace"))
