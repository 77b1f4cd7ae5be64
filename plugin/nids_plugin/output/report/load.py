"""Reads notices back from a notice.log: ours or Zeek's, TSV or JSON, rotated or not."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from nids_plugin.errors import NidsError, printable
from nids_plugin.notices import Notice
from nids_plugin.readers import Problem, Problems, find_logs, spellings
from nids_plugin.readers.columns import LAST_TIME
from nids_plugin.readers.decoder import MAX_LINE
from nids_plugin.readers.header import (
    NAMES,
    Header,
    is_comment,
    line_text,
    names_columns,
    note_directive,
)
from nids_plugin.readers.json_lines import flatten, parse_object
from nids_plugin.readers.unpack import Damaged, blocks, display_name

_HOPELESS_ROWS = 1000  # bad rows, before any good one
_ESCAPES = re.compile(rb"\\x([0-9a-f]{2})|\\(\\)")


def read_notices(paths: Iterable[str | Path], problems: Problems) -> Iterator[Notice]:
    """Every script's notices, with all their text made printable."""
    files, refused = find_logs(paths, "notice"), []
    for file in files:
        try:
            yield from _read_file(file, problems)
        except NidsError as error:
            refused.append(str(error))
    if refused and len(refused) == len(files):
        raise NidsError(refused[0])
    problems.refused += refused


def _read_file(path: Path, problems: Problems) -> Iterator[Notice]:
    name, rows = display_name(path), _Rows()
    good, number = 0, 0
    bad: list[Problem] = []
    try:
        for number, line in enumerate(_lines(path), 1):
            try:
                if record := rows.record(line):
                    yield _notice(record)
                    good += 1
            except ValueError as error:
                bad.append(Problem(name, number, str(error)))
                if len(bad) > _HOPELESS_ROWS + good:
                    break
            except NidsError as error:
                raise NidsError(f"{name}: {error}") from None
    except Damaged as error:
        bad.append(Problem(name, number + 1, str(error)))
    if len(bad) > good:
        raise NidsError(f"{name}: not a usable notice.log; line {bad[0].line}: {bad[0].cause}")
    for problem in bad:
        problems.add(problem)


def _lines(path: Path) -> Iterator[str]:
    rest = b""
    for block in blocks(path):
        *whole, rest = (rest + block).split(b"\n")
        yield from map(line_text, whole)
        if len(rest) > MAX_LINE:
            raise NidsError(f"{display_name(path)}: a line is longer than {MAX_LINE >> 20} MB")
    yield line_text(rest)


class _Rows:
    """Follows a file's headers."""

    def __init__(self) -> None:
        self._directives: dict[str, str] = {}
        self._header: Header | None = None

    def record(self, line: str) -> dict[str, Any] | None:
        """The columns that are set; None if the line is not a row."""
        if is_comment(line):
            note_directive(self._directives, line)
            return None
        if line.startswith("{"):
            return flatten(parse_object(line))
        if line[0] not in "0123456789" and names_columns(line, "note", "ts"):
            self._header, self._directives = Header({NAMES: line}), {}
            return None
        if "fields" in self._directives:
            self._header, self._directives = Header(self._directives), {}
            if "note" not in self._header.names:
                raise NidsError("not a notice.log; `nids-plugin scan` makes one from a conn.log")
        if not self._header:
            raise ValueError("no #fields line comes before it")
        pairs = zip(self._header.names, self._header.values(line) or (), strict=False)
        return {name: _unescape(value) for name, value in pairs if value not in self._header.unset}


def _unescape(text: str) -> str:
    if "\\" not in text:
        return text
    raw = _ESCAPES.sub(lambda match: match[2] or bytes([int(match[1], 16)]), text.encode())
    return raw.decode(errors="backslashreplace")


def _notice(record: dict[str, Any]) -> Notice:
    # In Zeek's own notice.log our columns start with nids.
    record = {name.removeprefix("nids_"): value for name, value in record.items()}
    if not record.get("note"):
        raise ValueError("no note; `nids-plugin scan` makes a notice.log from a conn.log")
    ts = spellings.moment(str(record.get("ts", "")))
    ts = ts / 1000 if ts >= 1e11 else ts
    if not 0 <= ts < LAST_TIME:
        raise ValueError(f"ts is '{str(record.get('ts', ''))[:60]}', not a possible time")
    port = _number(record, "p", 65535)
    return Notice(
        ts=ts,
        note=_text(record["note"]),
        msg=_text(record.get("msg")),
        sub=_text(record.get("sub")),
        uid=_text(record.get("uid")) or None,
        src=_address(_text(record.get("src"))),
        dst=_address(_text(record.get("dst"))),
        p=None if port is None else int(port),
        proto=_text(record.get("proto")) or None,
        n=int(_number(record, "n", 2**64) or 0),
        confidence=_number(record, "confidence", 1),
        technique=_text(record.get("technique")) or None,
        uids=_items(record.get("uids")),
        sources=tuple(filter(None, map(_address, _items(record.get("sources"))))),
        incident=_text(record.get("incident")),
        repeat=int(_number(record, "repeat", 2**64) or 0),
        sensor=_text(record.get("sensor")) or None,
    )


def _text(value: Any) -> str:
    text = "" if value is None else str(value)
    return text if text.isprintable() and len(text) <= 2000 else printable(text, 2000)


def _items(value: Any) -> tuple[str, ...]:
    if not value:
        return ()
    return tuple(map(_text, value if isinstance(value, list) else str(value).split(",")))


def _number(record: dict[str, Any], name: str, high: float) -> float | None:
    if record.get(name) in (None, ""):
        return None
    number = spellings.seconds(str(record[name]))
    if not 0 <= number <= high:
        raise ValueError(f"{name} is '{str(record[name])[:60]}', not a possible number")
    return number


@lru_cache(maxsize=1 << 16)
def _address(text: str) -> str | None:
    """Checked, because it ends up in the settings file. A %zone could hold any text."""
    try:
        return str(ipaddress.ip_address(text.partition("%")[0])) if text else None
    except ValueError:
        raise ValueError(f"'{text[:60]}' is not an address") from None
