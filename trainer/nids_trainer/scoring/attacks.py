"""A labelled attack in a real capture: when it is named, and how it is moved into another site."""

from __future__ import annotations

import csv
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from nids_plugin import arrays
from nids_plugin.events import LOG, Events
from nids_plugin.families import FAMILIES
from nids_plugin.features.home import mark_local
from nids_plugin.flows import LOCAL, REMOTE, Flows, address_halves, address_text
from nids_plugin.networks import PRIVATE, Networks
from nids_plugin.notices import Notice
from nids_plugin.readers import Merge

# One channel often carries both, and its label is then a matter of taste.
_COUNT_FOR_EACH_OTHER = ("c2", "exfiltration")
_STARTS_AFTER = 0.25  # of the other site's flows
_OF_A_GATEWAY = ("dns", "ssl", "http")


@dataclass(frozen=True)
class Attack:
    """One line of attacks.csv."""

    site: str
    group: str
    family: str
    src: str
    dsts: frozenset[str]
    ports: tuple[int, ...]  # none: any
    domain: str

    @property
    def is_channel(self) -> bool:
        return self.family in _COUNT_FOR_EACH_OTHER

    def is_named_by(self, notice: Notice) -> bool:
        """The notice is of its class, and has its source and one of its addresses or its domain."""
        families = _COUNT_FOR_EACH_OTHER if self.is_channel else (self.family,)
        return (
            any(notice.note == FAMILIES[family].note for family in families)
            and self.src in (notice.src, *notice.sources)
            and self._leads_to([notice.dst, *notice.targets], notice.domain)
        )

    def rank_among(self, rows: Sequence[Mapping[str, Any]]) -> int | None:
        """Its first place in what `hunt` lists, from 1."""
        for rank, row in enumerate(rows, 1):
            if self.src in row["sources"] and self._leads_to(row["targets"], row["domain"]):
                return rank
        return None

    def _leads_to(self, addresses: Sequence[str | None], domain: str | None) -> bool:
        if (
            self.domain
            and domain
            and (_is_under(domain, self.domain) or _is_under(self.domain, domain))
        ):
            return True
        return not self.dsts.isdisjoint(addresses)


def _is_under(name: str, domain: str) -> bool:
    return f".{name}".endswith(f".{domain}")


def read_attacks(path: Path) -> list[Attack]:
    with path.open(newline="") as file:
        return [
            Attack(
                row["site"], row["group"], row["family"], row["src"], frozenset(row["dst"].split()),
                tuple(map(int, row["port"].split())), row["domain"],
            )
            for row in csv.DictReader(file)
        ]  # fmt: skip


def moved(attack: Attack, capture: Flows, site: Flows) -> tuple[Attack, Flows]:
    """The site's traffic with the attack's in it, now done by the site's busiest host.

    The site loses those of its DNS, TLS and HTTP logs that the capture lacks. Otherwise the attack
    alone would seem to go without look-ups, and stand out for that.
    """
    flows = capture.take(np.flatnonzero(_is_of(attack, capture.rows)))
    events = _events_of(attack, capture.events) if capture.events else None
    tables = [flows.rows, *([events.rows] if events else [])]
    began = min(rows["ts"][rows["src_port"] > 0].min(initial=np.inf) for rows in tables)
    shift = np.quantile(site.rows["ts"], _STARTS_AFTER) - began if np.isfinite(began) else 0
    host = _busiest_host(site) if attack.src in Networks(PRIVATE) else attack.src
    for rows in tables:
        rows["ts"] += shift
        for side in ("src", "dst"):
            own = _among(rows, side, [attack.src])
            rows[f"{side}_hi"][own], rows[f"{side}_lo"][own] = address_halves(host)

    merge = Merge()
    merge.add(1, _without_logs(site, [log for log in _OF_A_GATEWAY if not _has(capture, log)]))
    if events:
        merge.add(0, Flows.of_events(events))
    if len(flows):
        merge.add(2, flows)
    return replace(attack, src=host), Flows.concat(list(merge.take(waiting_for=())))


def _among(rows: np.ndarray, side: str, addresses: Sequence[str] | frozenset[str]) -> np.ndarray:
    return Networks(addresses).contain(rows[f"{side}_hi"], rows[f"{side}_lo"])


def _is_of(attack: Attack, rows: np.ndarray) -> np.ndarray:
    between = _among(rows, "src", [attack.src]) & _among(rows, "dst", attack.dsts)
    return between & np.isin(rows["dst_port"], attack.ports) if attack.ports else between


def _events_of(attack: Attack, events: Events) -> Events:
    """Those inside its connections, the look-ups that led to them, and the certificates."""
    log = events.rows["log"]
    wanted = _is_of(attack, events.rows) | (log == LOG["x509"])
    lookups = np.flatnonzero(log == LOG["dns"])
    answers = arrays.take(events.detail, lookups).to_pylist()
    wanted[lookups] |= np.array([not attack.dsts.isdisjoint(a.split(",")) for a in answers], bool)
    return events.take(np.flatnonzero(wanted))


def _has(flows: Flows, log: str) -> bool:
    return flows.events is not None and bool((flows.events.rows["log"] == LOG[log]).any())


def _without_logs(flows: Flows, logs: Sequence[str]) -> Flows:
    if flows.events is None:
        return flows
    kept = np.flatnonzero(~np.isin(flows.events.rows["log"], [LOG[log] for log in logs]))
    return replace(flows, events=flows.events.take(kept) if len(kept) else None)


def _busiest_host(site: Flows) -> str:
    """The local host with the most answered connections to the outside."""
    rows = site.rows.copy()
    mark_local(rows)
    outwards = (rows["src_local"] == LOCAL) & (rows["dst_local"] == REMOTE)
    rows = rows[outwards & (rows["dst_packets"] > 0) & (rows["src_hi"] == 0)]
    hosts, counts = np.unique(rows["src_lo"], return_counts=True)
    return address_text(0, hosts[counts.argmax()])
