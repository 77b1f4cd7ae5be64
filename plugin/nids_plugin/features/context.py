"""Keeps the tables that `tables` declares, in a fixed size, and works out their columns.

Counts fade on four time scales. A flow that is logged late counts as much as it would have by
now, so the order of the rows matters little. A distinct count is exact in the same sense: each
host or port in it has faded since it was last seen, which the finer table knows.
"""

from __future__ import annotations

import math

import numpy as np

from nids_plugin.features.column import SPREAD_STEPS, log2p, record_of
from nids_plugin.features.facts import OPEN, has_failed, key_of
from nids_plugin.features.own import MOST_BYTES, OWN_COLUMNS
from nids_plugin.features.slots import ABSENT, claim, find, look_ahead, mix, new_buckets, set_worth
from nids_plugin.features.tables import FAST, LONG, MID, MOST, SLOW, STATISTICS, TABLES
from nids_plugin.kernels import Number, kernel

MEMORY = 16  # flows that an average spans
_MOST_RECENT_BYTES = 2.0**24
_MOST_GAP_CHANGE = 4  # doublings: one long pause must not make a steady timer look random
_SAME_GAP = 0.05  # doublings, which is about 3%
_NEXT_DOOR = 256  # addresses apart
_FORGOTTEN = 20  # time scales after which nothing is left of a count
_BARELY_FADED = 0.02  # time scales below which two terms of the exponential's series are exact
_TINY = np.float32(1e-6)  # averages stop here: arithmetic on subnormal numbers is very slow
# A key that was often seen outlasts the one-off keys of a spoofed flood, by this many seconds
# for each doubling of its count.
_SECONDS_A_DOUBLING = 600

_COUNTS = (
    "fast", "mid", "slow", "peers_mid", "peers_slow", "ports_mid", "ports_slow", "dead_ends",
    "bytes", "worked",
)  # fmt: skip
_AVERAGES = (
    "failed", "open", "reply_only", "size", "size_spread", "reply", "reply_spread", "gap",
    "gap_spread", "duration", "same_gap", "same_size", "next_door",
)  # fmt: skip
_LATEST = ("last_gap", "gap_before", "last_size")
RECORD = np.dtype(
    [
        ("last", "f8"),
        ("last_address", "u4"),  # its low bits
        *((name, "f4") for name in _COUNTS + _AVERAGES + _LATEST),
    ],
    align=True,
)
# How new a flow's key was to a table: 1 if never seen, 0 if seen just now.
_NOVELTY = np.dtype([("mid", "f4"), ("slow", "f4")])
_FOUND = record_of(statistic.name for statistic in STATISTICS)


class Context:
    """Fills in the CONTEXT_COLUMNS, which follow the OWN_COLUMNS."""

    def __init__(self) -> None:
        self.state = {}
        self._wanted = {}
        for name, table in TABLES.items():
            self.state[f"{name}.buckets"] = new_buckets(table.slots)
            self.state[f"{name}.records"] = np.zeros(table.slots, RECORD)
            places = [list(_FOUND.names or ()).index(s) for s in table.statistics.split()]
            self._wanted[name] = np.array(places, np.uint8)

    def update(
        self, rows: np.ndarray, facts: np.ndarray, own: np.ndarray, features: np.ndarray
    ) -> None:
        """Take in some flows, whose `own` columns are known, and fill in the rest."""
        novelty = {name: np.zeros(len(rows), _NOVELTY) for name in TABLES}
        column = len(OWN_COLUMNS)
        for name, table in TABLES.items():
            _update(
                self.state[f"{name}.buckets"], self.state[f"{name}.records"],
                _keys(facts, *table.scope), rows, facts, own,
                novelty[table.peers_from], novelty[table.ports_from], novelty["channel"],
                novelty[name], self._wanted[name], features, column,
            )  # fmt: skip
            column += len(self._wanted[name])


@kernel()
def _keys(facts: np.ndarray, src: bool, dst: bool, port: bool) -> np.ndarray:
    keys = np.empty(len(facts), np.uint64)
    for i in range(len(facts)):
        keys[i] = key_of(facts[i], src, dst, port)
    return keys


@kernel(inline="always")
def fade(age: Number, scale: Number) -> Number:
    """What is left of a count after `age` seconds."""
    x = np.float32(age * (1 / scale))
    if x < _BARELY_FADED:  # the common case, without the call
        return np.float32(1) - x + np.float32(0.5) * x * x
    return np.float32(math.exp(-x) if x < _FORGOTTEN else 0)


