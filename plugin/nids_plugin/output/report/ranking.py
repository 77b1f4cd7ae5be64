"""Which incident matters most, and which incidents are one host's story."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from nids_plugin.families import Family
from nids_plugin.families.family import HIGH, LOW, MEDIUM, priority_of
from nids_plugin.networks import Networks
from nids_plugin.output.report.incident import ENDED, NOTICE_GAP, ONGOING, UNKNOWN, Incident
from nids_plugin.units import DAY, HOUR

PRIORITIES = (HIGH, MEDIUM, LOW)
# A fault casts doubt on all the rest while it is new, and is history after a day.
_FAULT_PRIORITIES = ((HOUR, HIGH), (DAY, MEDIUM))
# An incident ends after at most a day of silence, and then says so.
_OVERDUE = NOTICE_GAP + DAY


@dataclass(frozen=True)
class Host:
    """One machine and its incidents. An incident that has no one host stands alone."""

    incidents: list[Incident]  # the most pressing first

    @property
    def address(self) -> str | None:
        return self.incidents[0].host

    @property
    def title(self) -> str:
        """'10.0.0.5 (laptop-7) on VLAN 20 at branch, infected host'."""
        worst = self.incidents[0]
        words = [worst.host or ("The detector" if worst.is_fault else "Many hosts")]
        if name := next(filter(None, (incident.host_name for incident in self.incidents)), None):
            words.append(f"({name})")
        if worst.latest.vlan:
            words.append(f"on VLAN {worst.latest.vlan}")
        if worst.latest.sensor:
            words.append(f"at {worst.latest.sensor}")
        return " ".join(words) + (f", {worst.host_role}" if worst.host else "")

    @property
    def story(self) -> list[str]:
        """The classes of its incidents, in the order that they began."""
        by_time = sorted(self.incidents, key=lambda incident: incident.first_seen)
        return list(dict.fromkeys(incident.kind for incident in by_time))


def assess(incident: Incident, now: float, home: Networks, named: Networks) -> None:
    """Set its state and priority. `named` are the home networks that the user gave."""
    latest, age = incident.latest, now - incident.last_seen
    if latest.ended:
        incident.state = ENDED
    else:
        incident.state = ONGOING if latest.ended is False and age < _OVERDUE else UNKNOWN
    if incident.family:
        _assess_attack(incident, incident.family, home, named)
    elif incident.is_fault:
        incident.priority = next((p for until, p in _FAULT_PRIORITIES if age < until), LOW)


def _assess_attack(incident: Incident, family: Family, home: Networks, named: Networks) -> None:
    from_outside, from_inside = (priority_of(family.harm_by(inside)) for inside in (False, True))
    stated = incident.latest.priority
    if stated is None or stated not in PRIORITIES:
        incident.insider = any(source in home for source in incident.sources)
        incident.priority = from_inside if incident.insider else from_outside
    elif any(source in named for source in incident.sources):
        incident.insider = True
        incident.priority = min(stated, from_inside, key=PRIORITIES.index)
    else:
        # The detector knew the home networks, and its priority shows on which side the source is.
        incident.priority = stated
        if from_inside == from_outside:
            incident.insider = any(source in home for source in incident.sources)
        else:
            incident.insider = PRIORITIES.index(stated) < PRIORITIES.index(from_outside)
    incident.harm = family.harm_by(incident.insider)


def by_host(incidents: Iterable[Incident]) -> list[Host]:
    """The hosts, the most pressing first. One address on two sensors or VLANs is two hosts."""
    groups: dict[object, list[Incident]] = defaultdict(list)
    for incident in sorted(incidents, key=_incident_rank):
        latest = incident.latest
        if incident.family and incident.host:
            groups[latest.sensor, latest.vlan, incident.host].append(incident)
        else:
            groups[incident.id].append(incident)
    # The sort is stable, so equal hosts keep the order of their worst incidents.
    return sorted(map(Host, groups.values()), key=_host_rank)


def _incident_rank(incident: Incident) -> tuple[object, ...]:
    latest = incident.latest
    weight = (latest.confidence or 1) * math.log(2 + latest.n)
    return (
        PRIORITIES.index(incident.priority),
        -incident.harm,
        incident.state != ONGOING,
        -weight,
        -incident.last_seen,
        incident.id,
    )


def _host_rank(host: Host) -> tuple[object, ...]:
    """Each further class adds its harm, so that a host that does three things comes first."""
    worst = host.incidents[0]
    harms = {incident.latest.note: incident.harm for incident in reversed(host.incidents)}
    new_fault = worst.is_fault and worst.priority != LOW
    return PRIORITIES.index(worst.priority), not new_fault, -sum(harms.values()), not worst.is_fault
