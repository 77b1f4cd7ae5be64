"""What `hunt` lists."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Lead:
    """Something to look at, which may be too weak for a notice."""

    kind: str
    score: float  # from 0 to 1; a notice needs 0.5
    src: str | None
    dst: str | None
    port: int | None = None
    proto: str | None = None
    domain: str | None = None
    vlan: int = 0
    first_seen: float
    last_seen: float
    n: int  # connections or requests
    sentence: str
    why: str
    family: str  # of the notice that it would be, or is
    incident: str | None = None  # set if it is one