@kernel(inline="always")
def worth_of(clock: float, count: Number) -> float:
    """How much a slot is worth keeping, from when it was last used and how often."""
    return max(clock, 0.0) + _SECONDS_A_DOUBLING * log2p(count)


@kernel(error_model="numpy")
def _update(
    buckets: np.ndarray, records: np.ndarray, keys: np.ndarray, rows: np.ndarray,
    all_facts: np.ndarray, own: np.ndarray, new_peer: np.ndarray, new_port: np.ndarray,
    new_channel: np.ndarray, novelty: np.ndarray, wanted: np.ndarray, features: np.ndarray,
    column: int,
) -> None:  # fmt: skip
    """Add each flow to its record in one table, and write that table's `wanted` statistics."""
    blank, found = np.zeros(1, records.dtype), np.zeros(1, _FOUND)
    found_values = found.view(np.float32)
    for i in range(len(keys)):
        row, facts = rows[i], all_facts[i]
        look_ahead(buckets, records, keys, i)
        slot, new = claim(buckets, keys[i])
        if new:
            records[slot] = blank[0]
            records[slot]["last"] = facts["start"] - _FORGOTTEN * SLOW
        record = records[slot]
        gap = log2p(min(abs(facts["start"] - record["last"]), SLOW) * 1000)
        if new or not facts["repeat"]:
            flows_before = _count(
                record, row, facts, new_peer[i], new_port[i], new_channel[i], novelty[i]
            )
            _average(record, row, facts, own[i], gap, flows_before)
            set_worth(buckets, slot, worth_of(facts["clock"], record["slow"]))

        _report(record, gap, found[0])
        found[0]["asked"] = _asked(buckets, records, facts) if facts["reply_only"] else 0
        for k in range(len(wanted)):
            features[i, np.uint64(column + k)] = found_values[wanted[k]]


@kernel(inline="always")
def _count(
    record: np.void, row: np.void, facts: np.void, new_peer: np.void, new_port: np.void,
    new_channel: np.void, novelty: np.void,
) -> Number:  # fmt: skip
    """Add a flow to the counts, and fill in its `novelty`. Returns the flows before it."""
    one, failed = np.float32(1), np.float32(has_failed(facts))
    # Either the record fades up to this flow, or this flow fades up to the record.
    age = abs(facts["start"] - record["last"])
    fast, mid, slow = fade(age, FAST), fade(age, MID), fade(age, SLOW)
    if facts["start"] >= record["last"]:
        record["last"] = facts["start"]
        novelty["mid"], novelty["slow"] = one - mid, one - slow
        _fade_counts(record, fast, mid, slow)
        record["worked"] *= fade(age, LONG)
        fast = mid = slow = one
    flows_before = record["slow"]
    record["fast"] += fast
    record["mid"] += mid
    record["slow"] += slow
    record["peers_mid"] += mid * new_peer["mid"]
    record["peers_slow"] += slow * new_peer["slow"]
    record["ports_mid"] += mid * new_port["mid"]
    record["ports_slow"] += slow * new_port["slow"]
    record["dead_ends"] += slow * new_channel["slow"] * failed
    record["bytes"] += mid * min(row["src_bytes"], np.float32(MOST_BYTES))
    record["worked"] += one - failed
    return flows_before


@kernel(inline="always")
def _asked(buckets: np.ndarray, records: np.ndarray, facts: np.void) -> Number:
    """In the table `sweep`: how many hosts the target itself has tried on this port."""
    slot = find(buckets, mix(mix(facts["dst"], np.uint64(0)), facts["port"]))
    return np.float32(0) if slot == ABSENT else _capped(records[slot]["peers_slow"])


@kernel(inline="always")
def _fade_counts(record: np.void, fast: Number, mid: Number, slow: Number) -> None:
    record["fast"] *= fast
    record["mid"] *= mid
    record["peers_mid"] *= mid
    record["ports_mid"] *= mid
    record["bytes"] *= mid
    record["slow"] *= slow
    record["peers_slow"] *= slow
    record["ports_slow"] *= slow
    record["dead_ends"] *= slow


