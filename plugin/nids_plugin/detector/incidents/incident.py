"""One incident, and the sentence that tells a person about it."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from nids_plugin.families import FAMILIES
from nids_plugin.families.story import Story
from nids_plugin.notices import Notice
from nids_plugin.units import DAY, HOUR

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
        lingers = self.crowd or FAMILIES[self.family].lingers
        return float(tally["clock"] + DAY) if lingers else self.lapses(tally)

    def notice(self, tally: np.void, when: float, repeat: int, sensor: str | None) -> Notice:
        """Word a notice. The sources that it names are then listed."""
        family = FAMILIES[self.family]
        finer = f" ({self.label})" if self.label != self.family else ""
        sources, self.unlisted = tuple(self.unlisted), []
        return Notice(
            ts=round(when - self.offset, 6),
            note=family.note,
            msg=family.sentence(self._story(tally)) + finer,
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

    def _story(self, tally: np.void) -> Story:
        counts = ("flows", "sources", "hosts", "ports", "refused", "unanswered", "reflected")
        return Story(
            src=self.src, dst=self.dst, port=self.port, proto=self.proto, shared=self.crowd,
            seconds=float(tally["last"] - tally["first"]), bytes=float(tally["bytes"]),
            **{name: int(tally[name]) for name in counts},
        )  # fmt: skip
