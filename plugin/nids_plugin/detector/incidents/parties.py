"""When a case has enough evidence: whom its flows point to, and which flows those are."""

from __future__ import annotations

from dataclasses import dataclass

import communityid
import numpy as np

from nids_plugin.detector.incidents.evidence import MOST_DOUBTS, Cases, case_key, kept_flows
from nids_plugin.detector.incidents.tally import Tallies, count_flow
from nids_plugin.families import BY_NUMBER
from nids_plugin.families.family import Scope
from nids_plugin.features.facts import PORT_BITS, PORT_MASK, has_failed
from nids_plugin.features.slots import ABSENT, find
from nids_plugin.flows import ICMP, ICMP6, LOCAL, TCP, UDP, address_text
from nids_plugin.kernels import kernel
from nids_plugin.model.history import MUTED, REACH, SIZE, History, Ring, uid_text

PROTOCOLS = {TCP: "tcp", UDP: "udp", ICMP: "icmp", ICMP6: "icmp"}
_NEARLY_ALL = 0.8
_FEWEST_TO_AGREE = 4  # fewer flows may share a victim by chance
_SAMPLE_UIDS = 5
# A flood has one source, one port or one packet size, or else is made of large packets or
# reflections. The Internet's background at a busy address is none of these.
_ONE_TOOL, _LARGE_PACKET = 0.85, 400
# Before an attack's first flagged flow come those that nothing gave away. They are looked for
# over this many times the span of the flagged ones, and a second more.
_LEAD_IN = 2


@dataclass(frozen=True, kw_only=True)
class Parties:
    """Who did it to whom. An address or the port is None where there are many."""

    family: str
    src: str | None
    dst: str | None
    port: int | None
    proto: str | None
    vlan: int = 0
    domain: str | None = None
    insider: bool


class ReadyCase:
    """The case at `level` of the flagged flow `number`, which has just become enough."""

    def __init__(
        self, cases: Cases, history: History, rules: np.ndarray, number: int, level: int
    ) -> None:
        self._cases, self._history, self._rules, self._number = cases, history, rules, number
        self._flow = history.facts[number % SIZE]
        self.family = BY_NUMBER[history.verdicts["family"][number % SIZE]]
        self.began = float(cases.cases[self._slot(level)]["began"])
        self._kept = kept_flows(cases, self._slot(level), level)

        # Take the narrowest scope that holds nearly all the flows.
        scopes = self.family.evidence.scopes
        agreed = Scope(*(self._agree_on(part) for part in Scope._fields))
        self.level = next((at for at in range(level) if agreed.includes(scopes[at])), level)
        self.scope = scopes[self.level]
        self._kept = self._kept[self._within(self.scope)]
        self.parties = self._parties(self.scope)

    def is_a_medley(self) -> bool:
        """Whether flows that should come from one tool have nothing in common."""
        if not self.family.evidence.uniform:
            return False
        rows, facts = self._cases.kept_rows[self._kept], self._cases.kept_facts[self._kept]
        packet_size = rows["src_bytes"] / np.maximum(rows["src_packets"], 1)
        is_heavy = (packet_size > _LARGE_PACKET) | (facts["reply_only"] > 0)
        marks = facts["src"], facts["port"], packet_size
        commonest = max(np.unique(mark, return_counts=True)[1].max() for mark in marks)
        return max(commonest, is_heavy.sum()) < _ONE_TOOL * len(rows)

    def dismiss(self) -> None:
        """Look at it again when it has twice the evidence."""
        case = self._cases.cases[self._slot(self.level)]
        case["doubts"] = 2 * MOST_DOUBTS * case["evidence"]

    def samples(self) -> tuple[list[str], str | None]:
        """The uids of a few flows that fit the parties, and the first one's Community ID."""
        parties = self.parties
        fixed = Scope(parties.src is not None, parties.dst is not None, parties.port is not None)
        places = self._kept[self._within(fixed)][:_SAMPLE_UIDS]
        uids = [uid_text(uid) for uid in self._cases.kept["uid"][places]]
        row, facts = self._cases.kept_rows[places[0]], self._cases.kept_facts[places[0]]
        ports = int(row["src_port"]), int(row["dst_port"])
        if facts["reply_only"] and row["proto"] in (TCP, UDP):  # it was turned round
            ports = ports[::-1]
        return uids, community_id(int(row["proto"]), *_addresses(row), *ports)

    def recent(self) -> np.ndarray:
        """Where its flagged flows are in the history, as far as that reaches."""
        numbers = self._cases.kept["number"][self._kept]
        return numbers[numbers > self._number - REACH] % SIZE

    def hand_to(self, counts: Tallies, slot: int, about: Scope) -> None:
        """Count its flows in an incident, and from now on all that agree in the parts `about`."""
        found = self._cases, counts, slot, self._history.ring, self._kept, self._number
        _count_kept(*found)
        _count_lead_in(*found, *self.scope)
        scopes = self.family.evidence.scopes
        levels = range(self.level, len(scopes))
        widest = next((level for level in levels if about.includes(scopes[level])), self.level)
        for level in levels:
            if self._slot(level) == ABSENT:
                continue
            case = self._cases.cases[self._slot(level)]
            if level == self.level or (level == widest and not case["serial"]):
                case["tally"], case["serial"] = slot, counts.tallies[slot]["serial"]
            elif not case["serial"]:  # its evidence has been used
                case["evidence"] = case["doubts"] = case["latest"] = 0

    def _slot(self, level: int) -> int:
        key = np.uint64(case_key(self._flow, self._rules, self.family.number, level))
        return find(self._cases.buckets, key)

    def _same(self, part: str) -> np.ndarray:
        """Which of its flows have the same source, target or port as the latest."""
        return self._cases.kept_facts[part][self._kept] == self._flow[part]

    def _agree_on(self, part: str) -> bool:
        return len(self._kept) >= _FEWEST_TO_AGREE and self._same(part).mean() >= _NEARLY_ALL

    def _within(self, scope: Scope) -> np.ndarray:
        same = [self._same(part) for part in Scope._fields if getattr(scope, part)]
        return np.all(same, axis=0)

    def _parties(self, scope: Scope) -> Parties:
        # With one scope, a part outside it is named if the flows agree on it. With more, the
        # scope has been chosen by that, and later flows may differ in the other parts.
        if len(self.family.evidence.scopes) == 1:
            scope = Scope(*(getattr(scope, part) or self._agree_on(part) for part in Scope._fields))
        rows, row = self._cases.kept_rows[self._kept], self._history.rows[self._number % SIZE]
        src, dst = _addresses(row)
        one_protocol = (rows["proto"] == row["proto"]).mean() >= _NEARLY_ALL
        return Parties(
            family=self.family.name,
            src=src if scope.src else None,
            dst=dst if scope.dst else None,
            port=int(self._flow["port"] & PORT_MASK) if scope.port else None,
            proto=PROTOCOLS.get(row["proto"]) if one_protocol else None,
            vlan=int(row["vlan"]),
            insider=bool((rows["src_local"] == LOCAL).mean() >= 0.5),
        )