@kernel(inline="always")
def _average(
    record: np.void, row: np.void, facts: np.void, own: np.void, gap: Number, before: Number
) -> None:
    """Move the averages towards this flow. A spread or a gap needs a flow `before` this one."""
    one = np.float32(1)
    rate = one / min(before + one, np.float32(MEMORY))
    pair_rate = min(before, one) / min(max(before, one), np.float32(MEMORY))
    sent, received = own["src_bytes"], own["dst_bytes"]
    record["size_spread"] = _towards(record["size_spread"], abs(sent - record["size"]), pair_rate)
    record["reply_spread"] = _towards(
        record["reply_spread"], abs(received - record["reply"]), pair_rate
    )
    gap_change = min(abs(gap - record["gap"]), _MOST_GAP_CHANGE * one)
    gap_rate = pair_rate if before > 1 else np.float32(0)
    record["gap_spread"] = _towards(record["gap_spread"], gap_change, gap_rate)
    record["gap"] += (pair_rate if before > 1 else one) * (gap - record["gap"])
    record["size"] += rate * (sent - record["size"])
    record["reply"] += rate * (received - record["reply"])
    record["duration"] += rate * (own["duration"] - record["duration"])
    record["failed"] = _towards(record["failed"], np.float32(has_failed(facts)), rate)
    record["open"] = _towards(record["open"], np.float32(facts["outcome"] == OPEN), rate)
    record["reply_only"] = _towards(record["reply_only"], np.float32(facts["reply_only"]), rate)

    # A timer with retries has two or three gaps that take turns.
    nearest_gap = min(abs(gap - record["last_gap"]), abs(gap - record["gap_before"]))
    address = np.uint32(row["dst_lo"] & np.uint64(0xFFFFFFFF))
    next_door = 0 < abs(np.int64(address) - np.int64(record["last_address"])) < _NEXT_DOOR
    same_gap, same_size = nearest_gap < _SAME_GAP, sent == record["last_size"]
    record["same_gap"] = _towards(record["same_gap"], np.float32(same_gap), gap_rate)
    record["same_size"] = _towards(record["same_size"], np.float32(same_size), pair_rate)
    record["next_door"] = _towards(record["next_door"], np.float32(next_door), pair_rate)
    record["gap_before"], record["last_gap"] = record["last_gap"], gap
    record["last_size"], record["last_address"] = sent, address


@kernel(inline="always")
def _towards(average: Number, sample: Number, rate: Number) -> Number:
    return max(average + rate * (sample - average), _TINY)


@kernel(inline="always")
def _capped(count: Number) -> Number:
    return log2p(min(count, np.float32(MOST)))


@kernel(inline="always")
def _report(record: np.void, last_gap: Number, out: np.void) -> None:
    """Write each of the STATISTICS."""
    one, steps = np.float32(1), np.float32(SPREAD_STEPS)
    each_flow = one / record["slow"]
    out["flows_fast"] = _capped(record["fast"])
    out["flows_mid"] = _capped(record["mid"])
    out["flows_slow"] = _capped(record["slow"])
    # A source's peers are the hosts that it tried, and a target's peers are its sources.
    out["hosts_mid"] = out["sources_mid"] = _capped(record["peers_mid"])
    out["hosts_slow"] = out["sources_slow"] = _capped(record["peers_slow"])
    out["hosts_share"] = out["sources_share"] = min(record["peers_slow"] * each_flow, one)
    out["ports_mid"] = _capped(record["ports_mid"])
    out["ports_slow"] = _capped(record["ports_slow"])
    out["ports_share"] = min(record["ports_slow"] * each_flow, one)
    out["dead_ends"] = _capped(record["dead_ends"])
    out["surge"] = record["mid"] * each_flow
    out["failed"] = record["failed"]
    out["open"] = record["open"]
    out["reply_only"] = record["reply_only"]
    out["bytes_mid"] = log2p(min(record["bytes"], np.float32(_MOST_RECENT_BYTES)))
    out["size"] = record["size"]
    out["size_spread"] = log2p(record["size_spread"] * steps)
    out["reply_spread"] = log2p(record["reply_spread"] * steps)
    out["gap"] = record["gap"]
    out["gap_spread"] = log2p(record["gap_spread"] * steps)
    out["last_gap"] = last_gap
    out["duration"] = record["duration"]
    out["worked"] = _capped(record["worked"])
    out["same_gap"] = record["same_gap"]
    out["same_size"] = record["same_size"]
    out["next_door"] = record["next_door"]
