"""Opens incidents from the model's verdicts and the rules' findings, and keeps them."""

from __future__ import annotations

import hashlib
from dataclasses import asdict
from typing import Any

import msgspec
import numpy as np

from nids_plugin.detector.allowlist import AllowList
from nids_plugin.detector.finding import Finding
from nids_plugin.detector.incidents import evidence, tally
from nids_plugin.detector.incidents.grouping import OpenIncidents, Placement
from nids_plugin.detector.incidents.incident import Incident
from nids_plugin.detector.incidents.logins import login_finding
from nids_plugin.detector.incidents.parties import PROTOCOLS, Parties, ReadyCase, community_id
from nids_plugin.detector.incidents.reasons import reasons
from nids_plugin.detector.incidents.schedule import GATHER, Schedule
from nids_plugin.detector.incidents.wording import SOURCES_A_NOTICE, HostName, Wording
from nids_plugin.families import FAMILIES, family_of
from nids_plugin.families.family import Scope
from nids_plugin.flows import address_halves
from nids_plugin.model.bundle import Bundle
from nids_plugin.model.history import SIZE, History
from nids_plugin.units import HOUR

_MOST_MEMBERS = 1000  # that an incident remembers; a notice has named the earlier ones
_CLOSED_AT_ONCE = tally.MOST_OPEN // 8  # when there is no room, so that the search is rare
_PROTOCOL_NUMBERS = {name: number for number, name in reversed(PROTOCOLS.items())}


