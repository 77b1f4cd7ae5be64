"""Rows of one file with the traffic's clock at each, so that several files can be interleaved."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nids_plugin.flows import Flows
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
    """One batch in the clock's order. At equal times the earlier part goes first."""
    if len(parts) == 1:
        return parts[0].flows
    return merge.interleave(parts)
