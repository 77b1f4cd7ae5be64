"""Lateral movement: a host that runs code on another, or fans out over admin ports."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from nids_plugin.detector.rules.contacts import WAYS, Contacts, Way
from nids_plugin.detector.rules.keys import key_of
from nids_plugin.detector.rules.roles import Roles, recall
from nids_plugin.detector.rules.selection import Batch, Placed, Selection
from nids_plugin.detector.rules.tally import Tally
from nids_plugin.phrases import count, span
from nids_plugin.units import DAY, HOUR

SPAN = DAY  # in which a host's contacts add up
# On the first day, this part of what would be reported already marks an administrator: a technician
# who opens two desktops today may open six tomorrow.
SHARE_OF_A_JOB = 0.4
_REPEATS_WITHIN = 6 * HOUR  # the same contact again says nothing new

_ACTORS_KEPT, _TARGETS_KEPT = 1024, 128
_ENOUGH = 0.999  # the sum of n shares of 1/n, less the rounding


class Contact(NamedTuple):
    way: str
    first_seen: float
    last_seen: float
    told: bool


class Lateral:
    def __init__(self) -> None:
        self._contacts = Contacts()
        self._repeats = Tally(1 << 16, _REPEATS_WITHIN)
        self._roles, self._learning = Roles(), True
        # For each host and realm: its targets, each with the contact that says most.
        self._targets: dict[str, dict[str, Contact]] = {}
        self._first_targets: dict[str, str | None] = {}  # of those reported on the first day
        self.tables = {**self._contacts.tables, "repeats": self._repeats}

    def take(self, batch: Batch) -> list[Placed]:
        if self._roles.watched_from is None:
            self._roles.watched_from = batch.first_time()
        parts = self._contacts.find(batch)
        if not parts:
            return []
        # Put all the ways' contacts into the stream's order, and leave out the repeats.
        ways, selections = zip(*parts, strict=True)
        part = np.repeat(np.arange(len(parts)), [len(each) for each in selections])
        at = np.concatenate([np.arange(len(each)) for each in selections])
        way = np.array([_rank(name) for name in ways])[part]
        order = np.argsort(np.concatenate([each.place for each in selections]), kind="stable")
        keys = key_of(np.concatenate([each.pair for each in selections]), way)[order]
        ts = np.concatenate([each.ts for each in selections])[order]
        fresh = order[self._repeats.add(keys, ts)["entries"] == 1]
        found = [self._judge(ways[part[i]], selections[part[i]], at[i]) for i in fresh]
        return [placed for placed in found if placed]

    def _judge(self, name: str, contacts: Selection, at: int) -> Placed | None:
        way, now = WAYS[name], float(contacts.ts[at])
        learning = self._roles.is_learning(now)
        if self._learning and not learning:
            self._end_learning(now)
        self._learning = learning
        vlan = int(contacts.table[contacts.index[at]]["vlan"])
        src, dst = contacts.address("src", at), contacts.address("dst", at)
        actor = f"{src} {vlan} {way.realm}"
        if way.service:
            self._roles.note_client(_service(dst, way, actor), actor, now)
        if src == dst or self._serves(dst, way, actor, now):
            return None
        if self._roles.is_administrator(actor, now):
            self._roles.note_administering(actor, now)
            self._targets.pop(actor, None)
            return None

        targets = recall(self._targets, actor, dict, _ACTORS_KEPT)
        for target, contact in list(targets.items()):
            is_server = not contact.told and self._serves(target, WAYS[contact.way], actor, now)
            if is_server or abs(now - contact.last_seen) > SPAN:
                del targets[target]
        known = recall(targets, dst, lambda: Contact(name, now, now, False), _TARGETS_KEPT)
        if _rank(name) < _rank(known.way):
            known = known._replace(way=name, told=False)
        targets[dst] = known._replace(last_seen=now)

        if _share(targets) >= _ENOUGH:
            self._roles.note_administering(actor, now)
        counted = targets
        if learning:
            counted = {t: c for t, c in targets.items() if not WAYS[c.way].needs_history}
        if dst not in counted or known.told or _share(counted) < _ENOUGH:
            return None
        placed = _finding(contacts, at, counted, learning)
        targets.update({t: c._replace(told=True) for t, c in counted.items() if not c.told})
        return self._in_one_notice(actor, placed) if learning else placed

    def _in_one_notice(self, actor: str, placed: Placed) -> Placed:
        """This may be an administrator, so further targets are listed without being news."""
        finding = placed.finding
        if actor not in self._first_targets:
            recall(self._first_targets, actor, lambda: finding.dst, _ACTORS_KEPT)
            return placed
        targets = (*finding.targets, str(finding.dst))
        finding = replace(finding, dst=self._first_targets[actor], targets=targets, n=0)
        return Placed(placed.place, finding)

    def _end_learning(self, now: float) -> None:
        """Now that the servers are known, see who has done a little administering."""
        self._first_targets = {}
        for actor, targets in self._targets.items():
            own = {t: c for t, c in targets.items() if not self._serves(t, WAYS[c.way], actor, now)}
            if _share(own) >= _ENOUGH * SHARE_OF_A_JOB:
                self._roles.note_administering(actor, max(c.last_seen for c in own.values()))

    def _serves(self, target: str, way: Way, actor: str, now: float) -> bool:
        return bool(way.service) and self._roles.is_server(_service(target, way, actor), actor, now)

    def save(self) -> dict[str, Any]:
        return {
            "roles": self._roles.save(),
            "learning": self._learning,
            "targets": {actor: dict(targets) for actor, targets in self._targets.items()},
            "first_targets": dict(self._first_targets),
        }

    def load(self, saved: dict[str, Any]) -> None:
        self._roles.load(saved["roles"])
        self._learning, self._first_targets = saved["learning"], dict(saved["first_targets"])
        self._targets = {
            actor: {target: Contact(*contact) for target, contact in targets.items()}
            for actor, targets in saved["targets"].items()
        }


def _service(host: str, way: Way, actor: str) -> str:
    _, vlan, _ = actor.split()
    return f"{host} {vlan} {way.service}"


def _rank(way: str) -> int:
    return list(WAYS).index(way)


def _share(targets: dict[str, Contact]) -> float:
    """How much of what it takes to be reported these contacts are."""
    return sum(1 / WAYS[contact.way].hosts for contact in targets.values())


def _finding(contacts: Selection, at: int, targets: dict[str, Contact], learning: bool) -> Placed:
    by_way: dict[str, list[str]] = {}
    for target, contact in targets.items():
        by_way.setdefault(contact.way, []).append(target)
    deeds = []
    for name, way in WAYS.items():
        if hosts := by_way.get(name):
            deeds.append(f"{way.did} {hosts[0] if len(hosts) == 1 else count(len(hosts), 'host')}")
    first_seen = min(contact.first_seen for contact in targets.values())
    sentence = f"{contacts.address('src', at)} {' and '.join(deeds)}"
    if len(targets) == _TARGETS_KEPT:
        sentence += " or more"
    elif len(targets) > 1:
        sentence += f" in {span(max(contacts.ts[at] - first_seen, 0))}"

    ran_code = any(WAYS[name].hosts == 1 for name in by_way)
    why = "such calls run code on a host or take its secrets"
    if not ran_code:
        why = "these are admin ports, on hosts that few others use as servers"
    if learning:
        why += "; the sensor is in its first day, so an administrator is reported too"
    else:
        why += "; it has not administered other hosts before"
    untold = [target for target, contact in targets.items() if not contact.told]
    return contacts.finding(
        at,
        family="lateral",
        first_seen=first_seen,
        targets=tuple(target for target in untold if target != contacts.address("dst", at)),
        n=len(untold),
        sentence=sentence,
        why=why,
        confidence=0.9 if ran_code else 0.7,
    )
