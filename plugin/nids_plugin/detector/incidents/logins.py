"""A guesser's flow that is too large to be one more guess, as a finding."""

from __future__ import annotations

from nids_plugin.detector.finding import Finding
from nids_plugin.detector.incidents.parties import PROTOCOLS
from nids_plugin.families import Family
from nids_plugin.flows import LOCAL, address_text
from nids_plugin.model.history import SIZE, History, uid_text
from nids_plugin.phrases import size, span

_CONFIDENCE = 0.8  # a flow's size is less sure than a log's word that the login worked


def login_finding(history: History, number: int, guessing: Family) -> Finding:
    assert guessing.success
    row = history.rows[number % SIZE]
    src, dst = (address_text(row[f"{side}_hi"], row[f"{side}_lo"]) for side in ("src", "dst"))
    port, proto = int(row["dst_port"]), PROTOCOLS.get(row["proto"])
    session = f"sent {size(row['src_bytes'])} and received {size(row['dst_bytes'])}"
    return Finding(
        family=guessing.success,
        position=0,
        first_seen=float(row["ts"]),
        ts=float(row["ts"]),
        src=src,
        insider=bool(row["src_local"] == LOCAL),
        dst=dst,
        port=port,
        src_port=int(row["src_port"]),
        proto=proto,
        vlan=int(row["vlan"]),
        n=1,
        sentence=f"{src} probably got in to {dst} port {port}/{proto} after guessing passwords",
        why=f"one connection {session} in {span(row['duration'])}, far more than any guess",
        confidence=_CONFIDENCE,
        uids=(uid_text(history.uids[number % SIZE]),),
    )
