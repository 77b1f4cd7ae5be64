"""An incident, as its notices tell it."""

from __future__ import annotations

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from nids_plugin.detector.incidents.schedule import REPEATS
from nids_plugin.detector.incidents.wording import SOURCES_A_NOTICE
from nids_plugin.families import BY_NOTE, Family
from nids_plugin.families.family import LOW
from nids_plugin.notices import Notice
from nids_plugin.state.migrations import notices_from_0_1_0

OURS = "NIDS::"
ONGOING, ENDED, UNKNOWN = "ongoing", "ended", "unknown"
# An incident that goes on gives a notice at least this often.
NOTICE_GAP = max(REPEATS)
ID_SHOWN = 8
# A target on one of these ports only passes traffic on.
RESOLVER_PORTS = (53, 853, 5353, 5355)  # DNS, DNS over TLS, mDNS and LLMNR
PROXY_PORTS = (1080, 3128, 8080)
_HEXADECIMAL_ID = re.compile("[0-9a-f]{8,64}")


@dataclass(slots=True)
class Incident:
    """An attack, a fault of the detector, or another script's notice."""

    id: str
    short_id: str  # as much of `id` as tells it from the others
    notices: list[Notice]  # by time
    latest: Notice  # counts only grow, so this one tells the whole story
    family: Family | None  # None if it is no attack
    first_seen: float
    last_seen: float
    sources: list[str]
    all_sources: bool  # whether that list is complete
    targets: list[str]
    all_targets: bool
    # The review sets the rest.
    state: str = UNKNOWN
    priority: str = LOW
    harm: int = 0
    insider: bool = False  # one of its sources is on a home network

    @property
    def kind(self) -> str:
        return self.latest.note.removeprefix(OURS).replace("_", " ")

    @property
    def is_fault(self) -> bool:
        """Whether it is about the detector itself."""
        return self.family is None and self.latest.note.startswith(OURS)

    @property
    def is_from_0_1_0(self) -> bool:
        return self.latest.ended is None

    @property
    def keeps_to_its_port(self) -> bool:
        """Where the port does not tell incidents apart, `p` is only the first of them."""
        by_port = self.family is None or (self.family.keyed_by.port and not self.latest.domain)
        return by_port and self.latest.p is not None

    @property
    def roles(self) -> tuple[str, str]:
        """What its sources and its targets are called."""
        return self.family.roles if self.family else ("source", "destination")

    @property
    def host(self) -> str | None:
        """Whose story it is part of: the one source's, or else the one target's."""
        if self.latest.src:
            return self.latest.src
        return self.targets[0] if len(self.targets) == 1 and self.all_targets else None

    @property
    def host_role(self) -> str:
        return self.roles[0] if self.latest.src else self.roles[1]

    @property
    def host_name(self) -> str | None:
        return self.latest.src_name if self.latest.src else self.latest.dst_name

    @property
    def uids(self) -> list[str]:
        return list(dict.fromkeys(u for n in self.notices for u in (n.uid, *n.uids) if u))

    @property
    def active_until(self) -> float:
        """The latest that it can have been active without a further notice saying so."""
        ended, repeated = self.latest.ended, self.latest.repeat > 0
        if ended is False or (ended is None and repeated):
            return self.last_seen + NOTICE_GAP
        return self.last_seen


def join(notices: Iterable[Notice]) -> list[Incident]:
    """One incident for each set of notices that belong together."""
    groups: dict[tuple[object, ...], dict[tuple[object, ...], Notice]] = defaultdict(dict)
    for n in notices:
        key = (n.note, n.sensor, n.incident or (n.src, n.dst, n.p))
        groups[key][n.repeat, n.ts, n.msg] = n  # a notice that is logged twice counts once
    incidents: dict[str, Incident] = {}
    for identity, group in groups.items():
        told = [group[at] for at in sorted(group)]
        name = told[0].incident
        if name in incidents or not _HEXADECIMAL_ID.fullmatch(name):
            name = hashlib.blake2b(ascii(identity).encode(), digest_size=8).hexdigest()
        incidents[name] = _incident(name, told)
    sharing = Counter(incident.short_id for incident in incidents.values())
    for incident in incidents.values():
        if sharing[incident.short_id] > 1:
            incident.short_id = incident.id
    return list(incidents.values())


def _incident(name: str, notices: list[Notice]) -> Incident:
    family = BY_NOTE.get(notices[0].note)
    if family and notices[-1].first_seen is None:
        notices = notices_from_0_1_0(notices)
    latest = notices[-1]
    sources = _distinct(address for n in notices for address in (n.src, *n.sources))
    targets = _distinct(address for n in notices for address in (n.dst, *n.targets))
    return Incident(
        id=name,
        short_id=name[:ID_SHOWN],
        notices=notices,
        latest=latest,
        family=family,
        first_seen=min(n.ts if n.first_seen is None else n.first_seen for n in notices),
        last_seen=max(n.ts if n.last_seen is None else n.last_seen for n in notices),
        sources=sources,
        all_sources=bool(sources) and _lists_all_sources(family, notices),
        targets=targets,
        all_targets=bool(targets) and not latest.more_targets,
    )


def _distinct(addresses: Iterable[str | None]) -> list[str]:
    return [address for address in dict.fromkeys(addresses) if address]


def _lists_all_sources(family: Family | None, notices: Sequence[Notice]) -> bool:
    latest = notices[-1]
    if latest.src and set(latest.sources) <= {latest.src}:
        return True
    if family is None or not family.keyed_by.src:
        return False  # it lists only its largest sources
    if latest.src and len(latest.sources) < SOURCES_A_NOTICE:
        return True  # inside hosts that do the same are listed in every notice
    # Outsiders are listed once each, so none of the notices may be missing.
    return len({notice.repeat for notice in notices}) == latest.repeat + 1
