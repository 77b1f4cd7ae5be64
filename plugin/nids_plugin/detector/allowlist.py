"""The [[allow]] entries of the settings file: traffic that looks like an attack and is not."""

from __future__ import annotations

import datetime as dt
import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nids_plugin.errors import NidsError, printable
from nids_plugin.families import FAMILIES
from nids_plugin.flows import LOCAL
from nids_plugin.networks import Networks, parse_network
from nids_plugin.units import DAY

OUTSIDE = "outside"  # as src: any address that is not on a home network
DOMAIN = re.compile(r"(?=.{1,253}$)[a-z0-9_][a-z0-9_-]*(\.[a-z0-9_-]+)*")
_MATCHING_KEYS = ("note", "src", "dst", "port", "domain")
_KEYS = (*_MATCHING_KEYS, "reason", "starts", "expires")
_MANY: Collection[str | None] = (None,)
_OTHER_NAMES = {"class": "note", "p": "port", "ports": "port"}
# A class goes by its label or its notice, with or without the module: scan, Scan, NIDS::Scan.
_NOTES = {
    name.lower(): family.note
    for label, family in FAMILIES.items()
    for name in (label, family.note, family.note.removeprefix("NIDS::"))
}
_SHORTEST_PREFIX = {4: 8, 6: 32}  # that a site is given, by IP version


@dataclass(frozen=True)
class Entry:
    """Matches the flows that meet all of its conditions. None is no condition."""

    reason: str
    notes: frozenset[str] | None
    src: Networks | None
    outside_only: bool  # src = "outside"
    dst: Networks | None
    ports: np.ndarray | None  # a flag for each port
    domains: frozenset[str] | None
    starts: float
    expires: float

    def is_for(self, note: str) -> bool:
        return self.notes is None or note in self.notes

    def matches(self, rows: np.ndarray, domains: Sequence[str | None] | None) -> np.ndarray:
        matched = (rows["ts"] >= self.starts) & (rows["ts"] < self.expires)
        if self.outside_only:
            matched &= rows["src_local"] != LOCAL
        if self.src is not None:
            matched &= self.src.contain(rows["src_hi"], rows["src_lo"])
        if self.dst is not None:
            matched &= self.dst.contain(rows["dst_hi"], rows["dst_lo"])
        if self.ports is not None:
            matched &= self.ports[rows["dst_port"]]
        if self.domains is not None:
            for at in np.flatnonzero(matched).tolist():
                matched[at] = domains is not None and self.has_domain(domains[at])
        return matched

    def has_port(self, port: int | None) -> bool:
        return self.ports is None or (port is not None and bool(self.ports[port]))

    def has_domain(self, name: str | None) -> bool:
        if self.domains is None:
            return True
        labels = (name or "").lower().removesuffix(".").split(".")
        return any(".".join(labels[at:]) in self.domains for at in range(len(labels)))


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

    def mutes(
        self, note: str, rows: np.ndarray, domains: Sequence[str | None] | None = None
    ) -> np.ndarray:
        """Which flows of this class are allowed.

        In `rows`, src attacks and dst is the victim. `domains` has each row's name, if it has one.
        """
        muted = np.zeros(len(rows), bool)
        for entry in self.entries:
            if entry.is_for(note):
                muted |= entry.matches(rows, domains)
        return muted

    def covers(
        self,
        note: str,
        *,
        ts: float,
        sources: Collection[str] | None,
        targets: Collection[str] | None,
        port: int | None,
        domain: str | None = None,
        outside: bool = False,
        first_seen: float | None = None,
    ) -> bool:
        """Whether the entries, between them, mute all of an incident that was last seen at `ts`.

        `sources` and `targets` are complete lists, and `port` is its only port. None stands for
        many, which only an entry without a condition on that part matches. `outside` says that
        no source is on a home network.
        """
        began = ts if first_seen is None else first_seen
        entries = [
            entry
            for entry in self.entries
            if entry.is_for(note)
            and entry.starts <= began
            and ts < entry.expires
            and (outside or not entry.outside_only)
            and entry.has_port(port)
            and entry.has_domain(domain)
        ]
        for source in sources or _MANY:
            allowed = [entry.dst for entry in entries if _within(source, entry.src)]
            for target in targets or _MANY:
                if not any(_within(target, networks) for networks in allowed):
                    return False
        return True


def _within(address: str | None, networks: Networks | None) -> bool:
    return networks is None or (address is not None and address in networks)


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
    outside_only = [item.lower() for item in items.get("src", ())] == [OUTSIDE]
    entry = Entry(
        reason=table["reason"],
        notes=frozenset(map(_note, items["note"])) if "note" in items else None,
        src=_networks(items["src"]) if "src" in items and not outside_only else None,
        outside_only=outside_only,
        dst=_networks(items["dst"]) if "dst" in items else None,
        ports=_ports(items["port"]) if "port" in items else None,
        domains=frozenset(map(_domain, items["domain"])) if "domain" in items else None,
        starts=_time("starts", table["starts"], 0) if "starts" in table else -math.inf,
        expires=_time("expires", table["expires"], DAY) if "expires" in table else math.inf,
    )
    if entry.expires <= entry.starts:
        raise ValueError("it expires before it starts")
    return entry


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


def _networks(items: list[str]) -> Networks:
    """A slip such as /2 for /32 would mute a quarter of the Internet.

    A host's address with the length of a real network, as in 10.0.0.5/24, is that network.
    """
    for item in items:
        network, address = parse_network(item), item.partition("/")[0]
        is_its_start = parse_network(address).network_address == network.network_address
        if not is_its_start and network.prefixlen < _SHORTEST_PREFIX[network.version]:
            raise ValueError(
                f"'{item}' is neither one address nor the start of a network: write {address} "
                f"for that host, or {network} for all {network.num_addresses:,} addresses"
            )
    return Networks(items)


def _domain(item: str) -> str:
    name = item.lower().removeprefix("*").strip(".")
    if not DOMAIN.fullmatch(name):
        raise ValueError(f"'{item}' is not a domain such as example.com or xn--bcher-kva.example")
    return name


def _ports(items: list[str]) -> np.ndarray:
    flags = np.zeros(1 << 16, bool)
    for item in items:
        match = re.fullmatch(r"(\d{1,5})(?: *- *(\d{1,5}))?", item)
        low, high = (int(match[1]), int(match[2] or match[1])) if match else (1, 0)
        if not low <= high < len(flags):
            raise ValueError(f"'{item}' is not a port or a range such as 8000-8100")
        flags[low : high + 1] = True
    return flags


def _time(key: str, value: Any, into_day: float) -> float:
    """In UTC unless it says otherwise. A bare date stands for `into_day` seconds into that day."""
    text = re.sub("Z$", "+00:00", str(value).strip())
    try:
        moment = dt.datetime.fromisoformat(text if "-" in text else "")
    except ValueError:
        raise ValueError(f"{key} is '{value}', not a date such as 2030-12-31") from None
    seconds = moment.replace(tzinfo=moment.tzinfo or dt.timezone.utc).timestamp()
    return seconds if ":" in text else seconds + into_day