def community_id(proto: int, src: str, dst: str, src_port: int, dst_port: int) -> str | None:
    """The name that Zeek, Suricata and others give one flow."""
    if (":" in src) != (":" in dst) or proto not in PROTOCOLS:
        return None
    return communityid.CommunityID().calc(
        communityid.FlowTuple(proto, src, dst, src_port, dst_port)
    )


def _addresses(row: np.void) -> tuple[str, str]:
    return address_text(row["src_hi"], row["src_lo"]), address_text(row["dst_hi"], row["dst_lo"])


@kernel()
def _count_kept(
    cases: Cases, counts: Tallies, slot: int, ring: Ring, places: np.ndarray, latest: int
) -> None:
    serial = counts.tallies[slot]["serial"]
    for place in places:
        kept = cases.kept[place]
        if kept["incident"] != serial:
            kept["incident"] = serial
            row, facts = cases.kept_rows[place], cases.kept_facts[place]
            count_flow(counts, slot, row, facts, kept["confidence"])
        if kept["number"] > latest - REACH:
            ring.verdicts[kept["number"] % SIZE]["incident"] = serial


@kernel()
def _count_lead_in(
    cases: Cases, counts: Tallies, slot: int, ring: Ring, places: np.ndarray, latest: int,
    same_src: bool, same_dst: bool, same_port: bool,
) -> None:  # fmt: skip
    """Count the like flows in the history that were not flagged. They decide nothing."""
    own = ring.facts[latest % SIZE]
    first, last, outcomes = np.inf, -np.inf, 0
    for place in places:
        facts = cases.kept_facts[place]
        first, last = min(first, facts["start"]), max(last, facts["start"])
        outcomes |= 1 << facts["outcome"]
    since = first - _LEAD_IN * (last - first) - 1
    for number in range(latest, max(latest - REACH, -1), -1):
        facts = ring.facts[number & (SIZE - 1)]
        if (same_src and facts["src"] != own["src"]) or (same_dst and facts["dst"] != own["dst"]):
            continue
        if same_port and facts["port"] != own["port"]:
            continue
        verdict = ring.verdicts[number % SIZE]
        is_free = not verdict["incident"] and verdict["family"] != MUTED and not facts["repeat"]
        is_alike = (
            facts["port"] >> PORT_BITS == own["port"] >> PORT_BITS
            and outcomes >> facts["outcome"] & 1
            and (same_dst or has_failed(facts) or verdict["family"] > 0)
        )
        if is_free and is_alike and facts["start"] >= since:
            verdict["incident"] = counts.tallies[slot]["serial"]
            count_flow(counts, slot, ring.rows[number % SIZE], facts, np.float32(0))
