"""Which incident an attack belongs to.

Whatever would change the response is an incident of its own: a new victim, service, controller
or infected host. Whatever would not is added to one that is open.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from nids_plugin.detector.incidents.incident import Incident
from nids_plugin.detector.incidents.parties import Parties
from nids_plugin.detector.incidents.tally import MOST_OPEN
from nids_plugin.families import FAMILIES
from nids_plugin.units import WEEK

NAMED_OUTSIDERS = 3  # a week, for one family and target; the rest share one incident
_NEIGHBOURS = 32  # of the incidents at one target, only the latest are compared with a new one

Key = tuple[Any, ...]


class Placement(NamedTuple):
    """An open incident to add to, or else the parties of a new one."""

    parties: Parties
    incident: Incident | None = None
    crowd: bool = False
    overflow: bool = False


def _target_keys(parties: Parties | Incident) -> list[Key]:
    """A sweep's target is its port."""
    targets = [parties.dst or parties.port, *filter(None, [parties.domain])]
    return [(parties.vlan, target) for target in targets]


def _crowd_port(parties: Parties | Incident) -> int | None:
    """Outsiders who probe one target are one crowd, whichever ports they like."""
    scopes = FAMILIES[parties.family].evidence.scopes
    return parties.port if all(scope.port for scope in scopes) else None


def _crowd_key(parties: Parties | Incident) -> str:
    vlan = f" {parties.vlan}" if parties.vlan else ""
    return f"crowd {parties.family} {parties.dst} {_crowd_port(parties)}{vlan}"


class OpenIncidents:
    """The open incidents, to be found by their ID, their source or their target."""

    def __init__(self) -> None:
        self.by_id: dict[str, Incident] = {}
        self.outsiders: dict[str, list[float]] = {}  # by crowd: when each was named on its own
        self._crowds: dict[str, Incident] = {}
        self._by_source: dict[Key, list[Incident]] = defaultdict(list)
        self._by_target: dict[Key, list[Incident]] = defaultdict(list)

    def __iter__(self) -> Iterator[Incident]:
        return iter(list(self.by_id.values()))

    def add(self, incident: Incident) -> None:
        self.by_id[incident.id] = incident
        if incident.crowd:
            self._crowds[_crowd_key(incident)] = incident
        for index, key in self._indexed(incident):
            index[key].append(incident)

    def remove(self, incident: Incident) -> None:
        del self.by_id[incident.id]
        if incident.crowd:
            del self._crowds[_crowd_key(incident)]
        for index, key in self._indexed(incident):
            index[key].remove(incident)
            if not index[key]:
                del index[key]

    def amend(self, incident: Incident, **parties: Any) -> None:
        self.remove(incident)
        vars(incident).update(parties)
        self.add(incident)

    def _indexed(self, incident: Incident) -> list[tuple[dict[Key, list[Incident]], Key]]:
        by_target = [(self._by_target, key) for key in _target_keys(incident)]
        return [(self._by_source, (incident.vlan, incident.src)), *by_target]

    def at_same_target(self, parties: Parties | Incident) -> list[Incident]:
        lists = (self._by_target.get(key, []) for key in _target_keys(parties))
        return [incident for incidents in lists for incident in incidents[-_NEIGHBOURS:]]

    def place(self, parties: Parties, began: float, now: float) -> Placement:
        """Where an attack belongs that has gone on since the time `began`."""
        family = FAMILIES[parties.family]
        of_source = self._by_source.get((parties.vlan, parties.src), []) if parties.src else []
        own = [incident for incident in of_source if incident.family == family.name]
        nearby = [i for i in self.at_same_target(parties) if i.family == family.name]

        for incident in own + nearby:
            if not incident.crowd and _is_the_same(incident, parties):
                return Placement(parties, incident)
        if family.evidence.wider and (untold := [i for i in own if not i.notices]):
            return self._widened(untold[0], parties)
        if family.outsiders_share and not parties.insider and self._is_crowded(parties, now):
            shared = replace(parties, src=None, port=_crowd_port(parties))
            return Placement(shared, self._crowds.get(_crowd_key(parties)), crowd=True)
        for incident in nearby:
            if _is_a_member(incident, parties, began):
                return Placement(parties, incident)
        if sum(not incident.overflow for incident in own) >= family.named_targets:
            shared = replace(parties, dst=None, port=None, domain=None)
            return Placement(shared, next((i for i in own if i.overflow), None), overflow=True)
        return Placement(parties)

    def _widened(self, incident: Incident, parties: Parties) -> Placement:
        """A second victim or port, before the first was even told: this is a sweep."""
        dst = parties.dst if parties.dst == incident.dst else None
        port = parties.port if parties.port == incident.port else None
        self.amend(incident, dst=dst, port=port)
        return Placement(replace(parties, dst=dst, port=port), incident)

    def _is_crowded(self, parties: Parties, now: float) -> bool:
        """Whether enough outsiders have been named for doing this. If not, this one is."""
        key = _crowd_key(parties)
        named = [when for when in self.outsiders.pop(key, []) if when > now - WEEK]
        is_crowded = key in self._crowds or len(named) >= NAMED_OUTSIDERS
        self.outsiders[key] = named if is_crowded else [*named, now]
        if len(self.outsiders) > MOST_OPEN:
            del self.outsiders[next(iter(self.outsiders))]
        return is_crowded


def _is_the_same(incident: Incident, parties: Parties) -> bool:
    keyed_by = incident.record.keyed_by
    if keyed_by.src and parties.src != incident.src and parties.src not in incident.members:
        return False
    if incident.overflow:
        return False
    if incident.domain and parties.domain and keyed_by.dst:
        return incident.domain == parties.domain
    same_dst = incident.dst == parties.dst or not keyed_by.dst
    return same_dst and (incident.port == parties.port or not keyed_by.port)


def _is_a_member(incident: Incident, parties: Parties, began: float) -> bool:
    """Inside hosts that were all at it when the first was reported have one cause.

    One that begins later may be newly infected, and is news.
    """
    one_thing = parties.port is not None and parties.port == incident.port
    if parties.domain and incident.domain:  # hosts that share a proxy or a resolver do not
        one_thing = parties.domain == incident.domain
    both_inside = parties.insider and incident.insider and parties.src and incident.src
    return bool(one_thing and both_inside and began <= incident.opened)
