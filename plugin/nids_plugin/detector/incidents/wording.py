"""An incident and its tally as a notice."""

from __future__ import annotations

from collections.abc import Callable

from nids_plugin.detector.incidents import tally as tallying
from nids_plugin.detector.incidents.incident import Incident
from nids_plugin.families.family import priority_of
from nids_plugin.families.story import Story
from nids_plugin.notices import Notice
from nids_plugin.phrases import count

HostName = Callable[[str, int, float], "str | None"]  # of an address and a VLAN, at a time

SOURCES_A_NOTICE = 100


class Wording:
    def __init__(self, counts: tallying.Tallies, sensor: str | None, host_name: HostName) -> None:
        self._counts, self._sensor, self._host_name = counts, sensor, host_name

    def targets(self, incident: Incident) -> list[str]:
        listed = tallying.targets_of(self._counts, incident.slot)
        named = dict.fromkeys([incident.dst, *listed] if incident.dst else listed)
        return list(named)[: tallying.TARGETS_LISTED]

    def notice(self, incident: Incident, when: float, repeat: int, ended: bool) -> Notice:
        """Word a notice. The sources that it names are then listed."""
        family, tally = incident.record, self._counts.tallies[incident.slot]
        targets, ts = self.targets(incident), when - incident.offset
        return Notice(
            ts=round(ts, 6),
            note=family.note,
            msg=self._sentence(incident),
            sub=incident.why,
            uid=next(iter(incident.uids), None) or None,
            src=incident.src,
            dst=incident.dst,
            p=incident.port,
            proto=incident.proto,
            n=tallying.total(tally),
            confidence=round(float(tally["confidence"] / max(tally["flagged"], 1)), 2),
            technique=family.technique or None,
            uids=tuple(filter(None, incident.uids)),
            sources=self._sources(incident),
            incident=incident.id,
            repeat=repeat,
            sensor=self._sensor,
            targets=tuple(targets),
            more_targets=max(int(tally["hosts"]) - len(targets), 0),
            domain=incident.domain,
            first_seen=round(float(tally["first"]), 6),
            last_seen=round(float(tally["last"]), 6),
            ended=ended,
            priority=priority_of(family.harm_by(incident.insider)),
            vlan=incident.vlan or None,
            src_name=incident.src and self._host_name(incident.src, incident.vlan, ts),
            dst_name=incident.dst and self._host_name(incident.dst, incident.vlan, ts),
            community_id=incident.community_id,
        )

    def _sources(self, incident: Incident) -> tuple[str, ...]:
        unlisted, incident.unlisted = incident.unlisted, []
        if incident.members:  # as many as there is room for, the new ones among them
            return tuple(incident.members[-SOURCES_A_NOTICE:])
        if incident.src is None and not incident.crowd:
            return tuple(tallying.largest_sources(self._counts, incident.slot))
        return tuple(unlisted)

    def _sentence(self, incident: Incident) -> str:
        if incident.sentence and not (incident.crowd or incident.overflow):
            sentence = incident.sentence
            if incident.members:
                sentence += f"; so did {count(len(incident.members) - 1, 'other host')}"
        else:
            sentence = incident.record.sentence(self._story(incident))
        if incident.label != incident.family:
            sentence += f" ({incident.label})"
        return f"{sentence}, on VLAN {incident.vlan}" if incident.vlan else sentence

    def _story(self, incident: Incident) -> Story:
        tally = self._counts.tallies[incident.slot]
        counts = ("hosts", "ports", "refused", "unanswered", "reflected")
        return Story(
            src=incident.src,
            dst=incident.dst,
            port=incident.port,
            proto=incident.proto,
            shared=incident.crowd,
            seconds=float(tally["last"] - tally["first"]),
            flows=tallying.total(tally),
            sources=max(int(tally["sources"]), len(incident.members), len(incident.unlisted), 1),
            bytes=float(tally["bytes"]),
            **{name: int(tally[name]) for name in counts},
        )
