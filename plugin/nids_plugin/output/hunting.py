"""What `hunt` shows: the incidents that hurt, and after them the leads that fell short of one."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from nids_plugin.detector.lead import Lead
from nids_plugin.errors import printable
from nids_plugin.families import FAMILIES
from nids_plugin.families.family import HIGH, LOW, MEDIUM
from nids_plugin.output.report.incident import ID_SHOWN, Incident
from nids_plugin.output.report.records import record
from nids_plugin.output.report.review import Review

_INCIDENT_SCORE, _BEST_LEAD_SCORE = 1.0, 0.99
_MEDIUM_SCORE = 0.1  # about three points short of a notice
_TITLES = ("Score", "Kind", "Host", "Destination", "Incident", "What, and why")

Row = dict[str, Any]


def hunt_rows(review: Review, leads: Iterable[Lead]) -> list[Row]:
    """Best first. Incidents of less than high priority, such as scans from outside, are left out.

    A row has the keys of `report --json` where it is an incident, and the main ones otherwise.
    """
    incidents = [i for i in review.incidents if i.family and i.priority == HIGH]
    by_host = defaultdict(list)
    for incident in incidents:
        for source in incident.sources:
            by_host[incident.latest.sensor, incident.latest.vlan or 0, source].append(incident)

    kinds: dict[str, str] = {}
    rows = []
    for lead in sorted(leads, key=lambda lead: -lead.score):
        own = by_host.get((lead.sensor, lead.vlan, lead.src), [])
        told = [incident for incident in own if _is_about(incident, lead)]
        for incident in told:
            if incident.family is FAMILIES[lead.family]:
                kinds.setdefault(incident.id, lead.kind)
        if not told:
            rows.append(_lead_row(lead))
    offers = review.offers()
    first = [
        {
            **record(incident, offers.for_incident(incident), None),
            "kind": kinds.get(incident.id) or (incident.family and incident.family.name),
            "score": _INCIDENT_SCORE,
        }
        for incident in incidents
    ]
    return first + rows


def _is_about(incident: Incident, lead: Lead) -> bool:
    """One address can be a proxy, a resolver or a CDN, so names decide where both have one."""
    if incident.latest.domain and lead.domain:
        return incident.latest.domain == lead.domain
    return lead.dst in incident.targets


def _lead_row(lead: Lead) -> Row:
    identity = ascii((lead.sensor, lead.vlan, lead.kind, lead.src, lead.domain or lead.dst))
    return {
        "id": hashlib.blake2b(identity.encode(), digest_size=ID_SHOWN // 2).hexdigest(),
        "incident": None,
        "kind": lead.kind,
        "score": round(min(lead.score, _BEST_LEAD_SCORE), 4),
        "priority": MEDIUM if lead.score >= _MEDIUM_SCORE else LOW,
        "first_seen": lead.first_seen,
        "last_seen": lead.last_seen,
        "msg": lead.sentence,
        "sub": lead.why,
        "src": lead.src,
        "dst": lead.dst,
        "p": lead.port,
        "proto": lead.proto,
        "domain": lead.domain,
        "n": lead.n,
        "sensor": lead.sensor,
        "vlan": lead.vlan or None,
        "host": lead.src,
        "sources": [lead.src],
        "targets": [lead.dst],
    }


def hunt_table(rows: Sequence[Row]) -> list[Sequence[str]]:
    """The titles, and each row's cells. A log's text cannot steer the terminal."""
    several_sensors = len({row["sensor"] for row in rows}) > 1
    table: list[Sequence[str]] = [_TITLES]
    for row in rows:
        host = row["src"] or "many"
        if row["vlan"]:
            host += f" on VLAN {row['vlan']}"
        if several_sensors and row["sensor"]:
            host += f" at {row['sensor']}"
        cells = (
            f"{row['score']:.2f}",
            row["kind"],
            host,
            row["domain"] or row["dst"] or "many",
            row["id"] if row["incident"] else "-",
            f"{row['msg']} ({row['sub']})" if row["sub"] else row["msg"],
        )
        table.append([printable(cell) for cell in cells])
    return table
