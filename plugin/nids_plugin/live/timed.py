"""Rows of one file with the traffic's clock at each, so that several files can be interleaved."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nids_plugin.flows import Flows, weave
from nids_plugin.readers import merge
from nids_plugin.units import DAY


class Timed(NamedTuple):
    flows: Flows
    clock: np.ndarray  # one time for each flow and event, never going back

    @staticmethod
    def of(flows: Flows) -> Timed:
        clock = merge.clock(flows)
        if len(clock) > merge.LOOK_AHEAD:  # no rows follow the last few, to show a wrong date
            clock = np.minimum(clock, clock[-merge.LOOK_AHEAD - 1] + DAY)
        return Timed(flows, clock)

    def split(self, count: int) -> tuple[Timed, Timed]:
        """The first `count` flows and events, and the rest."""
        head, tail = merge.split(self.flows, count)
        return Timed(head, self.clock[:count]), Timed(tail, self.clock[count:])


def interleaved(parts: Sequence[Timed]) -> Flows:
    """One batch in the clock's order. At equal times an event comes before a flow."""
    if len(parts) == 1:
        return parts[0].flows
    parts = sorted(parts, key=lambda part: len(part.flows) > 0)
    order = np.argsort(np.concatenate([part.clock for part in parts]), kind="stable")
    starts = np.cumsum([len(part.clock) for part in parts[:-1]])
    tables = []
    for part, ranks in zip(parts, np.split(np.argsort(order), starts), strict=True):
        tables += merge.tables(part.flows, ranks)
    return weave([(table, ranks) for table, ranks in tables if len(table)])
