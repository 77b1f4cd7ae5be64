"""Puts a party among the busy traffic of its own hosts, as a desktop or a NAT gateway does."""

from __future__ import annotations

import numpy as np

from nids_plugin.families import BENIGN
from nids_plugin.flows import SERVICE, TCP
from nids_trainer.data.logs import Log
from nids_trainer.data.simulation.benign import browsing, visits
from nids_trainer.data.simulation.draw import Draw
from nids_trainer.data.simulation.splice import is_local, main_host

_PARTY_FLOWS, _COVER_FLOWS = 250, 1500  # at most; a party's first flows are what is learnt
_PROTOCOL_OF_PORT = {
    21: "ftp", 22: "ssh", 80: "http", 8080: "http", 443: "tls", 3306: "mysql", 3389: "rdp",
}  # fmt: skip


def with_cover(d: Draw, party: Log) -> Log:
    """Its source browses all the while, or its target has visitors."""
    party = party[np.argsort(party.rows["ts"], kind="stable")[:_PARTY_FLOWS]]
    rows, covers = party.rows, []
    source, target = main_host(rows, "src"), main_host(rows, "dst")
    if source.any() and is_local(rows[source][:1], "src")[0]:
        cover = browsing(d)[:_COVER_FLOWS]
        _take_host(cover, rows[source][0], "src")
        covers.append(cover)
    one_service = np.ptp(rows["dst_port"]) == 0 and rows["proto"][0] == TCP
    if target.any() and one_service and is_local(rows[target][:1], "dst")[0] and d.chance(0.7):
        cover = visits(d, d.count(100, _COVER_FLOWS), int(rows["dst_port"][0]))
        _take_host(cover, rows[target][0], "dst")
        covers.append(cover)
    for cover in covers:  # it began before the party did, and lasts as long
        before = np.ptp(rows["ts"]) * d.between(0.1, 1) + d.pick(0, d.between(10, 7200))
        share = (cover["ts"] - cover["ts"].min()) / (np.ptp(cover["ts"]) + 1e-6)
        cover["ts"] = rows["ts"].min() - before + share * (before + np.ptp(rows["ts"]))
    return Log.join([party, *(Log.of(cover, BENIGN) for cover in covers)])


def _take_host(cover: np.ndarray, row: np.void, side: str) -> None:
    for field in (f"{side}_hi", f"{side}_lo", f"{side}_local"):
        cover[field] = row[field]


def on_another_port(d: Draw, party: Log) -> Log:
    """A service on an unusual port, where the sensor still recognises its protocol."""
    rows = party.rows
    port = int(rows["dst_port"][0])
    inside = is_local(rows[:1], "dst")[0]
    if port in _PROTOCOL_OF_PORT and np.ptp(rows["dst_port"]) == 0 and (inside or port == 22):
        talked = rows["dst_packets"] > 1
        if talked.mean() > 0.5:
            rows["dst_port"] = d.port("odd")
            rows["service"][talked] = SERVICE[_PROTOCOL_OF_PORT[port]]
    return party
