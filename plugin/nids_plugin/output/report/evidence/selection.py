"""Which rows of the logs belong to an incident."""

from __future__ import annotations

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nids_plugin import arrays
from nids_plugin.detector.incidents.parties import PROTOCOLS
from nids_plugin.events import LOG, Events
from nids_plugin.networks import Networks
from nids_plugin.output.report.incident import ONGOING, Incident
from nids_plugin.phrases import count
from nids_plugin.units import MINUTE

# Around an incident: for the look-up that led to it, and for rows that were written late.
MARGIN = 10 * MINUTE
_ROUNDING = 1.0  # seconds
NAMING_LOGS = [LOG["dns"], LOG["ssl"], LOG["http"]]  # in these, `name` is a host's


class Selection:
    """A notice does not list its flows, so these are all that have its parties and its time."""

    def __init__(self, incident: Incident) -> None:
        self.incident, latest = incident, incident.latest
        self.start, self.end = incident.first_seen - _ROUNDING, incident.last_seen + _ROUNDING
        if incident.is_from_0_1_0:  # which tells only when it was noticed
            self.start -= incident.last_seen - incident.first_seen + MARGIN
        if incident.state == ONGOING:  # the logs may know more than its last notice did
            self.end = incident.active_until
        elif incident.family and incident.family.lingers:  # rules count only every few minutes
            self.end += MARGIN
        # A flow is logged when it ends, and at the latest by the time of the notice.
        self.files_from, self.files_to = self.start - MARGIN, max(self.end, latest.ts) + MARGIN
        self._sources = Networks(incident.sources) if incident.all_sources else None
        self._targets = Networks(incident.targets) if incident.all_targets else None
        self._port = latest.p if incident.keeps_to_its_port else None

    @property
    def has_parties(self) -> bool:
        return self._sources is not None or self._targets is not None

    @property
    def has_both_parties(self) -> bool:
        return self._sources is not None and self._targets is not None

    def describe(self) -> str:
        """'from 10.0.0.5 to any host, port 445'."""
        incident, (source_role, target_role) = self.incident, self.incident.roles
        source = _named(incident.sources, source_role) if self._sources else "any host"
        target = _named(incident.targets, target_role) if self._targets else "any host"
        port = "any port" if self._port is None else f"port {self._port}"
        return f"from {source} to {target}, {port}"

    def flows(self, rows: np.ndarray) -> np.ndarray:
        during = (rows["ts"] <= self.end) & (rows["ts"] + rows["duration"] >= self.start)
        chosen = self._from_source(rows) & self._to_target(rows)
        if self._sources is None and self._targets is not None:
            # Zeek takes the victim of unasked replies for the originator.
            unasked = (rows["src_packets"] == 0) & (rows["dst_packets"] > 0)
            chosen |= unasked & self._targets.contain(rows["src_hi"], rows["src_lo"])
        if proto := self.incident.latest.proto:
            chosen &= np.isin(rows["proto"], [n for n, name in PROTOCOLS.items() if name == proto])
        return during & chosen

    def events(self, events: Events) -> np.ndarray:
        """Those between its parties or about its domain, and the look-ups of its targets."""
        rows = events.rows
        ours = self._from_source(rows) & (rows["ts"] <= self.end)
        if self.incident.latest.domain:
            unnamed = ~np.isin(rows["log"], NAMING_LOGS)
            chosen = self._in_domain(events) | (unnamed & self._to_target(rows))
        else:
            chosen = self._to_target(rows)
        lookups = ours & (rows["log"] == LOG["dns"]) & (rows["ts"] >= self.files_from)
        if self._sources and self._targets and lookups.any():
            targets = "|".join(map(re.escape, self.incident.targets))
            lookups &= _matching(events.detail, f"(^|,)({targets})(,|$)")
            return lookups | (ours & chosen & (rows["ts"] >= self.start))
        return ours & chosen & (rows["ts"] >= self.start)

    def about_other_domains(self, events: Events) -> np.ndarray:
        """What its hosts asked of the same proxy, resolver or server that is not about it."""
        rows = events.rows
        if not self.incident.latest.domain:
            return np.zeros(len(rows), bool)
        named = np.isin(rows["log"], NAMING_LOGS) & _matching(events.name, ".")
        return named & self._from_source(rows) & self._to_target(rows) & ~self._in_domain(events)

    def by_other_hosts(self, rows: np.ndarray, events: Events | None = None) -> np.ndarray:
        """Flows to its destination, or events about its domain, that are not from its sources."""
        if self._sources is None or self._targets is None:
            return np.zeros(len(rows), bool)
        near = (rows["ts"] >= self.files_from) & (rows["ts"] <= self.files_to)
        if events is None:
            there = self._targets.contain(rows["dst_hi"], rows["dst_lo"])
        else:
            there = self._in_domain(events)
        return near & there & ~self._sources.contain(rows["src_hi"], rows["src_lo"])

    def _from_source(self, rows: np.ndarray) -> np.ndarray:
        chosen = np.ones(len(rows), bool)
        if self._sources is not None:
            chosen &= self._sources.contain(rows["src_hi"], rows["src_lo"])
        if vlan := self.incident.latest.vlan:
            chosen &= (rows["vlan"] == vlan) | (rows["vlan"] == 0)  # most logs have no tags
        return chosen

    def _to_target(self, rows: np.ndarray) -> np.ndarray:
        chosen = np.ones(len(rows), bool)
        if self._targets is not None:
            chosen &= self._targets.contain(rows["dst_hi"], rows["dst_lo"])
        if self._port is not None:
            chosen &= rows["dst_port"] == self._port
        return chosen

    def _in_domain(self, events: Events) -> np.ndarray:
        domain = self.incident.latest.domain
        if not domain:
            return np.zeros(len(events), bool)
        named = _flags(pc.ends_with(events.name, f".{domain}"))
        named |= _flags(pc.starts_with(events.name, domain)) & (
            _lengths(events.name) == len(domain)
        )
        return named & np.isin(events.rows["log"], NAMING_LOGS)


def _named(addresses: list[str], role: str) -> str:
    return addresses[0] if len(addresses) == 1 else f"its {count(len(addresses), role)}"


def _matching(texts: pa.Array, pattern: str) -> np.ndarray:
    return _flags(pc.match_substring_regex(texts, pattern))


def _flags(booleans: pa.Array) -> np.ndarray:
    return arrays.values(booleans.cast(pa.uint8()), np.uint8, 0) > 0


def _lengths(texts: pa.Array) -> np.ndarray:
    return np.diff(arrays.text_buffers(texts)[0])
