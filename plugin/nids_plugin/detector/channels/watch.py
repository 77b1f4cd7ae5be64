"""Flows and events in, findings out; and the leads that fall short of a finding."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from nids_plugin.detector.channels import weights
from nids_plugin.detector.channels.contacts import FLOW, IsInside, contacts_of
from nids_plugin.detector.channels.measures import Measures, measure
from nids_plugin.detector.channels.memory import Memory
from nids_plugin.detector.channels.popularity import is_provider, popularity
from nids_plugin.detector.channels.records import POOL, Reviews
from nids_plugin.detector.channels.weights import KINDS, NOTICE, Kind
from nids_plugin.detector.channels.wording import Parties, parties_of, sentence
from nids_plugin.detector.finding import Finding
from nids_plugin.detector.lead import Lead
from nids_plugin.features.maker import Described
from nids_plugin.features.names import NAMING, Named, Names
from nids_plugin.flows import Flows
from nids_plugin.units import DAY, MINUTE

_FAMILIES = tuple(dict.fromkeys(kind.family for kind in KINDS))
_REPORT_EVERY = 5 * MINUTE
_SUSPECT_FOR = DAY  # after a host's last finding
_REMEMBERED = 4096  # reported channels, and hosts
# An implant with a list of controllers works through it. After this many beside its first, one
# more on the same timer changes no response, and joins the incident of the last.
_FURTHER_CONTROLLERS, _SAME_TIMER, _CONTROLLERS_KEPT = 2, 0.25, 8
_MOST_LEADS, _MOST_LOOKED_UP = 500, 3000


class _Candidate(NamedTuple):
    at: int  # among the reviews
    parties: Parties
    amounts: dict[str, float]
    points: dict[str, float]  # by kind, as if the host were not suspect


class _Cause(NamedTuple):
    """The flow or event that led to a review."""

    position: int
    uid: str
    src_port: int


class Channels:
    """Watches the channels of one sensor. It does no I/O and reads no clock."""

    def __init__(self) -> None:
        self._names, self._memory = Names(), Memory()
        self.state = dict(self._memory.state)
        self.state.update({f"names.{name}": array for name, array in self._names.state.items()})
        self.latest_names: Named | None = None  # of the last batch
        # Both are in the order of their last use.
        self._reported: dict[str, dict[str, Any]] = {}
        self._suspects: dict[str, dict[str, Any]] = {}

    def save(self) -> dict[str, Any]:
        return {"reported": self._reported, "suspects": self._suspects}

    def load(self, values: dict[str, Any]) -> None:
        self._reported = {key: dict(value) for key, value in values.get("reported", {}).items()}
        self._suspects = {key: dict(value) for key, value in values.get("suspects", {}).items()}

    def take(self, flows: Flows, described: Described, is_inside: IsInside) -> list[Finding]:
        """Take the stream's next batch."""
        named = self.latest_names = self._names.take(flows)
        contacts = contacts_of(flows, described, is_inside)
        if not len(contacts):
            return []
        causes, reviews = self._memory.take(contacts, _namings(contacts, named))
        findings = []
        for candidate in _candidates(reviews, NOTICE - weights.SUSPECT):
            cause = _cause(contacts[causes[candidate.at]], flows)
            channel = reviews.channel[candidate.at]
            for family in _FAMILIES:
                if finding := self._finding(family, candidate, channel, cause):
                    findings.append(finding)
        return findings

    def leads(self) -> list[Lead]:
        """The channels that are most worth a look, best first, each as the kind that fits best."""
        reviews = self._memory.everything()
        found: dict[tuple[str, str], Lead] = {}
        for candidate in _candidates(reviews, weights.LEAD, _MOST_LOOKED_UP):
            channel, parties = reviews.channel[candidate.at], candidate.parties
            kind, points = self._best(candidate, KINDS, float(channel["last"]))
            key = _host_key(parties), parties.name or parties.dst
            if points < weights.LEAD or (
                key in found and found[key].score >= weights.score(points)
            ):
                continue
            found[key] = Lead(
                kind=kind.name, score=weights.score(points), src=parties.src, dst=parties.dst,
                port=parties.port, proto=parties.proto, domain=parties.name, vlan=parties.vlan,
                first_seen=float(channel["first"]), last_seen=float(channel["last"]),
                n=_contacts(channel), family=kind.family,
                sentence=sentence(kind, parties, candidate.amounts, _contacts(channel)),
                why=weights.reasons(kind, candidate.amounts),
            )  # fmt: skip
        return sorted(found.values(), key=lambda lead: -lead.score)[:_MOST_LEADS]

    def _best(
        self, candidate: _Candidate, kinds: tuple[Kind, ...], now: float
    ) -> tuple[Kind, float]:
        """The kind with the most points, now that it is known whether the host is suspect."""
        suspect = self._suspects.get(_host_key(candidate.parties))
        is_suspect = (
            suspect is not None
            and now - suspect["ts"] < _SUSPECT_FOR
            and suspect["first"] != (candidate.parties.name or candidate.parties.dst)
        )
        candidate.amounts["suspect"] = float(is_suspect)
        kind = max(kinds, key=lambda kind: candidate.points[kind.name])
        return kind, candidate.points[kind.name] + weights.SUSPECT * is_suspect

    def _finding(
        self, family: str, candidate: _Candidate, channel: np.void, cause: _Cause
    ) -> Finding | None:
        parties, amounts, now = candidate.parties, candidate.amounts, float(channel["last"])
        kinds = tuple(kind for kind in KINDS if kind.family == family)
        kind, points = self._best(candidate, kinds, now)
        is_pool = bool(channel["marks"] & POOL)
        destination = parties.name or f"{parties.dst} {parties.port}"
        key = f"{family} {_host_key(parties)} {parties.port if is_pool else destination}"
        report = self._reported.get(key)
        if report is None:
            if points < NOTICE:
                return None
            report = {"n": 0, "joins": self._joins(kind, parties, amounts["gap"])}
        # Once reported, a channel stays so while its points waver.
        elif points < NOTICE - weights.SUSPECT or not _is_news(kind, report, now, amounts):
            return None

        total, joins = _contacts(channel), report["joins"]
        dst, port = joins or (parties.dst, parties.port)
        kept = {"ts": now, "n": total, "upload": amounts["upload"]}
        _remember(self._reported, key, {**kept, "joins": [dst, port] if is_pool else joins})
        if candidate.points[kind.name] >= NOTICE:  # suspicion does not keep itself alive
            first = {"first": parties.name or parties.dst, "controllers": []}
            suspect = self._suspects.get(_host_key(parties), first)
            _remember(self._suspects, _host_key(parties), {**suspect, "ts": now})
        # A borrowed name must not reach a blocklist.
        has_domain = not is_pool and not amounts["false_name"] > 0
        return Finding(
            family=family, position=cause.position, first_seen=float(channel["first"]), ts=now,
            src=parties.src, insider=True, dst=dst, port=port, proto=parties.proto,
            src_port=cause.src_port, vlan=parties.vlan,
            domain=parties.name if has_domain else None,
            targets=(parties.dst,) if dst != parties.dst else (), n=max(total - report["n"], 0),
            sentence=sentence(kind, parties, amounts, total), why=weights.reasons(kind, amounts),
            confidence=weights.score(points), uids=(cause.uid,) if cause.uid else (),
        )  # fmt: skip

    def _joins(self, kind: Kind, parties: Parties, gap: float) -> list[Any] | None:
        """The controller to whose incident a newly found one is added, if it gets none itself."""
        suspect = self._suspects.get(_host_key(parties))
        if suspect is None or parties.name or "gap" not in kind.weights:
            return None
        alike = [c for c in suspect["controllers"] if abs(gap - c["gap"]) <= _SAME_TIMER * gap]
        if len(alike) >= _FURTHER_CONTROLLERS:
            return [alike[-1]["dst"], alike[-1]["port"]]
        controller = {"gap": gap, "dst": parties.dst, "port": parties.port}
        suspect["controllers"] = [*suspect["controllers"], controller][-_CONTROLLERS_KEPT:]
        return None


