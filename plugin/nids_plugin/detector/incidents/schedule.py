"""When an incident gives a notice, and when it ends."""

from __future__ import annotations

import heapq
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from nids_plugin.detector.incidents import tally as tallying
from nids_plugin.detector.incidents.grouping import OpenIncidents
from nids_plugin.detector.incidents.incident import Incident
from nids_plugin.detector.incidents.wording import Wording
from nids_plugin.notices import Notice
from nids_plugin.units import DAY, HOUR, MINUTE, WEEK

GATHER = 2.0  # seconds before the first notice, so that it has something to count
REPEATS = (HOUR, 4 * HOUR, DAY)  # then the gaps between notices; a crowd's are a week
WORTH_REPEATING = 2  # times the flows at the last notice, for a repeat within a day of it
NEWS = 5 * MINUTE  # the longest wait for a notice that has a new inside host or victim to name
# An incident has stopped after this much silence, or this many of its mean gaps if that is more.
SILENCE, SILENT_GAPS = 20 * MINUTE, 40
_TOGETHER = MINUTE  # two incidents that began no further apart are one attack

Forget = Callable[[Incident, "Incident | None"], None]  # with the one that took it over, if any


class Schedule:
    """With `hindsight`, a notice is worded only when the next is due or the incident ends."""

    def __init__(
        self, incidents: OpenIncidents, counts: tallying.Tallies, wording: Wording,
        forget: Forget, hindsight: bool,
    ) -> None:  # fmt: skip
        self._incidents, self._counts, self._wording = incidents, counts, wording
        self._forget, self._hindsight = forget, hindsight
        self._agenda: list[tuple[float, str]] = []
        self._planned: dict[str, float] = {}  # other times on the agenda are out of date
        # In hindsight, by incident: the time of the notice to be worded, and the one before it.
        self._unworded: dict[str, float] = {}
        self._worded: dict[str, Notice] = {}
        self._out: list[Notice] = []

    @property
    def next_time(self) -> float:
        return self._agenda[0][0] if self._agenda else math.inf

    def notices(self) -> list[Notice]:
        """Those that have come out since the last call."""
        out, self._out = self._out, []
        return out

    def plan(self, incident: Incident) -> None:
        when = min(incident.due, self._ends(incident))
        if when < self._planned.get(incident.id, math.inf):
            self._planned[incident.id] = when
            heapq.heappush(self._agenda, (when, incident.id))

    def has_news(self, incident: Incident, now: float) -> None:
        incident.due = min(incident.due, now + NEWS)
        self.plan(incident)

    def attend(self, now: float) -> None:
        """Announce and close all that is due by `now`."""
        while self.next_time <= now:
            when, name = heapq.heappop(self._agenda)
            if self._planned.get(name) != when:
                continue
            del self._planned[name]
            incident = self._incidents.by_id.get(name)
            if incident is None or self._gives_way(incident):
                continue
            if self._ends(incident) <= when:
                self.close(incident, ended=True)
                continue
            if incident.due <= when:
                if self._is_worth_repeating(incident, when):
                    self.announce(incident, when)
                else:
                    incident.due = when + HOUR
            self.plan(incident)

    def hurry(self, now: float) -> None:
        """Give the first notices that are due, when only the wall clock says that it is `now`."""
        for incident in self._incidents:
            if not incident.notices and incident.due <= now:
                self.announce_first(incident, incident.due)

    def announce_first(self, incident: Incident, when: float) -> None:
        if not self._gives_way(incident):
            self.announce(incident, when)

    def finish(self) -> None:
        """The log has ended, which does not say that its incidents have."""
        for incident in [one for one in self._incidents if not self._gives_way(one)]:
            self.close(incident, ended=False)

    def announce(self, incident: Incident, when: float, ended: bool = False) -> None:
        tally = self._tally(incident)
        # A notice bears the time of its traffic: the opening flow's, or else the latest one's.
        stamp = float(tally["clock"]) if incident.notices else incident.opened
        if self._hindsight:
            self._word(incident)
            self._unworded[incident.id] = stamp
        else:
            self._out.append(self._wording.notice(incident, stamp, incident.notices, ended))
        gap = WEEK if incident.crowd else REPEATS[min(incident.notices, len(REPEATS) - 1)]
        incident.due, incident.told = when + gap, when
        incident.new_victims = False
        incident.notices, incident.reported = incident.notices + 1, tallying.total(tally)

    def close(self, incident: Incident, ended: bool) -> None:
        """Say all that is left to say. Live, an end is a notice of its own, with final counts."""
        self._word(incident)
        if not incident.notices or incident.unlisted or (ended and not self._hindsight):
            self.announce(incident, incident.due, ended)
            self._word(incident)
        if last := self._worded.pop(incident.id, None):
            self._out.append(replace(last, ended=ended))
        self._forget(incident, None)

    def _word(self, incident: Incident) -> None:
        """In hindsight, word the notice that waits. It stays until it is known not to be last."""
        stamp, repeat = self._unworded.pop(incident.id, None), incident.notices - 1
        # The notice before this one may have had the final counts already.
        if stamp is not None and (not repeat or self._has_grown(incident) or incident.unlisted):
            if incident.id in self._worded:
                self._out.append(self._worded[incident.id])
            self._worded[incident.id] = self._wording.notice(incident, stamp, repeat, False)

    def _tally(self, incident: Incident) -> np.void:
        return self._counts.tallies[incident.slot]

    def _has_grown(self, incident: Incident) -> bool:
        return tallying.total(self._tally(incident)) > incident.reported

    def _is_worth_repeating(self, incident: Incident, when: float) -> bool:
        if not incident.notices or incident.unlisted or incident.new_victims:
            return True
        if not self._has_grown(incident) or when >= self._stops(incident):
            return False
        has_doubled = tallying.total(self._tally(incident)) >= WORTH_REPEATING * incident.reported
        return has_doubled or when >= incident.told + DAY

    def _stops(self, incident: Incident) -> float:
        """When it has stopped, unless more flows come. A slow attack may pause for longer."""
        tally = self._tally(incident)
        gap = (tally["last"] - tally["first"]) / max(tallying.total(tally), 1)
        return float(tally["clock"] + min(max(SILENT_GAPS * gap, SILENCE), DAY))

    def _ends(self, incident: Incident) -> float:
        """When more flows would be a new incident. Crowds and implants come and go."""
        if incident.crowd or incident.record.lingers:
            return float(self._tally(incident)["clock"] + DAY)
        return self._stops(incident)

    def _gives_way(self, incident: Incident) -> bool:
        """One attack gets one class. If some of its flows got another, they join it untold."""
        if not incident.notices:
            for other in self._incidents.at_same_target(incident):
                if _may_be_one(incident, other) and self._outweighs(other, incident):
                    tallying.absorb(self._counts, other.slot, incident.slot)
                    self._forget(incident, other)
                    return True
        return False

    def _outweighs(self, other: Incident, incident: Incident) -> bool:
        own, theirs = self._tally(incident), self._tally(other)
        if theirs["last"] < own["first"]:  # that one was over when this one began
            return False
        told_first = other.notices and abs(theirs["first"] - own["first"]) <= _TOGETHER
        return bool(told_first or tallying.total(theirs) > tallying.total(own))


def _may_be_one(incident: Incident, other: Incident) -> bool:
    """Whether two incidents at one target could be the same flows under two classes."""
    one, another = incident.record, other.record
    if one is another or not (one.has_lookalikes and another.has_lookalikes):
        return False
    if incident.crowd or other.crowd or incident.port != other.port:
        return False
    # A flood takes in the other denials of service, but must hide no other kind of attack.
    return incident.src == other.src or (other.src is None and one.category == another.category)
