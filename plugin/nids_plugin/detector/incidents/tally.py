"""The per-flow arithmetic behind incidents: evidence that adds up, and counts.

A case is the evidence against one actor for one family. When it is enough, the case opens an
incident or joins one, and from then on its flows go into that incident's tally.
"""

from __future__ import annotations

import numpy as np

from nids_plugin.families import BY_NUMBER
from nids_plugin.features.column import log2p
from nids_plugin.features.context import fade, worth_of
from nids_plugin.features.facts import REFUSED, UNANSWERED, key_of
from nids_plugin.features.slots import claim, mix, new_buckets, set_worth
from nids_plugin.kernels import kernel
from nids_plugin.model.history import SIZE

RULE = np.dtype([("key", "u1", 3), ("fades", "f8"), ("evidence", "f8"), ("share", "f8")])
CASE = np.dtype([("last", "f8"), ("evidence", "f8"), ("tally", "i8"), ("serial", "i8")])
TALLY = np.dtype(
    [(name, "i8") for name in ("serial", "flows", "hosts", "ports", "sources")]
    + [(name, "i8") for name in ("unanswered", "refused", "reflected", "flagged")]
    + [(name, "f8") for name in ("confidence", "bytes", "first", "last", "clock")]
)
MOST_OPEN = 1 << 13
_CASES, _MARKS = 1 << 15, 1 << 21


def new_state() -> dict[str, np.ndarray]:
    return {
        "buckets": new_buckets(_CASES),
        "cases": np.zeros(_CASES, CASE),
        "tallies": np.zeros(MOST_OPEN, TALLY),
        "marks": np.zeros(_MARKS, np.uint32),
    }


def rules(enough: dict[str, float]) -> np.ndarray:
    """Each family's Evidence by its number, with a model's own thresholds."""
    table = np.zeros(max(BY_NUMBER) + 1, RULE)
    for number, family in BY_NUMBER.items():
        scope, default, fades, share = family.evidence
        table[number] = scope, fades, enough.get(family.name, default), share
    return table


def absorb(tally: np.void, other: np.void) -> None:
    """Add another tally of the same hosts and port."""
    for name in ("flows", "unanswered", "refused", "reflected", "bytes"):
        tally[name] += other[name]
    tally["first"] = min(tally["first"], other["first"])


@kernel()
def _case_key(facts: np.void, rule: np.void) -> int:
    return key_of(facts, rule["key"][0], rule["key"][1], rule["key"][2])


@kernel()
def weigh(
    buckets: np.ndarray, cases: np.ndarray, tallies: np.ndarray, marks: np.ndarray,
    rows: np.ndarray, described: np.ndarray, verdicts: np.ndarray,
    rules: np.ndarray, flagged: np.ndarray, start: int, until: float,
) -> tuple[int, int]:  # fmt: skip
    """Take flagged flows from `start` on. Stops at the time `until`, or when a case has enough.

    Returns where it stopped, and that case or -1.
    """
    for i in range(start, len(flagged)):
        at = flagged[i] % SIZE
        facts, verdict = described[at], verdicts[at]
        if facts["clock"] >= until:
            return i, -1
        rule = rules[verdict["family"]]
        slot, new = claim(buckets, mix(_case_key(facts, rule), verdict["family"]))
        case = cases[slot]
        if new or (case["serial"] and tallies[case["tally"]]["serial"] != case["serial"]):
            case["evidence"], case["serial"], case["last"] = 0, 0, facts["clock"]
        case["evidence"] *= fade(facts["clock"] - case["last"], rule["fades"])
        case["evidence"] += verdict["confidence"]
        case["last"] = facts["clock"]
        set_worth(buckets, slot, worth_of(max(facts["clock"], 1.0), case["evidence"]))
        if case["serial"]:
            _count(tallies[case["tally"]], marks, rows[at], facts, verdict)
        elif case["evidence"] >= rule["evidence"] and (
            not rule["share"] or log2p(case["evidence"] / rule["share"]) >= verdict["baseline"]
        ):
            return i, slot
    return len(flagged), -1


@kernel()
def same_case(described: np.ndarray, rule: np.void, number: int, first: int) -> np.ndarray:
    """The flows from `first` to `number` that have its case's key."""
    own, src, dst, port = described[number % SIZE], rule["key"][0], rule["key"][1], rule["key"][2]
    found, count = np.empty(number + 1 - first, np.int64), 0
    for other in range(first, number + 1):
        facts = described[other & (SIZE - 1)]
        found[count] = other
        count += (
            (facts["src"] == own["src"] or not src)
            and (facts["dst"] == own["dst"] or not dst)
            and (facts["port"] == own["port"] or not port)
        )
    return found[:count]


@kernel()
def count_all(
    tally: np.void, marks: np.ndarray, rows: np.ndarray, described: np.ndarray,
    verdicts: np.ndarray,
    places: np.ndarray,
) -> None:  # fmt: skip
    """Add the flows at these places in the history to a tally."""
    for at in places:
        _count(tally, marks, rows[at], described[at], verdicts[at])


@kernel()
def _count(
    tally: np.void, marks: np.ndarray, row: np.void, facts: np.void, verdict: np.void
) -> None:
    serial = verdict["incident"] = tally["serial"]
    tally["first"] = min(tally["first"], row["ts"]) if tally["flows"] else row["ts"]
    tally["last"] = max(tally["last"], row["ts"]) if tally["flows"] else row["ts"]
    tally["clock"] = max(tally["clock"], facts["clock"])
    tally["flows"] += 1
    tally["hosts"] += _is_new(marks, mix(facts["dst"], 3 * serial))
    tally["sources"] += _is_new(marks, mix(facts["src"], 3 * serial + 1))
    tally["ports"] += _is_new(marks, mix(facts["port"], 3 * serial + 2))
    tally["unanswered"] += facts["outcome"] == UNANSWERED
    tally["refused"] += facts["outcome"] == REFUSED
    tally["reflected"] += facts["reply_only"]
    tally["bytes"] += row["src_bytes"]
    if verdict["family"] > 0:
        tally["flagged"] += 1
        tally["confidence"] += verdict["confidence"]


@kernel()
def _is_new(marks: np.ndarray, key: int) -> bool:
    """Exact until about a million keys have come after this one; then it may count twice."""
    line, mark = np.int64(key & np.uint64(len(marks) - 8)), np.uint32(key >> np.uint64(32))
    for at in range(line, line + 8):
        if marks[at] == mark:
            return False
    for at in range(line + 7, line, -1):  # the oldest mark drops out
        marks[at] = marks[at - 1]
    marks[line] = mark
    return True
