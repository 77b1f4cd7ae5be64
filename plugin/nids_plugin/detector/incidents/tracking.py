"""Turns flagged flows into incidents, and decides when each gives a notice."""

from __future__ import annotations

import hashlib
import heapq
import math
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from nids_plugin.detector.allowlist import AllowList
from nids_plugin.detector.incidents import tally
from nids_plugin.detector.incidents.incident import GATHER, REPEATS, Incident
from nids_plugin.detector.incidents.parties import Parties, find_parties
from nids_plugin.detector.incidents.reasons import reasons
from nids_plugin.families import BY_NUMBER, FAMILIES
from nids_plugin.flows import ROW
from nids_plugin.model.bundle import Bundle
from nids_plugin.model.history import SIZE, History
from nids_plugin.notices import Notice
from nids_plugin.units import DAY, HOUR

NAMED_OUTSIDERS = 3  # a day, for one family and target; the rest share one incident
SOURCES_A_NOTICE = 100


def _key(family: str, parties: Parties | Incident) -> str:
    return f"{family} {parties.src if FAMILIES[family].keyed_by.src else parties.dst}"


class Incidents:
    """With `hindsight`, a notice is worded only when the next is due or the incident ends."""

    def __init__(self, bundle: Bundle, sensor: str | None, hindsight: bool) -> None:
        self.use(bundle)
        self._sensor, self._hindsight = sensor, hindsight
        self.state = {**tally.new_state(), "examples": np.zeros(tally.MOST_OPEN, ROW)}
        self.ids: dict[int, str] | None = None  # if set, filled with each serial number's id
        self.load({"open": [], "serial": 0, "outsiders": {}, "hour": 0, "this_hour": {}})
        self._out: list[Notice] = []

    def use(self, bundle: Bundle) -> None:
        self._bundle, self._rules = bundle, tally.rules(bundle.manifest.evidence)

    def take(self, history: History, flagged: np.ndarray, now: float) -> None:
        """Weigh flagged flows, in order. No flow before the time `now` is still to come."""
        state = self.state
        tables = state["buckets"], state["cases"], state["tallies"], state["marks"]
        ring = history.rows, history.facts, history.verdicts
        at = 0
        while at < len(flagged):
            until = self._agenda[0][0] if self._agenda else math.inf
            at, case = tally.weigh(*tables, *ring, self._rules, flagged, at, until)
            if case >= 0:
                self._act_on(history, int(flagged[at]), self.state["cases"][case])
                at += 1
            elif at < len(flagged):
                self._attend(history.clocks[flagged[at] % SIZE])
        self._attend(now)

    def hurry(self, now: float) -> None:
        """Give the first notices that are due, when only the wall clock says that it is `now`."""
        for incident in list(self._open.values()):
            if not incident.notices and incident.due <= now and not self._give_way(incident):
                self._announce(incident, incident.due)

    def finish(self) -> None:
        for incident in [i for i in list(self._open.values()) if not self._give_way(i)]:
            self._close(incident)

    def mute(self, allow: AllowList) -> None:
        """Forget the open incidents that the allow-list now covers."""
        for incident in list(self._open.values()):
            example = self.state["examples"][incident.slot : incident.slot + 1]
            if allow.mutes(FAMILIES[incident.family].note, example)[0]:
                self._forget(incident)

    def notices(self) -> list[Notice]:
        """Those that have come out since the last call."""
        out, self._out = self._out, []
        return out

    def save(self) -> dict[str, Any]:
        return {
            "open": [asdict(incident) for incident in self._open.values()],
            "serial": self._serial,
            "outsiders": self._outsiders,
            "hour": self._hour,
            "this_hour": self._this_hour,
        }

    def load(self, saved: dict[str, Any]) -> None:
        self._open = {fields["key"]: Incident(**fields) for fields in saved["open"]}
        self._serial, self._outsiders = saved["serial"], saved["outsiders"]
        self._hour, self._this_hour = saved["hour"], saved["this_hour"]
        self._free = np.flatnonzero(self.state["tallies"]["serial"] == 0)[::-1].tolist()
        self._agenda: list[tuple[float, str, str]] = []
        for incident in self._open.values():
            self._plan(incident)

    def _tally(self, incident: Incident) -> np.void:
        return self.state["tallies"][incident.slot]

    def _act_on(self, history: History, number: int, case: np.void) -> None:
        verdict, now = history.verdicts[number % SIZE], float(history.clocks[number % SIZE])
        parties = find_parties(history, self._rules[verdict["family"]], number)
        if parties is None:
            case["evidence"] = 0
            return
        family = BY_NUMBER[verdict["family"]].name
        key = _key(family, parties)
        crowd = key not in self._open and self._crowd_key(family, parties, now)
        incident = self._open.get(crowd or key)
        new = incident is None
        incident = incident or self._begin(history, number, parties, family, crowd or key)
        case["tally"], case["serial"] = incident.slot, self._tally(incident)["serial"]
        self._count(incident, history, parties, now)
        if new:
            self._plan(incident)
        if crowd and parties.src and parties.src not in incident.unlisted:
            if len(incident.unlisted) >= SOURCES_A_NOTICE:
                self._announce(incident, now)
            incident.unlisted.append(parties.src)

    def _count(self, incident: Incident, history: History, parties: Parties, now: float) -> None:
        ring = history.rows, history.facts, history.verdicts
        tally.count_all(self._tally(incident), self.state["marks"], *ring, parties.flows)
        self._tally(incident)["clock"] = now

    def _crowd_key(self, family: str, parties: Parties, now: float) -> str:
        """The incident that an outsider shares with others like it, if there have been many."""
        if not parties.outsider or not FAMILIES[family].outsiders_share:
            return ""
        key = f"crowd {family} {parties.dst} {None if family == 'scan' else parties.port}"
        named = [when for when in self._outsiders.pop(key, []) if when > now - DAY]
        if key in self._open or len(named) >= NAMED_OUTSIDERS:
            self._outsiders[key] = named
            return key
        self._outsiders[key] = [*named, now]
        if len(self._outsiders) > tally.MOST_OPEN:
            del self._outsiders[next(iter(self._outsiders))]
        return ""

    def _begin(
        self, history: History, number: int, parties: Parties, family: str, key: str
    ) -> Incident:
        if not self._free:
            self._close(min(self._open.values(), key=lambda other: self._tally(other)["clock"]))
        row, facts = history.rows[number % SIZE], history.facts[number % SIZE]
        now, crowd = float(facts["clock"]), key.startswith("crowd")
        if crowd:
            parties = replace(parties, src=None, port=None if family == "scan" else parties.port)
        label = np.bincount(history.verdicts["label"][parties.flagged]).argmax()
        incident = self._open[key] = Incident(
            id=self._new_id(key, now), key=key, family=family,
            label=self._bundle.manifest.classes[label], slot=self._free.pop(),
            src=parties.src, dst=parties.dst, port=parties.port, proto=parties.proto,
            why=reasons(self._bundle, history.features[parties.flagged[-16:]]),
            uids=[history.uid(at) for at in parties.flagged[:5]],
            opened=now, offset=float(facts["start"] - row["ts"]), due=now + GATHER, crowd=crowd,
        )  # fmt: skip
        self._serial += 1
        self.state["tallies"][incident.slot] = 0
        self._tally(incident)["serial"] = self._serial
        if self.ids is not None:
            self.ids[self._serial] = incident.id
        # For the allow-list: an entry for one of many hosts or ports must not match it.
        self.state["examples"][incident.slot] = row
        for field, one in (
            ("src_hi", parties.src),
            ("dst_hi", parties.dst),
            ("dst_port", parties.port),
        ):
            if one is None:
                self.state["examples"][field][incident.slot] = 0xFFFF
        return incident

    def _new_id(self, key: str, now: float) -> str:
        """The same when the log is read again, even if the incident opens a flow later."""
        if self._hour != now // HOUR:
            self._hour, self._this_hour = now // HOUR, {}
        self._this_hour[key] = self._this_hour.get(key, 0) + 1
        name = f"{self._sensor} {key} {self._hour:.0f} {self._this_hour[key]}"
        return hashlib.blake2b(name.encode(errors="replace"), digest_size=8).hexdigest()

    def _plan(self, incident: Incident) -> None:
        when = min(incident.due, incident.ends(self._tally(incident)))
        heapq.heappush(self._agenda, (when, incident.key, incident.id))

    def _attend(self, now: float) -> None:
        """Announce and close all that is due by `now`."""
        while self._agenda and self._agenda[0][0] <= now:
            when, key, planned_id = heapq.heappop(self._agenda)
            incident = self._open.get(key)
            if incident is None or incident.id != planned_id or self._give_way(incident):
                continue
            counts = self._tally(incident)
            if incident.ends(counts) <= when:
                self._close(incident)
                continue
            if incident.due <= when:
                goes_on = counts["flows"] > incident.reported and when < incident.lapses(counts)
                if goes_on or incident.unlisted:
                    self._announce(incident, when)
                else:
                    incident.due = when + HOUR
            self._plan(incident)

    def _give_way(self, incident: Incident) -> bool:
        """An attack's first flows can look like another kind's. If they did, join it untold."""
        if incident.notices or None in (incident.src, incident.dst, incident.port):
            return False
        own = self._tally(incident)
        for other in filter(None, (self._open.get(_key(f, incident)) for f in FAMILIES)):
            counts = self._tally(other)
            same = (other.src, other.dst, other.port) == (incident.src, incident.dst, incident.port)
            if same and counts["flows"] > own["flows"] and counts["clock"] > own["clock"]:
                tally.absorb(counts, own)
                if self.ids is not None:
                    self.ids.update({n: other.id for n, i in self.ids.items() if i == incident.id})
                self._forget(incident)
                return True
        return False

    def _announce(self, incident: Incident, when: float) -> None:
        counts = self._tally(incident)
        self._word_held(incident)
        # A notice bears the time of its traffic: the opening flow's, or else the latest one's.
        stamp = float(counts["clock"]) if incident.notices else incident.opened
        if self._hindsight:
            incident.held = stamp
        else:
            self._out.append(incident.notice(counts, stamp, incident.notices, self._sensor))
        incident.due = when + REPEATS[min(incident.notices, len(REPEATS) - 1)]
        incident.notices, incident.reported = incident.notices + 1, int(counts["flows"])

    def _word_held(self, incident: Incident) -> None:
        counts, repeat = self._tally(incident), incident.notices - 1
        # The notice before this one may have had the final counts already.
        news = not repeat or counts["flows"] > incident.reported or incident.unlisted
        if incident.held is not None and news:
            self._out.append(incident.notice(counts, incident.held, repeat, self._sensor))
        incident.held = None

    def _close(self, incident: Incident) -> None:
        self._word_held(incident)
        if not incident.notices or incident.unlisted:
            self._announce(incident, incident.due)
            self._word_held(incident)
        self._forget(incident)

    def _forget(self, incident: Incident) -> None:
        self._tally(incident)["serial"] = 0
        self._free.append(self._open.pop(incident.key).slot)
