"""Joins notices into incidents, ranks them, and words the allow-list entry for each."""

from __future__ import annotations

import hashlib
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from nids_plugin.detector.allowlist import AllowList
from nids_plugin.errors import NidsError
from nids_plugin.families import FAMILIES
from nids_plugin.flows import ROW
from nids_plugin.networks import PRIVATE, Networks
from nids_plugin.notices import Notice
from nids_plugin.phrases import count
from nids_plugin.readers.arrays import strings
from nids_plugin.readers.columns import Columns

ID_SHOWN = 8
HIGH, MEDIUM, LOW = "high", "medium", "low"
_ATTACKS = {family.note: label for label, family in FAMILIES.items()}
# What each class may already have cost, from 0 to 4. An attacker on the inside adds 2.
_HARM = {
    "scan": 1,
    "other": 2,
    "slow_dos": 2,
    "web_attack": 2,
    "bruteforce": 2,
    "flood": 3,
    "c2": 4,
}
_DETECTOR_FAULT = 9  # first, because it casts doubt on all the rest
# Stands for "many": an entry for one host or port must not match it.
_MANY_HOSTS, _MANY_PORTS = "100::", 0


@dataclass
class Entry:
    """One incident, as its notices tell it."""

    id: str
    notices: list[Notice]  # by time
    attackers: list[str]
    harm: int = 0

    @property
    def latest(self) -> Notice:
        """Counts only grow, so the latest notice tells the whole story."""
        return self.notices[-1]

    @property
    def priority(self) -> str:
        return HIGH if self.harm >= 4 else MEDIUM if self.harm >= 2 else LOW

    @property
    def kind(self) -> str:
        return self.latest.note.removeprefix("NIDS::").replace("_", " ")

    @property
    def uids(self) -> list[str]:
        return list(dict.fromkeys(u for n in self.notices for u in (n.uid, *n.uids) if u))

    def allow_entry(self) -> str | None:
        """TOML that mutes this incident and little else. It holds no free text from the log."""
        last = self.latest
        if last.note not in _ATTACKS:
            return None
        lines = ["[[allow]]", f'note = "{last.note}"']
        if last.src:
            lines.append(f'src = "{last.src}"')
        elif self.attackers and not last.dst:
            lines.append("src = [" + ", ".join(f'"{a}"' for a in self.attackers) + "]")
        else:
            lines[1] += "  # from any source"
        # A scanner moves on from the target that its notice names, and a flood to other ports.
        scanner = _ATTACKS[last.note] == "scan" and last.src
        if last.dst and not scanner:
            lines.append(f'dst = "{last.dst}"')
        if last.p is not None and not scanner and _ATTACKS[last.note] != "flood":
            lines.append(f"port = {last.p}")
        return "\n".join([*lines, f'reason = "expected (incident {self.id[:ID_SHOWN]})"'])


@dataclass(frozen=True)
class Review:
    entries: list[Entry]  # the most pressing first
    muted: int  # incidents that the allow-list now covers
    foreign: int  # notices of other scripts that were left out

    def summary(self) -> str:
        notices = count(sum(len(entry.notices) for entry in self.entries), "notice")
        parts = [f"{count(len(self.entries), 'incident')} in {notices}"]
        if self.muted:
            parts.append(f"{self.muted:,} more muted by the allow-list")
        if self.foreign:
            parts.append(f"{count(self.foreign, 'notice')} of other scripts left out (see --all)")
        return "; ".join(parts) + "."

    def find(self, prefix: str) -> Entry:
        found = [entry for entry in self.entries if entry.id.startswith(prefix.lower())]
        if len(found) != 1:
            raise NidsError(f"{count(len(found), 'incident')} with an ID that starts with {prefix}")
        return found[0]


def review(
    notices: Iterable[Notice],
    allow: AllowList | None = None,
    local_nets: Sequence[str] = (),
    since: float = 0,
    everything: bool = False,
) -> Review:
    """The incidents that have a notice at or after `since`."""
    groups: dict[tuple[object, ...], dict[tuple[float, int, str], Notice]] = defaultdict(dict)
    foreign = 0
    for n in notices:
        if everything or n.note.startswith("NIDS::"):
            key = (n.note, n.sensor, n.incident or (n.src, n.dst, n.p))
            groups[key][n.ts, n.repeat, n.msg] = n  # a notice that is logged twice counts once
        else:
            foreign += n.ts >= since
    entries = [_entry(key, [group[at] for at in sorted(group)]) for key, group in groups.items()]
    entries = [entry for entry in entries if entry.latest.ts >= since]

    owners, rows = _example_rows(entries)
    inside = Networks(local_nets or PRIVATE).contain(rows["src_hi"], rows["src_lo"])
    notes = np.array([entry.latest.note for entry in entries], object)[owners]
    heard = np.ones(len(rows), bool)
    if allow:
        for note in _ATTACKS:
            heard[notes == note] = ~allow.mutes(note, rows[notes == note])
    insiders = set(owners[inside].tolist())
    for place, entry in enumerate(entries):
        entry.harm = _harm(entry.latest.note, place in insiders)
    shown = [entries[place] for place in np.unique(owners[heard]).tolist()]
    return Review(sorted(shown, key=_rank), len(entries) - len(shown), foreign)


def _entry(key: tuple[object, ...], notices: list[Notice]) -> Entry:
    name = notices[0].incident
    if not re.fullmatch("[0-9a-f]{8,64}", name):
        name = hashlib.blake2b(ascii(key).encode(), digest_size=8).hexdigest()
    attackers = dict.fromkeys(a for n in notices for a in (n.src, *n.sources) if a)
    return Entry(name, notices, list(attackers))


def _example_rows(entries: list[Entry]) -> tuple[np.ndarray, np.ndarray]:
    """A flow for each attacker of each incident, and whose it is."""
    cases = [(p, a, e.latest) for p, e in enumerate(entries) for a in e.attackers or [_MANY_HOSTS]]
    owners = np.array([place for place, _, _ in cases], int)
    hosts = {
        "src": strings([attacker for _, attacker, _ in cases]),
        "dst": strings([last.dst or _MANY_HOSTS for _, _, last in cases]),
    }
    rows = np.zeros(len(cases), ROW)
    for side in hosts:
        rows[f"{side}_hi"], rows[f"{side}_lo"] = Columns(hosts, owners).address(side)
    rows["ts"] = [last.ts for _, _, last in cases]
    rows["dst_port"] = [last.p or _MANY_PORTS for _, _, last in cases]
    return owners, rows


def _harm(note: str, insider: bool) -> int:
    if note in _ATTACKS:
        return _HARM[_ATTACKS[note]] + 2 * insider
    return _DETECTOR_FAULT if note.startswith("NIDS::") else 0


def _rank(entry: Entry) -> tuple[object, ...]:
    last = entry.latest
    return -entry.harm, -(last.confidence or 1) * math.log(2 + last.n), -last.ts, entry.id
