"""The [[allow]] entries of the settings file: traffic that looks like an attack and is not."""

from __future__ import annotations

import datetime as dt
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from nids_plugin.errors import NidsError, printable
from nids_plugin.families import FAMILIES
from nids_plugin.networks import Networks

_MATCHING_KEYS = ("note", "src", "dst", "port")
_KEYS = (*_MATCHING_KEYS, "reason", "expires")
_OTHER_NAMES = {"class": "note", "p": "port", "ports": "port"}
# A class goes by its label or its notice, with or without the module: scan, Scan, NIDS::Scan.
_NOTES = {
    name.lower(): family.note
    for label, family in FAMILIES.items()
    for name in (label, family.note, family.note.removeprefix("NIDS::"))
}


@dataclass(frozen=True)
class Entry:
    """Matches the flows that meet all of its conditions. None is no condition."""

    reason: str
    notes: frozenset[str] | None
    src: Networks | None
    dst: Networks | None
    ports: np.ndarray | None  # a flag for each port
    expires: float

    def matches(self, rows: np.ndarray) -> np.ndarray:
        matched = rows["ts"] < self.expires
        if self.src is not None:
            matched &= self.src.contain(rows["src_hi"], rows["src_lo"])
        if self.dst is not None:
            matched &= self.dst.contain(rows["dst_hi"], rows["dst_lo"])
        if self.ports is not None:
            matched &= self.ports[rows["dst_port"]]
        return matched


class AllowList:
    """Mutes the flows that any entry matches."""

    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        self.entries = tuple(entries)

    def __len__(self) -> int:
        return len(self.entries)

    @classmethod
    def from_settings(cls, tables: Iterable[Mapping[str, Any]]) -> AllowList:
        """Check every entry: one that is misread would mute more than was meant."""
        entries = []
        for number, table in enumerate(tables, 1):
            try:
                entries.append(_entry(table))
            except (ValueError, NidsError) as error:
                raise NidsError(f"allow-list entry {number}: {printable(error)}") from None
        return cls(entries)

    def mutes(self, note: str, rows: np.ndarray) -> np.ndarray:
        """Which flows of this class are allowed. In `rows`, src attacks and dst is the victim."""
        muted = np.zeros(len(rows), bool)
        for entry in self.entries:
            if entry.notes is None or note in entry.notes:
                muted |= entry.matches(rows)
        return muted


def _entry(given: Mapping[str, Any]) -> Entry:
    table = {_OTHER_NAMES.get(key.lower(), key.lower()): value for key, value in given.items()}
    if len(table) < len(given):
        raise ValueError("a key is given twice")
    if unknown := [key for key in table if key not in _KEYS]:
        raise ValueError(
            f"unknown key {unknown[0]}; the keys are {', '.join(_KEYS)}, "
            "and other settings go above the first [[allow]]"
        )
    if not isinstance(table.get("reason"), str) or not table["reason"].strip():
        raise ValueError('it needs a reason, such as reason = "our vulnerability scanner"')
    items = {key: _items(key, table[key]) for key in _MATCHING_KEYS if key in table}
    if not items:
        raise ValueError(f"it would mute everything; give one of {', '.join(_MATCHING_KEYS)}")
    return Entry(
        reason=table["reason"],
        notes=frozenset(map(_note, items["note"])) if "note" in items else None,
        src=Networks(items["src"]) if "src" in items else None,
        dst=Networks(items["dst"]) if "dst" in items else None,
        ports=_ports(items["port"]) if "port" in items else None,
        expires=_expiry(table["expires"]) if "expires" in table else math.inf,
    )


def _items(key: str, value: Any) -> list[str]:
    """One value, a list, or text with commas."""
    given = value if isinstance(value, list) else [value]
    items = [part.strip() for item in given for part in str(item).split(",") if part.strip()]
    if not items:
        raise ValueError(f"{key} is empty")
    return items


def _note(name: str) -> str:
    if name.lower() not in _NOTES:
        notes = ", ".join(family.note for family in FAMILIES.values())
        raise ValueError(f"'{name}' is not one of {notes}")
    return _NOTES[name.lower()]


def _ports(items: list[str]) -> np.ndarray:
    flags = np.zeros(1 << 16, bool)
    for item in items:
        match = re.fullmatch(r"(\d{1,5})(?: *- *(\d{1,5}))?", item)
        low, high = (int(match[1]), int(match[2] or match[1])) if match else (1, 0)
        if not low <= high < len(flags):
            raise ValueError(f"'{item}' is not a port or a range such as 8000-8100")
        flags[low : high + 1] = True
    return flags


def _expiry(value: Any) -> float:
    """A date lasts to its end. Both dates and times are in UTC unless they say otherwise."""
    text = re.sub("Z$", "+00:00", str(value).strip())
    try:
        moment = dt.datetime.fromisoformat(text if "-" in text else "")
    except ValueError:
        raise ValueError(f"expires is '{value}', not a date such as 2030-12-31") from None
    seconds = moment.replace(tzinfo=moment.tzinfo or dt.timezone.utc).timestamp()
    return seconds if ":" in text else seconds + 86_400
