"""An open incident's counts, which the per-flow loop adds to."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from nids_plugin.features.facts import REFUSED, UNANSWERED
from nids_plugin.features.slots import mix
from nids_plugin.flows import address_text
from nids_plugin.kernels import kernel

MOST_OPEN = 1 << 13  # incidents
TARGETS_LISTED = 100
SOURCES_LISTED = 10
_SOURCES_WATCHED = 16
_MARKS, _MARKS_A_LINE = 1 << 21, 8
_HOST, _SOURCE, _PORT, _KINDS_OF_MARK = range(4)

_ADDRESS = np.dtype([("hi", "u8"), ("lo", "u8")])
# The space-saving count: a newcomer takes the smallest one's place, and its bytes as `inherited`.
_SENDER = np.dtype([("hi", "u8"), ("lo", "u8"), ("bytes", "f8"), ("inherited", "f8")])
TALLY = np.dtype(
    [
        ("serial", "i8"),  # of its incident; 0 in a free slot
        ("flows", "i8"),
        ("found", "i8"),  # flows or events that rules have counted
        ("hosts", "i8"),
        ("ports", "i8"),
        ("sources", "i8"),
        ("unanswered", "i8"),
        ("refused", "i8"),
        ("reflected", "i8"),
        ("flagged", "i8"),
        ("confidence", "f8"),  # summed over the flagged
        ("bytes", "f8"),
        ("first", "f8"),  # in the log's time
        ("last", "f8"),
        ("opened", "f8"),  # on the detector's clock
        ("clock", "f8"),  # at its latest flow
        ("listed", "i8"),  # how many of its `targets` are filled
        ("ranks_sources", "i8"),  # whether its `senders` are kept
    ]
)


class Tallies(NamedTuple):
    """All but `marks` have a row for each open incident."""

    tallies: np.ndarray
    targets: np.ndarray
    senders: np.ndarray
    marks: np.ndarray  # the hosts and ports that each incident has counted


def new_tallies() -> Tallies:
    return Tallies(
        np.zeros(MOST_OPEN, TALLY),
        np.zeros((MOST_OPEN, TARGETS_LISTED), _ADDRESS),
        np.zeros((MOST_OPEN, _SOURCES_WATCHED), _SENDER),
        np.zeros(_MARKS, np.uint32),
    )


def total(tally: np.void) -> int:
    """The model and a rule may both have counted the same flows."""
    return int(max(tally["flows"], tally["found"]))


def targets_of(counts: Tallies, slot: int) -> list[str]:
    listed = counts.targets[slot, : counts.tallies[slot]["listed"]]
    return [address_text(*address) for address in listed.tolist()]


def largest_sources(counts: Tallies, slot: int) -> list[str]:
    senders = counts.senders[slot]
    senders = senders[senders["bytes"] > 0]
    order = np.argsort(senders["inherited"] - senders["bytes"], kind="stable")
    return [address_text(hi, lo) for hi, lo, _, _ in senders[order[:SOURCES_LISTED]].tolist()]


def absorb(counts: Tallies, slot: int, other_slot: int) -> None:
    """Add another tally of the same attack."""
    tally, other = counts.tallies[slot], counts.tallies[other_slot]
    for name in ("flows", "unanswered", "refused", "reflected", "bytes"):
        tally[name] += other[name]
    tally["first"] = min(tally["first"], other["first"])
    tally["last"] = max(tally["last"], other["last"])
    tally["clock"] = max(tally["clock"], other["clock"])
    for hi, lo in counts.targets[other_slot, : other["listed"]]:
        count_target(counts, slot, hi, lo)


@kernel()
def count_flow(counts: Tallies, slot: int, row: np.void, facts: np.void, confidence: float) -> None:
    """Add a flow. One that was not flagged has no confidence."""
    tally = counts.tallies[slot]
    count_time(tally, row["ts"], row["ts"], facts["clock"])
    count_target(counts, slot, row["dst_hi"], row["dst_lo"])
    tally["flows"] += 1
    tally["sources"] += _is_new(counts.marks, facts["src"], tally["serial"], _SOURCE)
    tally["ports"] += _is_new(counts.marks, np.uint64(facts["port"]), tally["serial"], _PORT)
    tally["unanswered"] += facts["outcome"] == UNANSWERED
    tally["refused"] += facts["outcome"] == REFUSED
    tally["reflected"] += facts["reply_only"]
    tally["bytes"] += row["src_bytes"]
    tally["flagged"] += confidence > 0
    tally["confidence"] += confidence
    if tally["ranks_sources"]:
        _rank_source(counts.senders[slot], row)


@kernel()
def count_time(tally: np.void, first: float, last: float, clock: float) -> None:
    has_any = tally["flows"] or tally["found"]
    tally["first"] = min(tally["first"], first) if has_any else first
    tally["last"] = max(tally["last"], last) if has_any else last
    tally["clock"] = max(tally["clock"], clock)


@kernel()
def count_target(counts: Tallies, slot: int, hi: int, lo: int) -> None:
    tally = counts.tallies[slot]
    if _is_new(counts.marks, mix(hi, lo), tally["serial"], _HOST):
        tally["hosts"] += 1
        if tally["listed"] < TARGETS_LISTED:
            target = counts.targets[slot, tally["listed"]]
            target["hi"], target["lo"] = hi, lo
            tally["listed"] += 1


@kernel(inline="always")
def _rank_source(senders: np.ndarray, row: np.void) -> None:
    smallest, size = 0, max(row["src_bytes"], 1.0)
    for at in range(len(senders)):
        if senders[at]["lo"] == row["src_lo"] and senders[at]["hi"] == row["src_hi"]:
            senders[at]["bytes"] += size
            return
        if senders[at]["bytes"] < senders[smallest]["bytes"]:
            smallest = at
    sender = senders[smallest]
    sender["hi"], sender["lo"], sender["inherited"] = row["src_hi"], row["src_lo"], sender["bytes"]
    sender["bytes"] += size


@kernel()
def _is_new(marks: np.ndarray, what: int, serial: int, kind: int) -> bool:
    """Exact until about a million keys have come after this one; then it may count twice."""
    key = mix(what, _KINDS_OF_MARK * serial + kind)
    line = np.int64(key & np.uint64(len(marks) - _MARKS_A_LINE))
    mark = np.uint32(key >> np.uint64(32))
    for at in range(line, line + _MARKS_A_LINE):
        if marks[at] == mark:
            return False
    for at in range(line + _MARKS_A_LINE - 1, line, -1):  # the oldest mark drops out
        marks[at] = marks[at - 1]
    marks[line] = mark
    return True
