"""Reads notices back from a notice.log: ours or Zeek's, TSV or JSON, rotated or not."""

from __future__ import annotations

import ipaddress
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from nids_plugin.errors import printable
from nids_plugin.notices import Notice
from nids_plugin.readers import Problems, find_logs, spellings
from nids_plugin.readers.columns import LAST_TIME
from nids_plugin.readers.files import Refusals, parse_file
from nids_plugin.readers.records import RecordParser
from nids_plugin.readers.unpack import display_name

_WRONG_FILE = "not a notice.log; `nids-plugin scan` makes one from a conn.log"


def read_notices(paths: Iterable[str | Path], problems: Problems) -> Iterator[Notice]:
    """Every script's notices, with all their text made printable."""
    files = find_logs(paths, "notice")
    refusals = Refusals(len(files), problems)
    for file in files:
        parser = RecordParser(display_name(file), problems, _notice, "note", _WRONG_FILE)
        yield from refusals.guard(parse_file(file, parser))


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
