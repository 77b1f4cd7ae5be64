"""Puts the flows and events of several files in the order of the traffic's clock."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nids_plugin.flows import Flows


class Timed(NamedTuple):
    """Some rows of one file, flows and events alike, and the file's clock at each."""

    flows: Flows
    clock: np.ndarray

    @staticmethod
    def of(flows: Flows) -> Timed:
        times = row_times(flows)
        if len(times) > 2:  # the median of three, so that one odd row cannot move the clock
            a, b, c = times[:-2], times[1:-1], times[2:]
            middle = np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))
            times = np.minimum(times, np.concatenate([middle[:1], middle, [np.inf]]))
        return Timed(flows, np.maximum.accumulate(times))

    def split(self, count: int) -> tuple[Timed, Timed]:
        """The first `count` rows, and the rest."""
        events = int(_is_event(self.flows)[:count].sum())
        head = _part(self.flows, slice(0, count - events), slice(0, events))
        tail = _part(self.flows, slice(count - events, None), slice(events, None))
        return Timed(head, self.clock[:count]), Timed(tail, self.clock[count:])


def row_times(flows: Flows) -> np.ndarray:
    """When each flow ended and each event happened, in the batch's order."""
    is_event = _is_event(flows)
    times = np.empty(len(is_event))
    times[~is_event] = flows.rows["ts"] + flows.rows["duration"]
    if flows.events:
        times[is_event] = flows.events.rows["ts"]
    return times


def merged(parts: Sequence[Timed]) -> Flows:
    if len(parts) == 1:
        return parts[0].flows
    joined = Flows.concat([part.flows for part in parts])
    order = np.argsort(np.concatenate([part.clock for part in parts]), kind="stable")
    is_event = _is_event(joined)
    index = np.where(is_event, is_event.cumsum(), (~is_event).cumsum())[order] - 1
    is_event = is_event[order]
    flows = joined.take(index[~is_event])
    if not joined.events:
        return flows
    events = joined.events.take(index[is_event]).placed((~is_event).cumsum()[is_event])
    return replace(flows, events=events)


def _is_event(flows: Flows) -> np.ndarray:
    is_event = np.zeros(len(flows) + len(flows.events or ()), bool)
    if flows.events:
        is_event[flows.events.rows["position"] + np.arange(len(flows.events))] = True
    return is_event


def _part(flows: Flows, rows: slice, events: slice) -> Flows:
    part = replace(flows, events=None)[rows]
    if not flows.events or not (some := flows.events[events]):
        return part
    return replace(part, events=some.placed(some.rows["position"] - rows.start))
