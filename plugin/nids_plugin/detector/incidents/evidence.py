"""The per-flow loop behind incidents: flagged flows add up, case by case, until there is enough.

A case is the evidence for one family among the flows that agree in one scope. A scan has three:
one victim, one port, and all that its source does. Once a case has an incident, its flows go
into that incident's tally.

A case keeps its own flows and its own doubts, so that other traffic changes nothing in it.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from nids_plugin.detector.incidents.tally import Tallies, count_flow
from nids_plugin.families import BY_NUMBER
from nids_plugin.families.family import FAILED_TRY, TALKED
from nids_plugin.features.column import log2p
from nids_plugin.features.context import fade, worth_of
from nids_plugin.features.facts import FACTS, HANDSHAKE, has_failed, key_of
from nids_plugin.features.slots import ABSENT, claim, find, mix, new_buckets, set_worth
from nids_plugin.flows import ROW, TCP, UDP
from nids_plugin.kernels import kernel
from nids_plugin.model.history import MUTED, SETTLED, SIZE, UID_BYTES, Ring
from nids_plugin.units import DAY

CASES, KEPT_FLOWS = 1 << 17, 1 << 16
MOST_SCOPES = 3

# A like flow that the model cleared is one doubt, and one that it gave another family is two.
# A case opens no incident while it has more than this many doubts for each unit of evidence.
MOST_DOUBTS, _RIVAL_DOUBTS = 2, 2
# Within a sweep, one victim or port is attacked in earnest if it gets this many times the mean.
_STANDS_OUT = 4
_FEW_VICTIMS = 8  # an incident with no more is no sweep, and each further victim is news
# A login that works carries twice the bytes of the largest guess, and more than several tries in
# one connection add. Its guesser may come back for it the next day.
_LOGIN_TIMES, _LOGIN_BYTES, _LOGIN_WITHIN = 2, 12_000, DAY
_TRACEROUTE_FIRST, _TRACEROUTE_LAST = 33434, 33534  # UDP ports; it takes the next for each packet
_FADED_AWAY = 1 / 16  # of one flow's evidence

# Why `weigh` stopped.
DONE, TIME_IS_UP, ENOUGH, GOT_IN = range(4)

RULE = np.dtype(
    [
        ("scopes", "u1", (MOST_SCOPES, 3)),
        ("scope_count", "i8"),
        ("fades", "f8"),
        ("enough", "f8"),
        ("share", "f8"),
        ("only", "u1"),
    ]
)
CASE = np.dtype(
    [
        ("last", "f8"),  # when its evidence was last faded
        ("began", "f8"),
        ("evidence", "f8"),
        ("doubts", "f4"),
        ("largest", "f4"),  # the bytes of its largest flow
        ("latest", "i8"),  # its latest kept flow, counted from 1
        ("serial", "i8"),  # of its incident, or 0
        ("tally", "i4"),  # that incident's slot
        ("failed", "u1"),  # whether its latest flow failed
    ],
    align=True,
)
KEPT = np.dtype(
    [
        ("number", "i8"),  # in the history
        ("incident", "i8"),  # the serial number of the one that has counted it, or 0
        ("earlier", "i8", MOST_SCOPES),  # the kept flow before it in each of its cases
        ("confidence", "f4"),
        ("uid", "u1", UID_BYTES),
    ],
    align=True,
)


class Cases(NamedTuple):
    buckets: np.ndarray
    cases: np.ndarray
    # The flagged flows of cases that have no incident yet, in a ring. Kept flow n is at n - 1.
    kept: np.ndarray
    kept_rows: np.ndarray
    kept_facts: np.ndarray
    kept_count: np.ndarray


def new_cases() -> Cases:
    kept, rows, facts = (np.zeros(KEPT_FLOWS, kind) for kind in (KEPT, ROW, FACTS))
    count = np.zeros(1, np.int64)
    return Cases(new_buckets(CASES), np.zeros(CASES, CASE), kept, rows, facts, count)


def rules(enough: dict[str, float]) -> np.ndarray:
    """Each family's Evidence by its number, with the thresholds in `enough` in place of its own."""
    table = np.zeros(max(BY_NUMBER) + 1, RULE)
    for number, family in BY_NUMBER.items():
        evidence, rule = family.evidence, table[number]
        rule["scope_count"] = len(evidence.scopes)
        rule["scopes"][: len(evidence.scopes)] = evidence.scopes
        rule["enough"] = enough.get(family.name, evidence.enough)
        rule["fades"], rule["share"] = evidence.fades, evidence.share
        rule["only"] = evidence.only
    return table


