"""When a case has enough evidence: which flows it rests on, and whom they point to."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from nids_plugin.detector.incidents.tally import same_case
from nids_plugin.flows import ICMP, ICMP6, LOCAL, TCP, UDP, address_text
from nids_plugin.model.history import REACH, SIZE, History

PROTOCOLS = {TCP: "tcp", UDP: "udp", ICMP: "icmp", ICMP6: "icmp"}
_NEARLY_ALL = 0.8


@dataclass(frozen=True)
class Parties:
    flagged: np.ndarray  # places in the history
    flows: np.ndarray  # those, and the attack's first flows, which nothing gave away yet
    src: str | None  # unset where they are many
    dst: str | None
    port: int | None
    proto: str | None
    outsider: bool


def find_parties(history: History, rule: np.void, number: int) -> Parties | None:
    """Of the case that flow `number` completes; None if most like flows got another verdict."""
    places = same_case(history.facts, rule, number, max(number - REACH, 0)) % SIZE
    places = places[history.clocks[places] >= history.clocks[number % SIZE] - 2 * rule["fades"]]
    verdicts, facts = history.verdicts, history.facts
    family, uncounted = verdicts["family"][places], verdicts["incident"][places] == 0
    own = family == verdicts["family"][number % SIZE]
    flagged = places[own & uncounted]

    # Like flows: the same protocol and outcome, and the same victim or port.
    shape = facts["port"][places] >> 16 << 8 | facts["outcome"][places]
    alike = np.isin(shape, shape[own])
    alike &= np.isin(facts["dst"][places], facts["dst"][flagged]) | (
        np.isin(facts["port"][places], facts["port"][flagged]) & (facts["outcome"][places] < 2)
    )
    start, began = facts["start"][places], facts["start"][flagged]
    # Between the same hosts and port, an earlier attack's verdicts count against this one too.
    rivals = (start >= began.min()) | ((family > 0) & rule["key"].all())
    others = family[alike & ~own & rivals]
    if (others != 0).sum() > len(flagged) or (others == 0).sum() > 2 * len(flagged):
        return None
    early = alike & uncounted & (family >= 0) & (start >= began.min() - np.ptp(began) * 2 - 1)

    row = history.rows[flagged]
    src, dst, port = (_commonest(facts[name][flagged]) for name in ("src", "dst", "port"))
    proto = _commonest(row["proto"])
    return Parties(
        flagged,
        places[early | (own & uncounted)],
        None if src is None else address_text(row["src_hi"][src], row["src_lo"][src]),
        None if dst is None else address_text(row["dst_hi"][dst], row["dst_lo"][dst]),
        None if port is None else int(facts["port"][flagged[port]] & 0xFFFF),
        None if proto is None else PROTOCOLS.get(row["proto"][proto]),
        bool(row["src_local"][-1] != LOCAL),
    )


def _commonest(values: np.ndarray) -> int | None:
    """Where the value that nearly all have first stands."""
    _, first, counts = np.unique(values, return_index=True, return_counts=True)
    return int(first[counts.argmax()]) if counts.max() >= _NEARLY_ALL * len(values) else None