def _cause(contact: np.void, flows: Flows) -> _Cause:
    at = int(contact["index"])
    if contact["source"] == FLOW or flows.events is None:
        return _Cause(at, flows.uid[at].as_py(), int(flows.rows["src_port"][at]))
    event = flows.events.rows[at]
    return _Cause(int(event["position"]), flows.events.uid[at].as_py(), int(event["src_port"]))


def _is_news(kind: Kind, report: dict[str, Any], now: float, amounts: dict[str, float]) -> bool:
    """Whether a channel that has been reported is due for another finding."""
    if "upload" in kind.weights:
        return bool(amounts["upload"] > report["upload"])
    return bool(abs(now - report["ts"]) >= _REPORT_EVERY)


def _host_key(parties: Parties) -> str:
    return f"{parties.src} {parties.vlan}"


def _contacts(channel: np.void) -> int:
    return int(max(channel["flows"], channel["events"]))


def _remember(known: dict[str, Any], key: str, value: Any) -> None:
    known.pop(key, None)
    known[key] = value
    if len(known) > _REMEMBERED:
        del known[next(iter(known))]


def _namings(contacts: np.ndarray, named: Named | None) -> np.ndarray:
    if named is None:
        return np.zeros(0, NAMING)
    namings, is_flow = np.empty(len(contacts), NAMING), contacts["source"] == FLOW
    plain = np.dtype(f"V{NAMING.itemsize}")  # several times quicker to copy
    for part, of_part in ((is_flow, named.flows), (~is_flow, named.events)):
        namings.view(plain)[part] = of_part.view(plain)[contacts["index"][part]]
    return namings


def _candidates(reviews: Reviews, least: float, most: int | None = None) -> list[_Candidate]:
    """The reviews with at least these points, in their order. The lists can only take points
    away, so they are asked about nothing that falls short without them."""
    if not len(reviews.channel):
        return []
    measures = measure(reviews)
    best = weights.points(measures).max(axis=0)
    chosen = np.flatnonzero(best >= least)
    if most is not None:
        chosen = np.sort(chosen[np.argsort(-best[chosen], kind="stable")[:most]])
    if not len(chosen):
        return []
    parties = [parties_of(reviews, int(at)) for at in chosen]
    measures = {name: amounts[chosen] for name, amounts in measures.items()}
    _look_up(measures, parties)
    points = weights.points(measures)
    return [
        _Candidate(
            int(chosen[i]),
            parties[i],
            {name: float(amounts[i]) for name, amounts in measures.items()},
            {kind.name: float(total) for kind, total in zip(KINDS, points[:, i], strict=True)},
        )
        for i in np.flatnonzero(points.max(axis=0) >= least)
    ]


def _look_up(measures: Measures, all_parties: list[Parties]) -> None:
    for i, parties in enumerate(all_parties):
        if measures["inside"][i]:
            continue
        # A name with neither the address nor the certificate to go with it is only a word.
        is_forged = measures["false_name"][i] > 0 and measures["self_signed"][i] > 0
        if parties.name and not is_forged:
            measures["popularity"][i] = popularity(parties.name)
        else:
            measures["popularity"][i] = np.nan
            measures["provider"][i] = is_provider(parties.dst)