@kernel()
def case_key(facts: np.void, rules: np.ndarray, family: int, level: int) -> int:
    """The key of a flow's case in one of a family's scopes."""
    scope = rules[family]["scopes"][level]
    return mix(key_of(facts, scope[0], scope[1], scope[2]), family)


@kernel()
def weigh(
    cases: Cases, counts: Tallies, ring: Ring, rules: np.ndarray, families: np.ndarray,
    guessing: int, start: int, end: int, until: float,
) -> tuple[int, int, int]:  # fmt: skip
    """Take the flows from `start` to `end`, up to the time `until` or one that needs a decision.

    `families` are the model's, and `guessing` is one whose success is to be watched for, or 0.
    Returns that flow's number, why it stopped there, and the level of the scope concerned.
    """
    for number in range(start, end):
        facts, verdict = ring.facts[number % SIZE], ring.verdicts[number % SIZE]
        if verdict["family"] == MUTED:
            continue
        if facts["clock"] >= until:
            return number, TIME_IS_UP, 0
        row = ring.rows[number % SIZE]
        may_be_login = guessing and not verdict["is_web"] and facts["talked"]
        if may_be_login and _got_in(cases, rules, guessing, row, facts):
            return number, GOT_IN, 0
        if verdict["family"]:
            level = _add(cases, counts, ring, rules, number)
            if level != ABSENT:
                return number, ENOUGH, level
        # In an incident, the judged flows stand for the rest.
        is_suspect = verdict["sampled"] != SETTLED
        if is_suspect and (not verdict["incident"] or verdict["sampled"] == number):
            _doubt(cases, counts, rules, families, row, facts, verdict)
    return end, DONE, 0


@kernel(inline="always")
def _has_incident(case: np.void, counts: Tallies) -> bool:
    return case["serial"] != 0 and counts.tallies[case["tally"]]["serial"] == case["serial"]


@kernel(inline="always")
def _age(case: np.void, clock: float, fades: float) -> None:
    left = fade(clock - case["last"], fades)
    case["evidence"] *= left
    case["doubts"] *= left
    case["last"] = clock


@kernel(inline="always")
def _start_afresh(case: np.void) -> None:
    case["evidence"] = case["doubts"] = case["largest"] = 0
    case["latest"] = case["serial"] = 0


@kernel()
def _add(cases: Cases, counts: Tallies, ring: Ring, rules: np.ndarray, number: int) -> int:
    """Add a flagged flow to its cases. Returns the level of one that now has enough, or ABSENT."""
    at = number % SIZE
    row, facts, verdict = ring.rows[at], ring.facts[at], ring.verdicts[at]
    family, clock = verdict["family"], facts["clock"]
    rule = rules[family]
    weight = verdict["confidence"] if _is_evidence(row, facts, verdict, rule["only"]) else 0.0
    ready, ready_slot, place = ABSENT, ABSENT, ABSENT
    for level in range(rule["scope_count"]):  # from the narrowest
        slot, new = claim(cases.buckets, case_key(facts, rules, family, level))
        case = cases.cases[slot]
        if new or (case["serial"] and not _has_incident(case, counts)):
            _start_afresh(case)
            case["last"] = clock
        _age(case, clock, rule["fades"])
        if case["evidence"] < _FADED_AWAY and not case["serial"]:  # this is a new attack
            case["began"], case["latest"] = clock, 0
        case["evidence"] += weight
        case["failed"] = has_failed(facts)
        case["largest"] = max(case["largest"], row["src_bytes"] + row["dst_bytes"])
        set_worth(cases.buckets, slot, worth_of(max(clock, 1.0), case["evidence"]))

        if case["serial"]:
            count_flow(counts, case["tally"], row, facts, verdict["confidence"])
            verdict["incident"] = case["serial"]
            if place != ABSENT:
                cases.kept[place]["incident"] = case["serial"]
            sweep = counts.tallies[case["tally"]]
            if ready != ABSENT and _stands_out(cases.cases[ready_slot], rule, ready, sweep):
                return ready
            return ABSENT
        if place == ABSENT:
            place = _keep(cases, ring, number)
        cases.kept[place]["earlier"][level], case["latest"] = case["latest"], cases.kept_count[0]
        if ready == ABSENT and weight and _is_enough(case, rule, verdict):
            ready, ready_slot = level, slot
    return ready


