"""What a rule has found. Rules stand beside the model, for attacks that no one flow shows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from nids_plugin.detector.lead import Lead
from nids_plugin.features.maker import Described
from nids_plugin.flows import Flows


@dataclass(frozen=True, kw_only=True)
class Finding:
    """Enough for a notice by itself. Later findings with the same parties add to its incident.

    A rule that goes on finding the same thing reports it now and then, not for every event.
    """

    family: str
    position: int  # how many of the batch's flows come before it
    first_seen: float  # of the whole activity, in the log's time
    ts: float  # of its latest event
    src: str
    insider: bool  # src is on a home network
    dst: str | None
    port: int | None = None
    src_port: int = 0  # of the first of `uids`, for its Community ID
    proto: str | None = None
    vlan: int = 0
    domain: str | None = None  # where it is set, it and not `dst` tells incidents apart
    targets: tuple[str, ...] = ()  # beside `dst`
    n: int  # events or flows that no earlier finding has counted
    sentence: str  # what has happened so far
    why: str
    confidence: float
    uids: tuple[str, ...] = ()


class Finder(Protocol):
    """A set of rules. Its `state` and what it saves go into the detector's snapshot."""

    @property
    def state(self) -> dict[str, np.ndarray]: ...

    def take(
        self, flows: Flows, described: Described, is_inside: Callable[..., np.ndarray], /
    ) -> list[Finding]: ...

    def leads(self) -> list[Lead]: ...

    def save(self) -> Any: ...

    def load(self, saved: Any, /) -> None: ...
