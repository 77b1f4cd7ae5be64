"""Incidents as plain JSON values: for `--json`, and for the page."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

from nids_plugin.output.report.evidence.exhibits import Evidence
from nids_plugin.output.report.incident import Incident
from nids_plugin.output.report.muting import MOST_HIDDEN_NAMED, Offer
from nids_plugin.output.report.review import Review

# These are as in the incident's latest notice.
_COLUMNS = (
    "note", "msg", "sub", "src", "dst", "p", "proto", "n", "confidence", "technique", "sensor",
    "more_targets", "domain", "ended", "vlan", "src_name", "dst_name",
)  # fmt: skip


def records(review: Review, evidence: Mapping[str, Evidence]) -> Iterator[dict[str, Any]]:
    """One for each incident, the most pressing first. `evidence` is by the incident's ID."""
    offers = review.offers()
    for rank, host in enumerate(review.hosts, 1):
        title = host.title
        for incident in host.incidents:
            fields = record(incident, offers.for_incident(incident), evidence.get(incident.id))
            yield {**fields, "host_rank": rank, "host_title": title}


def record(incident: Incident, offer: Offer | None, evidence: Evidence | None) -> dict[str, Any]:
    """docs/review.md lists the keys."""
    return {
        "id": incident.short_id,
        "incident": incident.id,
        "kind": incident.kind,
        "priority": incident.priority,
        "state": incident.state,
        "first_seen": incident.first_seen,
        "last_seen": incident.last_seen,
        **{name: getattr(incident.latest, name) for name in _COLUMNS},
        "host": incident.host,
        "sources": incident.sources,
        "targets": incident.targets,
        "roles": incident.roles if incident.family else None,
        "uids": incident.uids,
        "notices": [notice.ts for notice in incident.notices],
        "allow": offer.toml() if offer else None,
        "hides": [other.short_id for other in offer.hides[:MOST_HIDDEN_NAMED]] if offer else [],
        "evidence": asdict(evidence) if evidence else None,
    }
