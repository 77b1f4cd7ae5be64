"""Joins notices into incidents, ranks them, and words the allow-list entry for each."""

from __future__ import annotations

import hashlib
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from nids_plugin.detector.allowlist import AllowList
from nids_plugin.errors import NidsError
from nids_plugin.families import BY_NOTE
from nids_plugin.families.family import priority_of
from nids_plugin.networks import PRIVATE, Networks
from nids_plugin.notices import Notice
from nids_plugin.phrases import count

ID_SHOWN = 8
_DETECTOR_FAULT = 9  # first, because it casts doubt on all the rest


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
        return priority_of(self.harm)

    @property
    def kind(self) -> str:
        return self.latest.note.removeprefix("NIDS::").replace("_", " ")

    @property
    def uids(self) -> list[str]:
        return list(dict.fromkeys(u for n in self.notices for u in (n.uid, *n.uids) if u))

    def allow_entry(self) -> str | None:
        """TOML that mutes this incident and little else. It holds no free text from the log."""
        last = self.latest
        family = BY_NOTE.get(last.note)
        if family is None:
            return None
        lines = ["[[allow]]", f'note = "{last.note}"']
        if last.src:
            lines.append(f'src = "{last.src}"')
        elif self.attackers and not last.dst:
            lines.append("src = [" + ", ".join(f'"{a}"' for a in self.attackers) + "]")
        else:
            lines[1] += "  # from any source"
        # An attack that is told by its source alone moves on to other targets and ports.
        scope = family.evidence.scope
        if last.dst and (scope.dst or scope.port or not last.src):
            lines.append(f'dst = "{last.dst}"')
        if last.p is not None and scope.port:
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

    home = Networks(local_nets or PRIVATE)
    for entry in entries:
        entry.harm = _harm(entry.latest.note, any(host in home for host in entry.attackers))
    shown = [entry for entry in entries if not (allow and _is_covered(entry, allow))]
    return Review(sorted(shown, key=_rank), len(entries) - len(shown), foreign)


def _entry(key: tuple[object, ...], notices: list[Notice]) -> Entry:
    name = notices[0].incident
    if not re.fullmatch("[0-9a-f]{8,64}", name):
        name = hashlib.blake2b(ascii(key).encode(), digest_size=8).hexdigest()
    attackers = dict.fromkeys(a for n in notices for a in (n.src, *n.sources) if a)
    return Entry(name, notices, list(attackers))


def _is_covered(entry: Entry, allow: AllowList) -> bool:
    last = entry.latest
    return last.note in BY_NOTE and allow.covers(
        last.note,
        ts=last.ts,
        sources=entry.attackers or None,
        targets=[last.dst] if last.dst else None,
        port=last.p,
        domain=last.domain,
    )


def _harm(note: str, insider: bool) -> int:
    if note in BY_NOTE:
        return BY_NOTE[note].harm_by(insider)
    return _DETECTOR_FAULT if note.startswith("NIDS::") else 0


def _rank(entry: Entry) -> tuple[object, ...]:
    last = entry.latest
    return -entry.harm, -(last.confidence or 1) * math.log(2 + last.n), -last.ts, entry.id