@kernel(inline="always")
def _is_evidence(row: np.void, facts: np.void, verdict: np.void, only: int) -> bool:
    if only == TALKED:
        return not has_failed(facts) and (row["proto"] != TCP or row["src_packets"] > HANDSHAKE)
    if only == FAILED_TRY:
        traces = row["proto"] == UDP and _TRACEROUTE_FIRST <= row["dst_port"] <= _TRACEROUTE_LAST
        return has_failed(facts) and not verdict["is_retry"] and not traces
    return True


@kernel(inline="always")
def _keep(cases: Cases, ring: Ring, number: int) -> int:
    place, at = cases.kept_count[0] % KEPT_FLOWS, number % SIZE
    cases.kept_count[0] += 1
    cases.kept_rows[place], cases.kept_facts[place] = ring.rows[at], ring.facts[at]
    kept = cases.kept[place]
    kept["number"], kept["incident"] = number, 0
    kept["confidence"] = ring.verdicts[at]["confidence"]
    for k in range(UID_BYTES):
        kept["uid"][k] = ring.uids[at, k]
    return place


@kernel(inline="always")
def _is_enough(case: np.void, rule: np.void, verdict: np.void) -> bool:
    if case["evidence"] < rule["enough"] or case["doubts"] > MOST_DOUBTS * case["evidence"]:
        return False
    return not rule["share"] or log2p(case["evidence"] / rule["share"]) >= verdict["baseline"]


@kernel(inline="always")
def _stands_out(case: np.void, rule: np.void, level: int, sweep: np.void) -> bool:
    """Whether a case deserves a notice of its own, although a wider incident counts its flows."""
    is_one_victim = rule["scopes"][level][1]
    if is_one_victim and sweep["hosts"] <= _FEW_VICTIMS and case["began"] > sweep["opened"]:
        return True
    shared_among = sweep["hosts"] if is_one_victim else sweep["ports"]
    return case["evidence"] * shared_among >= _STANDS_OUT * sweep["flows"]


@kernel()
def _doubt(
    cases: Cases, counts: Tallies, rules: np.ndarray, families: np.ndarray, row: np.void,
    facts: np.void, verdict: np.void,
) -> None:  # fmt: skip
    """Hold a suspect against those of its cases that are of another family than its verdict.

    On a channel that has been reported, it is more of that attack, which the model got used to.
    """
    for family in families:
        rule = rules[family]
        for level in range(0 if family == verdict["family"] else rule["scope_count"]):
            slot = find(cases.buckets, case_key(facts, rules, family, level))
            if slot == ABSENT or cases.cases[slot]["failed"] != has_failed(facts):
                continue
            case = cases.cases[slot]
            _age(case, facts["clock"], rule["fades"])
            case["doubts"] += _RIVAL_DOUBTS if verdict["family"] else 1
            is_cleared = not verdict["family"] and not verdict["incident"]
            if is_cleared and rule["scopes"][level].all() and _has_incident(case, counts):
                count_flow(counts, case["tally"], row, facts, np.float32(0))
                verdict["incident"] = case["serial"]


@kernel()
def _got_in(cases: Cases, rules: np.ndarray, guessing: int, row: np.void, facts: np.void) -> bool:
    """Whether a reported guesser's flow is too large to be one more guess."""
    for level in range(rules[guessing]["scope_count"]):
        slot = find(cases.buckets, case_key(facts, rules, guessing, level))
        # Its incident may have ended: a session is logged only when it is over.
        if slot != ABSENT and cases.cases[slot]["serial"]:
            case, size = cases.cases[slot], row["src_bytes"] + row["dst_bytes"]
            is_large = 0 < _LOGIN_TIMES * case["largest"] < size - _LOGIN_BYTES
            return is_large and facts["start"] < case["last"] + _LOGIN_WITHIN
    return False


@kernel()
def kept_flows(cases: Cases, slot: int, level: int) -> np.ndarray:
    """Where a case's flows are kept, from the first. A storm of others overwrites the oldest."""
    places = []
    number = cases.cases[slot]["latest"]
    while number > max(cases.kept_count[0] - KEPT_FLOWS, 0):
        places.append((number - 1) % KEPT_FLOWS)
        number = cases.kept[places[-1]]["earlier"][level]
    return np.array(places[::-1], np.int64)
