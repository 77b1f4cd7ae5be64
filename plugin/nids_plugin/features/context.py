"""What a flow's hosts did lately, in six tables of a fixed size.

Counts fade on three time scales. A flow that is logged late counts as much as it would have by
now, so the order of the rows matters little. A distinct count is exact in the same sense: each
host or port in it has faded since it was last seen, which the finer table knows.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from nids_plugin.features.own import OPEN, OWN_COLUMNS, REFUSED, log2p
from nids_plugin.features.slots import claim, look_ahead, mix, new_buckets, value
from nids_plugin.kernels import Number, kernel

FAST, MID, SLOW = 2.0, 120.0, 4 * 3600.0  # seconds in which a count fades to 1/e
MEMORY = 16  # flows that an average spans
MOST = 1023  # larger counts read the same, so that a month of traffic looks like an hour of it
SPREAD_UNIT = 1 / 32

# What each table can report. A and B stand for the two things that it counts distinctly.
_STATS = (
    "flows_fast", "flows_mid", "flows_slow", "A_mid", "A_slow", "A_share", "B_mid", "B_slow",
    "B_share", "dead_ends", "surge", "failed", "open", "reply_only", "bytes_mid", "size",
    "size_spread", "reply_spread", "gap", "gap_spread", "last_gap", "duration",
)  # fmt: skip
_SUMS = (
    "fast", "mid", "slow", "a_mid", "a_slow", "b_mid", "b_slow", "dead_ends", "bytes", "failed",
    "open", "reply_only", "size", "size_spread", "reply", "reply_spread", "gap", "gap_spread",
    "duration", "unused",
)  # fmt: skip
RECORD = np.dtype([("last", "f8"), ("row", "i8"), *((name, "f4") for name in _SUMS)])


class Table(NamedTuple):
    key: tuple[bool, bool, bool]  # whether the originator, the responder and the port are in it
    slots: int
    counts: dict[str, str]  # what it counts distinctly, and the finer table that knows
    stats: str


# Finer tables come first.
TABLES = {
    "channel": Table(
        (True, True, True), 1 << 17, {},
        "flows_fast flows_mid flows_slow failed open size size_spread reply_spread gap gap_spread"
        " last_gap duration",
    ),
    "pair": Table(
        (True, True, False), 1 << 16, {"ports": "channel"},
        "flows_mid flows_slow ports_mid ports_slow ports_share dead_ends failed",
    ),
    "sweep": Table(
        (True, False, True), 1 << 16, {"hosts": "channel"},
        "flows_slow hosts_mid hosts_slow hosts_share dead_ends failed size_spread reply_spread",
    ),
    "service": Table(
        (False, True, True), 1 << 16, {"sources": "channel"},
        "flows_fast flows_mid sources_mid sources_slow failed open size_spread",
    ),
    "src": Table(
        (True, False, False), 1 << 15, {"hosts": "pair", "ports": "sweep"},
        "flows_fast flows_mid flows_slow hosts_mid hosts_slow ports_slow ports_share dead_ends"
        " failed size_spread gap",
    ),
    "dst": Table(
        (False, True, False), 1 << 15, {"sources": "pair", "ports": "service"},
        "flows_fast flows_mid sources_mid sources_share ports_mid surge failed reply_only"
        " bytes_mid size",
    ),
}  # fmt: skip
CONTEXT_COLUMNS = tuple(
    f"{n}.{stat}" for n, table in TABLES.items() for stat in table.stats.split()
)
_DURATION, _SENT, _RECEIVED = (OWN_COLUMNS.index(c) for c in ("duration", "src_bytes", "dst_bytes"))


def _stat_numbers(table: Table) -> np.ndarray:
    stats = table.stats
    for letter, counted in zip("AB", table.counts, strict=False):
        stats = stats.replace(counted, letter)
    return np.array([_STATS.index(stat) for stat in stats.split()], np.uint8)


class Context:
    """Fills in the CONTEXT_COLUMNS, which follow the OWN_COLUMNS."""

    def __init__(self) -> None:
        self.state = {}
        for name, table in TABLES.items():
            self.state[f"{name}.buckets"] = new_buckets(table.slots)
            self.state[f"{name}.records"] = np.zeros(table.slots, RECORD)
        self._stats = {name: _stat_numbers(table) for name, table in TABLES.items()}

    def update(
        self, first: int, rows: np.ndarray, traits: np.ndarray, features: np.ndarray
    ) -> np.ndarray:
        """Take in the rows numbered from `first`. Returns each originator's row before, or -1."""
        novelty = {name: np.zeros((len(rows), 2), np.float32) for name in TABLES}
        earlier = {name: np.empty(len(rows), np.int64) for name in TABLES}
        column = len(OWN_COLUMNS)
        for name, table in TABLES.items():
            a, b, *_ = *table.counts.values(), "channel", "channel"
            _update(
                self.state[f"{name}.buckets"], self.state[f"{name}.records"],
                _keys(traits, *table.key), first, rows, traits,
                novelty[a], novelty[b], novelty["channel"], novelty[name], earlier[name],
                self._stats[name], features, column,
            )  # fmt: skip
            column += len(self._stats[name])
        return earlier["src"]


@kernel(inline="always")
def key_of(trait: np.void, src: bool, dst: bool, port: bool) -> int:
    """One key from the chosen parts of a flow."""
    none = np.uint64(0)
    ends = mix(trait["src"] if src else none, trait["dst"] if dst else none)
    return mix(ends, trait["port"]) if port else ends


@kernel()
def _keys(traits: np.ndarray, src: bool, dst: bool, port: bool) -> np.ndarray:
    keys = np.empty(len(traits), np.uint64)
    for i in range(len(traits)):
        keys[i] = key_of(traits[i], src, dst, port)
    return keys


