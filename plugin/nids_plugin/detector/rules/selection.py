"""A batch as the rules see it: each picks the few flows or events that concern it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nids_plugin import arrays
from nids_plugin.detector.finding import Finding
from nids_plugin.detector.rules.keys import key_of, text_keys
from nids_plugin.detector.rules.pacing import Due
from nids_plugin.detector.rules.spelling import SPELLING, spelling_of
from nids_plugin.events import EVENT, LOG, Events
from nids_plugin.features.maker import Described
from nids_plugin.flows import LOCAL, TCP, UDP, Flows, address_text

IsInside = Callable[[np.ndarray, np.ndarray], np.ndarray]

_PROTOCOLS = {TCP: "tcp", UDP: "udp"}
_LINK_PORTS = (137, 5353, 5355)  # NetBIOS, mDNS and LLMNR, which no resolver carries further
_NO_EVENTS = Events.of(np.zeros(0, EVENT))
# A place in the stream is a position, then an event's number. A flow comes after its events.
_EVENT_BITS = 32
_AFTER_THE_EVENTS = (1 << _EVENT_BITS) - 1

_address_text = lru_cache(maxsize=1 << 14)(address_text)


class Placed(NamedTuple):
    place: int  # in the stream
    finding: Finding


@dataclass(frozen=True)
class Selection:
    """Some flows, or some events, in the stream's order. A column is copied only if it is used."""

    table: np.ndarray  # all of the batch's, of ROW or of EVENT
    texts: Mapping[str, pa.Array]
    index: np.ndarray
    is_inside: IsInside

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, column: str) -> np.ndarray:
        return self.table[column][self.index]

    def where(self, wanted: np.ndarray) -> Selection:
        """Those that a mask, or a list of places, picks."""
        return replace(self, index=self.index[wanted])

    def text(self, column: str) -> pa.Array:
        return arrays.take(self.texts[column], self.index)

    def text_at(self, column: str, at: int) -> str:
        return str(self.texts[column][int(self.index[at])])

    def matches(self, column: str, pattern: str) -> np.ndarray:
        """Whose text holds the pattern, in either case."""
        if not len(self):
            return np.zeros(0, bool)
        found = pc.match_substring_regex(self.text(column), pattern, ignore_case=True)
        return arrays.truths(found)

    @property
    def of_flows(self) -> bool:
        return self.table.dtype != EVENT

    @cached_property
    def ts(self) -> np.ndarray:
        """When each was logged: for a flow that is its end."""
        return self["ts"] + self["duration"] if self.of_flows else self["ts"]

    @cached_property
    def place(self) -> np.ndarray:
        """Numbers that put flows and events into one order."""
        if self.of_flows:
            return self.index << _EVENT_BITS | _AFTER_THE_EVENTS
        return self["position"].astype(np.int64) << _EVENT_BITS | self.index

    @cached_property
    def src(self) -> np.ndarray:
        """A key for the client: its address on its VLAN."""
        return key_of(self["src_hi"], self["src_lo"], self["vlan"])

    @cached_property
    def dst(self) -> np.ndarray:
        return key_of(self["dst_hi"], self["dst_lo"], self["vlan"])

    @cached_property
    def pair(self) -> np.ndarray:
        return key_of(self.src, self.dst)

    def inside(self, side: str) -> np.ndarray:
        """Whose "src" or "dst" is on a home network."""
        if self.of_flows:
            return self[f"{side}_local"] == LOCAL
        return self.is_inside(self[f"{side}_hi"], self[f"{side}_lo"])

    def inbound(self) -> np.ndarray:
        return ~self.inside("src") & self.inside("dst")

    def address(self, side: str, at: int) -> str:
        row = self.table[self.index[at]]
        return _address_text(int(row[f"{side}_hi"]), int(row[f"{side}_lo"]))

    def finding(self, at: int, **said: Any) -> Placed:
        """A finding between the parties of one of these. `said` has its other fields."""
        one = self.where(np.array([at]))
        place, uid = int(one.place[0]), one.text_at("uid", 0)
        finding = Finding(
            position=place >> _EVENT_BITS,
            ts=float(one.ts[0]),
            src=one.address("src", 0),
            insider=bool(one.inside("src")[0]),
            dst=one.address("dst", 0),
            port=int(one["dst_port"][0]),
            src_port=int(one["src_port"][0]),
            proto=_PROTOCOLS.get(int(one["proto"][0])),
            vlan=int(one["vlan"][0]),
            uids=(uid,) if uid else (),
            **said,
        )
        return Placed(place, finding)

    def report(self, due: Due, **said: Any) -> Placed:
        """The finding that a rule's pacing asks for."""
        return self.finding(due.at, first_seen=due.first_seen, n=due.n, **said)


class Batch:
    def __init__(self, flows: Flows, described: Described, is_inside: IsInside) -> None:
        self.rows = described.rows
        self._uid = flows.uid
        self._events = flows.events or _NO_EVENTS
        self._is_inside = is_inside
        # As arrays of their own, these are quick for every rule to go through.
        self._ports = self.rows["dst_port"].copy()
        self._logs = self._events.rows["log"].copy()

    def flows(self, *ports: int) -> Selection:
        """The flows to any of these ports."""
        index = _among(self._ports, ports)
        return Selection(self.rows, {"uid": self._uid}, index, self._is_inside)

    def events(self, *logs: str) -> Selection:
        """The events of any of these logs."""
        index = _among(self._logs, tuple(LOG[log] for log in logs))
        return Selection(self._events.rows, self._events.texts, index, self._is_inside)

    @cached_property
    def lookups(self) -> tuple[Selection, np.ndarray]:
        """The DNS queries, but for those of outsiders to the site, and their names' SPELLING."""
        queries = self.events("dns")
        if not len(queries):
            return queries, np.zeros(0, SPELLING)
        queries = queries.where(~np.isin(queries["dst_port"], _LINK_PORTS) & ~queries.inbound())
        return queries, spelling_of(queries.text("name"))

    @cached_property
    def requests(self) -> Selection:
        return self.events("http")

    @cached_property
    def paths(self) -> np.ndarray:
        """A key for the path of each of the `requests`."""
        return text_keys(self.requests.text("detail"))

    def first_time(self) -> float | None:
        """When the first of its flows and events was logged."""
        events = self._events.rows
        if len(events) and events[0]["position"] == 0:
            return float(events[0]["ts"])
        if len(self.rows):
            return float(self.rows[0]["ts"] + self.rows[0]["duration"])
        return None


def _among(column: np.ndarray, values: tuple[int, ...]) -> np.ndarray:
    wanted = np.zeros(len(column), bool)
    for value in values:
        wanted |= column == value
    return np.flatnonzero(wanted)
