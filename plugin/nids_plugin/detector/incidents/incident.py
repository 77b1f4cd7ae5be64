"""One incident, and the sentence that tells a person about it."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from nids_plugin.families import FAMILIES
from nids_plugin.notices import Notice
from nids_plugin.phrases import count, size, span

HOUR, DAY = 3600.0, 86400.0
GATHER = 2.0  # seconds before the first notice, so that it has something to count
REPEATS = (HOUR, 4 * HOUR, DAY)  # then the gaps between notices


@dataclass
class Incident:
    """Plain values only: it is saved as JSON. The counts are in its tally."""

    id: str
    key: str
    family: str
    label: str  # the model's class
    slot: int
    src: str | None
    dst: str | None
    port: int | None
    proto: str | None
    why: str
    uids: list[str]
    opened: float  # on the detector's clock
    offset: float  # from the log's time to that clock
    due: float  # its next notice
    crowd: bool = False
    unlisted: list[str] = field(default_factory=list)  # a crowd's sources that no notice has named
    notices: int = 0
    reported: int = 0  # flows at the last notice
    held: float | None = None  # in hindsight: the time of a notice that is not worded yet

    def lapses(self, tally: np.void) -> float:
        """When it has stopped, unless more flows come. A slow attack may pause for longer."""
        gap = (tally["last"] - tally["first"]) / tally["flows"]
        return float(tally["clock"] + min(max(40 * gap, 1200), DAY))

    def ends(self, tally: np.void) -> float:
        """When more flows would be a new incident. Crowds and implants come and go."""
        lingers = self.crowd or self.family == "c2"
        return float(tally["clock"] + DAY) if lingers else self.lapses(tally)

    def notice(self, tally: np.void, when: float, repeat: int, sensor: str | None) -> Notice:
        """Word a notice. The sources that it names are then listed."""
        family = FAMILIES[self.family]
        finer = f" ({self.label})" if self.label != self.family else ""
        sources, self.unlisted = tuple(self.unlisted), []
        return Notice(
            ts=round(when - self.offset, 6),
            note=family.note,
            msg=self._sentence(tally) + finer,
            sub=self.why,
            uid=self.uids[0] or None,
            src=self.src,
            dst=self.dst,
            p=self.port,
            proto=self.proto,
            n=int(tally["flows"]),
            confidence=round(float(tally["confidence"] / tally["flagged"]), 2),
            technique=family.technique or None,
            uids=tuple(filter(None, self.uids)),
            sources=sources,
            incident=self.id,
            repeat=repeat,
            sensor=sensor,
        )

    def _sentence(self, tally: np.void) -> str:
        flows, seconds = int(tally["flows"]), float(tally["last"] - tally["first"])
        who = _party(self.src, tally["sources"], "outside source" if self.crowd else "source")
        whom = _party(self.dst, tally["hosts"], "host")
        port = f"port {self.port}/{self.proto}" if self.proto in ("tcp", "udp") else ""
        one_port = port if self.port is not None else ""
        target, during = f"{whom} {one_port}".strip(), f"in {span(seconds)}"
        connections = count(flows, "connection")

        if self.family == "scan":
            ports = one_port if tally["ports"] == 1 else count(tally["ports"], "port")
            what = f"probed {ports} on" if port and ports else "probed"
            fate = "were refused" if tally["refused"] > tally["unanswered"] else "went unanswered"
            share = 100 * max(tally["refused"], tally["unanswered"]) // flows
            return f"{who} {what} {whom} {during}; {share}% {fate}"
        if self.family == "flood":
            volume = count(flows, "flow") + f" ({size(tally['bytes'])})" * bool(tally["bytes"])
            if 2 * tally["reflected"] > flows:
                origin = f" from {one_port}" if one_port else ""
                return f"{who} flooded {whom} with {volume} of unasked replies{origin} {during}"
            return f"{who} flooded {target} with {volume} {during}"
        if self.family == "c2":
            every = span(seconds / max(flows - 1, 1))
            calls = f"{count(flows, 'time')} {during}, about every {every}"
            return f"{who} called {target} {calls}, as malware calls its controller"
        return {
            "bruteforce": f"{who} tried to log in to {target} over {connections} {during}",
            "slow_dos": f"{who} tied up {target} with {connections} that sent little, {during}",
            "web_attack": f"{who} attacked the web server {target} over {connections} {during}",
        }.get(self.family, f"{who} attacked {target} over {connections} {during}")


def _party(address: str | None, distinct: int, noun: str) -> str:
    if address is None:
        return count(distinct, noun)
    return address if distinct <= 1 else f"{address} and {count(distinct - 1, 'other ' + noun)}"
