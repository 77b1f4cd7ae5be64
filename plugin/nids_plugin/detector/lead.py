"""What `hunt` lists."""

from __future__ import annotations

from dataclasses import dataclass

from nids_plugin.detector.allowlist import AllowList
from nids_plugin.families import FAMILIES


@dataclass(frozen=True, kw_only=True)
class Lead:
    """Something to look at, which may be too weak for a notice."""

    kind: str
    family: str  # of the notice that it would be
    score: float  # from 0 to 1; a notice needs 0.5
    src: str
    dst: str
    port: int | None = None
    proto: str | None = None
    domain: str | None = None
    vlan: int = 0
    first_seen: float
    last_seen: float
    n: int  # connections, requests or queries
    sentence: str
    why: str
    sensor: str | None = None

    def is_muted_by(self, allow: AllowList) -> bool:
        """Whether the allow-list would mute its notice."""
        return allow.covers(
            FAMILIES[self.family].note, ts=self.last_seen, first_seen=self.first_seen,
            sources=[self.src], targets=[self.dst], port=self.port, domain=self.domain,
        )  # fmt: skip