@kernel(inline="always")
def fade(age: Number, scale: Number) -> Number:
    """What is left of a count after `age` seconds."""
    x = np.float32(age * (1 / scale))
    if x < 0.02:  # the common case, without the call
        return np.float32(1) - x + np.float32(0.5) * x * x
    return np.float32(math.exp(-x) if x < 20 else 0)


@kernel(error_model="numpy")
def _update(
    buckets: np.ndarray, records: np.ndarray, keys: np.ndarray, first: int, rows: np.ndarray,
    traits: np.ndarray, new_a: np.ndarray, new_b: np.ndarray, new_channel: np.ndarray,
    novelty: np.ndarray, earlier: np.ndarray, stats: np.ndarray, features: np.ndarray, column: int,
) -> None:  # fmt: skip
    one, most, finest = np.float32(1), np.float32(MOST), np.float32(1 / SPREAD_UNIT)
    blank = np.zeros(1, records.dtype)
    found = np.empty(len(_STATS), np.float32)
    for i in range(len(keys)):
        trait = traits[i]
        look_ahead(buckets, records, keys, i)
        slot, new = claim(buckets, keys[i])
        if new:
            records[slot] = blank[0]
            records[slot]["last"], records[slot]["row"] = trait["start"] - 20 * SLOW, -1
        r = records[slot]
        earlier[i], r["row"] = r["row"], first + i

        # Either the record fades up to this flow, or this flow fades up to the record.
        age = abs(trait["start"] - r["last"])
        fast, mid, slow = fade(age, FAST), fade(age, MID), fade(age, SLOW)
        if trait["start"] >= r["last"]:
            r["last"] = trait["start"]
            novelty[i, 0], novelty[i, 1] = one - mid, one - slow
            r["fast"] *= fast
            r["mid"] *= mid
            r["a_mid"] *= mid
            r["b_mid"] *= mid
            r["bytes"] *= mid
            r["slow"] *= slow
            r["a_slow"] *= slow
            r["b_slow"] *= slow
            r["dead_ends"] *= slow
            fast = mid = slow = one
        failed = np.float32(trait["outcome"] <= REFUSED)
        before = r["slow"]
        r["fast"] += fast
        r["mid"] += mid
        r["slow"] += slow
        r["a_mid"] += mid * new_a[i, 0]
        r["a_slow"] += slow * new_a[i, 1]
        r["b_mid"] += mid * new_b[i, 0]
        r["b_slow"] += slow * new_b[i, 1]
        r["dead_ends"] += slow * new_channel[i, 1] * failed
        r["bytes"] += mid * min(rows[i]["src_bytes"], np.float32(2**22))
        # A key that was often seen outlasts the one-off keys of a spoofed flood.
        value(buckets, slot, max(trait["clock"], 0.0) + 600 * log2p(r["slow"]))

        # Averages over the last flows. A spread or a gap needs a flow before this one.
        rate = one / min(before + one, np.float32(MEMORY))
        pair_rate = min(before, one) / min(max(before, one), np.float32(MEMORY))
        sent, received = features[i, _SENT], features[i, _RECEIVED]
        gap = log2p(min(age, SLOW) * 1000)
        r["size_spread"] += pair_rate * (abs(sent - r["size"]) - r["size_spread"])
        r["reply_spread"] += pair_rate * (abs(received - r["reply"]) - r["reply_spread"])
        if before > 1:
            r["gap_spread"] += pair_rate * (min(abs(gap - r["gap"]), 4 * one) - r["gap_spread"])
        r["gap"] += (pair_rate if before > 1 else one) * (gap - r["gap"])
        r["size"] += rate * (sent - r["size"])
        r["reply"] += rate * (received - r["reply"])
        r["duration"] += rate * (features[i, _DURATION] - r["duration"])
        r["failed"] = _settle(r["failed"], failed, rate)
        r["open"] = _settle(r["open"], np.float32(trait["outcome"] == OPEN), rate)
        r["reply_only"] = _settle(r["reply_only"], np.float32(trait["reply_only"]), rate)
        r["size_spread"] = max(r["size_spread"], _TINY)
        r["reply_spread"] = max(r["reply_spread"], _TINY)
        r["gap_spread"] = max(r["gap_spread"], _TINY)

        share = one / r["slow"]
        found[0] = log2p(min(r["fast"], most))
        found[1] = log2p(min(r["mid"], most))
        found[2] = log2p(min(r["slow"], most))
        found[3] = log2p(min(r["a_mid"], most))
        found[4] = log2p(min(r["a_slow"], most))
        found[5] = min(r["a_slow"] * share, one)
        found[6] = log2p(min(r["b_mid"], most))
        found[7] = log2p(min(r["b_slow"], most))
        found[8] = min(r["b_slow"] * share, one)
        found[9] = log2p(min(r["dead_ends"], most))
        found[10] = r["mid"] * share
        found[11], found[12], found[13] = r["failed"], r["open"], r["reply_only"]
        found[14] = log2p(min(r["bytes"], np.float32(2**24)))
        found[15] = r["size"]
        found[16] = log2p(r["size_spread"] * finest)
        found[17] = log2p(r["reply_spread"] * finest)
        found[18] = r["gap"]
        found[19] = log2p(r["gap_spread"] * finest)
        found[20], found[21] = gap, r["duration"]
        for k in range(len(stats)):
            features[i, np.uint64(column + k)] = found[stats[k]]


_TINY = np.float32(1e-6)  # averages stop here: arithmetic on subnormal numbers is very slow


@kernel(inline="always")
def _settle(average: Number, sample: Number, rate: Number) -> Number:
    return max(average + rate * (sample - average), _TINY)
