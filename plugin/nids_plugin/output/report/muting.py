"""The allow-list entry that is offered for an incident, and what else it would hide."""

from __future__ import annotations

import json
import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from nids_plugin.detector.allowlist import DOMAIN, OUTSIDE, AllowList
from nids_plugin.families import Family
from nids_plugin.networks import Networks
from nids_plugin.output.report.incident import (
    ENDED,
    NOTICE_GAP,
    PROXY_PORTS,
    RESOLVER_PORTS,
    Incident,
)
from nids_plugin.phrases import count, moment
from nids_plugin.units import MINUTE

MOST_SOURCES = 1000  # in one entry; nobody could check a longer list
MOST_HIDDEN_NAMED = 50
_ADDRESSES_A_LINE = 4


@dataclass(frozen=True)
class Offer:
    """An entry that mutes one incident. It holds no free text from the log."""

    incident: Incident
    conditions: dict[str, Any]  # as in the settings file
    hides: list[Incident]  # the other incidents that it covers

    def toml(self) -> str:
        lines = ["[[allow]]", *(f"{key} = {_toml(v)}" for key, v in self.conditions.items())]
        lines.append(f'reason = "expected (incident {self.incident.short_id})"')
        if "expires" in self.conditions:
            lines.append("# It is wider than the incident. To keep it for good, delete its times.")
        if self.hides:
            lines.append(f"# {self.warning()}")
        return "\n".join(lines) + "\n"

    def warning(self) -> str:
        named = " ".join(other.short_id for other in self.hides[:MOST_HIDDEN_NAMED])
        if len(self.hides) > MOST_HIDDEN_NAMED:
            named += " ..."
        return f"It also hides {count(len(self.hides), 'other incident')}: {named}"


class Offers:
    """Words the entries for some incidents."""

    def __init__(self, incidents: Iterable[Incident], home: Networks) -> None:
        self._home = home
        # An entry covers an incident only if it covers its first source and its first target.
        self._having: dict[tuple[str, str, str | None], list[Incident]] = defaultdict(list)
        for incident in incidents:
            note = incident.latest.note
            self._having[note, "note", note].append(incident)
            self._having[note, "src", next(iter(incident.sources), None)].append(incident)
            self._having[note, "dst", next(iter(incident.targets), None)].append(incident)

    def for_incident(self, incident: Incident) -> Offer | None:
        """None if it is no attack: nothing else can be muted."""
        if incident.family is None:
            return None
        by_address = self._offer(incident, _narrowest(incident, incident.family, domain=None))
        domain = incident.latest.domain
        if not domain or not DOMAIN.fullmatch(domain):
            return by_address
        # A flow whose look-up the sensor missed has no name, and an entry with a domain would
        # leave it. So the domain is used only where the address stands for other destinations too.
        if by_address.hides or not incident.all_targets or self._is_relayed(incident):
            return self._offer(incident, _narrowest(incident, incident.family, domain))
        return by_address

    def _is_relayed(self, incident: Incident) -> bool:
        """Whether its target may be a resolver or a proxy."""
        at_home = any(target in self._home for target in incident.targets)
        return at_home or incident.latest.p in (*RESOLVER_PORTS, *PROXY_PORTS)

    def _offer(self, incident: Incident, conditions: dict[str, Any]) -> Offer:
        others = [other for other in self._candidates(conditions) if other is not incident]
        if others:
            allow = AllowList.from_settings([{**conditions, "reason": "offered"}])
            others = [other for other in others if is_covered(other, allow)]
        return Offer(incident, conditions, others)

    def _candidates(self, conditions: dict[str, Any]) -> list[Incident]:
        note = conditions["note"]
        fewest = self._having[note, "note", note]
        for side in ("src", "dst"):
            if isinstance(conditions.get(side), list):
                lists = [self._having.get((note, side, a), []) for a in conditions[side]]
                if sum(map(len, lists)) < len(fewest):
                    fewest = [incident for some in lists for incident in some]
        return fewest


def is_covered(incident: Incident, allow: AllowList) -> bool:
    """Whether the allow-list mutes all of it."""
    return incident.family is not None and allow.covers(
        incident.latest.note,
        ts=incident.last_seen,
        first_seen=incident.first_seen,
        sources=incident.sources if incident.all_sources else None,
        targets=incident.targets if incident.all_targets else None,
        port=incident.latest.p,
        domain=incident.latest.domain,
        outside=_is_from_outside(incident),
    )


def _is_from_outside(incident: Incident) -> bool:
    """Whether it is known that no source is on a home network."""
    known = bool(incident.sources) or incident.latest.priority is not None
    return known and not incident.insider


def _narrowest(incident: Incident, family: Family, domain: str | None) -> dict[str, Any]:
    """All that is known of it. What cannot be named is made up for by a limit in time."""
    latest = incident.latest
    conditions: dict[str, Any] = {"note": latest.note}
    names_sources = incident.all_sources and len(incident.sources) <= MOST_SOURCES
    if names_sources:
        conditions["src"] = incident.sources
    elif _is_from_outside(incident):
        conditions["src"] = OUTSIDE
    if incident.all_targets:
        conditions["dst"] = incident.targets
    if domain:
        conditions["domain"] = domain

    # A notice of 0.1.0 has only the first port on which its attack had enough evidence.
    if incident.keeps_to_its_port and not (incident.is_from_0_1_0 and family.evidence.scope.port):
        conditions["port"] = latest.p

    names_target = "dst" in conditions or not family.keyed_by.dst
    names_port = latest.p is not None or not family.keyed_by.port
    names_service = "domain" in conditions or (names_target and names_port)
    if not (names_sources and names_service):
        if not incident.is_from_0_1_0:
            conditions["starts"] = _minute(math.floor(incident.first_seen / MINUTE) - 1)
        end = incident.last_seen if incident.state == ENDED else incident.last_seen + NOTICE_GAP
        conditions["expires"] = _minute(math.ceil(end / MINUTE) + 1)
    return conditions


def _minute(number: int) -> str:
    return f"{moment(number * MINUTE)}Z"


def _toml(value: Any) -> str:
    """Addresses, domains, times and numbers are spelt in TOML as in JSON."""
    if not isinstance(value, list):
        return json.dumps(value)
    if len(value) == 1:
        return json.dumps(value[0])
    if len(value) <= _ADDRESSES_A_LINE:
        return json.dumps(value)
    rows = (value[at : at + _ADDRESSES_A_LINE] for at in range(0, len(value), _ADDRESSES_A_LINE))
    return "[\n" + "".join(f"  {', '.join(map(json.dumps, row))},\n" for row in rows) + "]"