class Incidents:
    """One sensor's cases and open incidents. Their notices come out of `schedule`."""

    def __init__(
        self, bundle: Bundle, sensor: str | None, hindsight: bool, host_name: HostName
    ) -> None:
        self.use(bundle)
        self.allow = AllowList()
        self.ids: dict[int, str] | None = None  # if set, filled with each serial number's id
        self._sensor, self._hindsight = sensor, hindsight
        self._cases, self._counts = evidence.new_cases(), tally.new_tallies()
        self._wording = Wording(self._counts, sensor, host_name)
        self.state = {**self._cases._asdict(), **self._counts._asdict()}
        self.load({"open": [], "serial": 0, "outsiders": {}, "hour": 0, "this_hour": {}})

    def use(self, bundle: Bundle) -> None:
        self._bundle, self._rules = bundle, evidence.rules(bundle.manifest.evidence)
        families = {FAMILIES[family_of(name)] for name in bundle.manifest.classes[1:]}
        self._families = np.array(sorted(family.number for family in families))
        self._guessing = next((family for family in families if family.success), None)

    def take_verdicts(self, history: History, end: int) -> None:
        """Weigh the flows before `end` that have just got their verdicts."""
        number, guessing = history.released, self._guessing.number if self._guessing else 0
        while number < end:
            number, why, level = evidence.weigh(
                self._cases, self._counts, history.ring, self._rules, self._families, guessing,
                number, end, self.schedule.next_time,
            )  # fmt: skip
            now = float(history.clocks[number % SIZE])
            if why == evidence.TIME_IS_UP:
                self.schedule.attend(now)
            elif why == evidence.ENOUGH:
                case = ReadyCase(self._cases, history, self._rules, number, level)
                self._take_case(case, history, now)
                number += 1
            elif why == evidence.GOT_IN and self._guessing:
                finding = login_finding(history, number, self._guessing)
                self.take_finding(finding, now, history.offset(number))
                number += 1

    def take_finding(self, finding: Finding, now: float, offset: float) -> bool:
        """False if it is muted. `now` is the detector's time, `offset` past the log's."""
        parties = Parties(**{name: getattr(finding, name) for name in Parties.__annotations__})
        targets = [address for address in (finding.dst, *finding.targets) if address]
        if self._is_allowed(parties, finding.ts, [finding.src], targets or None):
            return False
        placement = self._open.place(parties, finding.first_seen + offset, now)
        incident = placement.incident
        if incident is None:
            incident = self._begin(placement, finding.family, finding.why, now, offset)
            incident.uids, incident.sentence = list(finding.uids), finding.sentence
            if finding.dst and finding.proto and finding.src_port and finding.port is not None:
                ends = finding.src, finding.dst, finding.src_port, finding.port
                incident.community_id = community_id(_PROTOCOL_NUMBERS[finding.proto], *ends)
        elif incident.sentence and incident.src == finding.src:
            incident.sentence, incident.why = finding.sentence, finding.why
        if finding.domain and not (incident.domain or incident.crowd or incident.overflow):
            self._open.amend(incident, domain=finding.domain)

        counts = self._tally(incident)
        hosts_before = counts["hosts"]
        tally.count_time(counts, finding.first_seen, finding.ts, now)
        counts["found"] += finding.n
        counts["flagged"] += 1
        counts["confidence"] += finding.confidence
        for address in targets:
            halves = np.array(address_halves(address), np.uint64)
            tally.count_target(self._counts, incident.slot, *halves)
        self._note_parties(incident, parties, now, counts["hosts"] > hosts_before)
        if not incident.notices:  # it has all that it needs, and no flow may come to move the clock
            self.schedule.announce_first(incident, now)
        return True

    def mute(self, allow: AllowList) -> None:
        """Take up an allow-list, and forget the open incidents that it covers."""
        self.allow = allow
        for incident in self._open if len(allow) else ():
            counts, targets = self._tally(incident), self._wording.targets(incident)
            sources = incident.members or ([incident.src] if incident.src else None)
            all_targets = targets if len(targets) >= counts["hosts"] else None
            if self._is_allowed(incident, counts["last"], sources, all_targets):
                self._forget(incident)

    def save(self) -> dict[str, Any]:
        return {
            "open": [asdict(incident) for incident in self._open],
            "serial": self._serial,
            "outsiders": self._open.outsiders,
            "hour": self._hour,
            "this_hour": self._this_hour,
        }

    def load(self, saved: dict[str, Any]) -> None:
        self._open = OpenIncidents()
        self.schedule = Schedule(
            self._open, self._counts, self._wording, self._forget, self._hindsight
        )
        self._serial, self._open.outsiders = saved["serial"], saved["outsiders"]
        self._hour, self._this_hour = saved["hour"], saved["this_hour"]
        self._free = np.flatnonzero(self._counts.tallies["serial"] == 0)[::-1].tolist()
        for incident in msgspec.convert(saved["open"], list[Incident]):
            self._open.add(incident)
            self.schedule.plan(incident)

    def _tally(self, incident: Incident) -> np.void:
        return self._counts.tallies[incident.slot]

    def _is_allowed(
        self,
        of: Parties | Incident,
        ts: float,
        sources: list[str] | None,
        targets: list[str] | None,
    ) -> bool:
        return len(self.allow) > 0 and self.allow.covers(
            FAMILIES[of.family].note, ts=ts, sources=sources, targets=targets, port=of.port,
            domain=of.domain, outside=not of.insider,
        )  # fmt: skip

    def _take_case(self, case: ReadyCase, history: History, now: float) -> None:
        if case.is_a_medley():
            case.dismiss()
            return
        placement = self._open.place(case.parties, case.began, now)
        incident, recent = placement.incident, case.recent()
        if incident is None:
            label = np.bincount(history.verdicts["label"][recent]).argmax()
            name = self._bundle.manifest.classes[label] if label else case.family.name
            why = reasons(self._bundle, history.features[recent], case.scope)
            incident = self._begin(placement, name, why, now, history.offset(recent[-1]))
            incident.uids, incident.community_id = case.samples()

        # From now on the incident gets all the flows that it could be about.
        shared = placement.parties
        about = Scope(True, shared.dst is not None, shared.port is not None)
        case.hand_to(self._counts, incident.slot, case.scope if placement.crowd else about)
        self._tally(incident)["clock"] = now
        self._note_parties(incident, case.parties, now, is_new_victim=True)

    def _note_parties(
        self, incident: Incident, parties: Parties, now: float, is_new_victim: bool
    ) -> None:
        """See to it that a notice names a source or a victim that has joined an incident."""
        source, known = parties.src, [incident.src, *incident.members, *incident.unlisted]
        if incident.overflow and is_new_victim:
            incident.new_victims = True
            self.schedule.has_news(incident, now)
        if source and incident.record.keyed_by.src and source not in known:
            if len(incident.unlisted) >= SOURCES_A_NOTICE:
                self.schedule.announce(incident, now)
            incident.unlisted.append(source)
            if incident.src:
                incident.members = [*(incident.members or [incident.src]), source][-_MOST_MEMBERS:]
                self.schedule.has_news(incident, now)
        self.schedule.plan(incident)

    def _begin(
        self, placement: Placement, label: str, why: str, now: float, offset: float
    ) -> Incident:
        if not self._free:
            stalest = sorted(self._open, key=lambda other: self._tally(other)["clock"])
            for other in stalest[:_CLOSED_AT_ONCE]:
                self.schedule.close(other, ended=True)
        incident = Incident(
            id=self._new_id(placement.parties, now), label=label, slot=self._free.pop(), why=why,
            uids=[], opened=now, offset=offset, due=now + GATHER, crowd=placement.crowd,
            overflow=placement.overflow, **asdict(placement.parties),
        )  # fmt: skip
        self._serial += 1
        self._counts.tallies[incident.slot] = 0
        counts = self._tally(incident)
        counts["serial"], counts["opened"] = self._serial, now
        if not incident.record.keyed_by.src:
            counts["ranks_sources"], self._counts.senders[incident.slot] = True, 0
        if self.ids is not None:
            self.ids[self._serial] = incident.id
        self._open.add(incident)
        return incident

    def _new_id(self, parties: Parties, now: float) -> str:
        """The same when the log is read again, even if the incident opens a flow later."""
        if now // HOUR > self._hour:
            self._hour, self._this_hour = now // HOUR, {}
        key = f"{parties.family} {parties.vlan} {parties.src} {parties.dst} {parties.port}"
        self._this_hour[key] = self._this_hour.get(key, 0) + 1
        name = f"{self._sensor} {key} {self._hour:.0f} {self._this_hour[key]}"
        return hashlib.blake2b(name.encode(errors="replace"), digest_size=8).hexdigest()

    def _forget(self, incident: Incident, heir: Incident | None = None) -> None:
        counts = self._tally(incident)
        if heir and self.ids is not None:
            self.ids.update({n: heir.id for n, name in self.ids.items() if name == incident.id})
        counts["serial"] = 0
        self._open.remove(incident)
        self._free.append(incident.slot)
