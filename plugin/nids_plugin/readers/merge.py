"""Several logs of one sensor as one stream on the traffic's clock. It does no I/O.

    merge = Merge()
    merge.add(source, batch)          # each source's batches, in its own order
    for batch in merge.take(waiting_for=the sources that have more to give): ...

A source is a log that is read from top to bottom, such as one logger's conn.log with its rotated
copies. Its key is any value that can be sorted among the others; at equal times the lower key
goes first, so give the event logs the lower keys.

No source is ever reordered. The stream's next item is the earliest of the sources' next items,
where a flow's time is its end and an event's its own. So a flow comes after its events.

`take` gives all that no source in `waiting_for` could still come before; with none to wait for,
all that is held. To bound memory, read only from a source for which `needs` is true.

Flows and events that are there twice come out once, and a connection's later rows are marked as
updates: see `doubles`.

The live follower has to save its place between any two rows, so it holds them itself and uses the
parts of this: `clock`, `split`, `skip` and `interleave`.
"""

from __future__ import annotations

import functools
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nids_plugin.events import Events
from nids_plugin.flows import Flows, weave
from nids_plugin.readers.decoder import in_batches
from nids_plugin.readers.doubles import Doubles

# One wrongly dated row must not hold back its log. So a row's time is believed only up to this
# long after the middle one of the next few. Zeek writes an idle connection 5 minutes late.
LOOK_AHEAD, BELIEVED_SECONDS = 5, 300.0


def items(batch: Flows) -> int:
    """How many flows and events there are."""
    return len(batch) + len(batch.events or ())


def times(batch: Flows) -> np.ndarray:
    """The time of each flow and event, in the stream's order."""
    ends = batch.rows["ts"] + batch.rows["duration"]
    if batch.events is None:
        return ends
    return np.insert(ends, batch.events.rows["position"].astype(int), batch.events.rows["ts"])


def split(batch: Flows, count: int) -> tuple[Flows, Flows]:
    """The first `count` flows and events, and the rest."""
    if batch.events is None:
        return batch[:count], batch[count:]
    events = int(_are_events(batch)[:count].sum())
    flows, bare = count - events, replace(batch, events=None)
    before, after = batch.events[:events], batch.events[events:]
    after = after.placed(after.rows["position"] - flows)
    return replace(bare[:flows], events=before or None), replace(bare[flows:], events=after or None)


def head(batch: Flows, count: int) -> Flows:
    """The batch's first `count` flows and events, or as many as it has."""
    return split(batch, min(count, items(batch)))[0]


def skip(batch: Flows, count: int) -> Flows:
    """The batch without its first `count` flows and events."""
    return split(batch, min(count, items(batch)))[1]


def _are_events(batch: Flows) -> np.ndarray:
    found = np.zeros(items(batch), bool)
    if batch.events is not None:
        found[batch.events.rows["position"] + np.arange(len(batch.events))] = True
    return found


def clock(batch: Flows) -> np.ndarray:
    """The latest time that is believed, at each flow and event."""
    found = times(batch)
    if len(found) > LOOK_AHEAD:
        following = np.lib.stride_tricks.sliding_window_view(found[1:], LOOK_AHEAD)
        # The middle one can only matter where some row that follows is far earlier.
        earliest = functools.reduce(np.minimum, following.T)
        doubted = np.flatnonzero(found[:-LOOK_AHEAD] > earliest + BELIEVED_SECONDS)
        middle = np.sort(following[doubted])[:, LOOK_AHEAD // 2]
        found[doubted] = np.minimum(found[doubted], middle + BELIEVED_SECONDS)
    return np.maximum.accumulate(found)


def interleave(parts: Sequence[tuple[Flows, np.ndarray]]) -> Flows:
    """Batches, each with its clock, as one. At equal times the earlier part goes first."""
    order = np.argsort(np.concatenate([times for _, times in parts]), kind="stable")
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order))
    tables: list[tuple[Flows | Events, np.ndarray]] = []
    for batch, times in parts:
        own, ranks = ranks[: len(times)], ranks[len(times) :]
        are_events = _are_events(batch)
        if len(batch):
            tables.append((replace(batch, events=None), own[~are_events]))
        if batch.events:
            tables.append((batch.events, own[are_events]))
    return weave(tables)


class Merge:
    def __init__(self) -> None:
        self.doubles = Doubles()
        self._held: dict[Any, Flows] = {}
        self._clocks: dict[Any, np.ndarray] = {}

    def add(self, source: Any, batch: Flows) -> None:
        if source in self._held:
            batch = Flows.concat([self._held[source], batch])
        if items(batch):
            self._held[source] = batch
            self._clocks.pop(source, None)

    def held(self, source: Any) -> int:
        return items(self._held[source]) if source in self._held else 0

    def needs(self, source: Any) -> bool:
        """Whether the stream cannot go on without more from this source, if it is waited for."""
        return self.held(source) <= LOOK_AHEAD

    def take(self, waiting_for: Collection[Any] = ()) -> list[Flows]:
        """The stream's next batches."""
        if len(self._held) == 1 and set(waiting_for) <= set(self._held):
            self._clocks.clear()
            ready = self._held.popitem()[1]  # there is nothing to merge it with
        elif not self._held or any(map(self.needs, waiting_for)):
            return []
        else:
            counts = self._ready_counts(waiting_for)
            ready = interleave([self._release(source, count) for source, count in counts.items()])
        return in_batches(self.doubles.drop(ready))

    def _clock(self, source: Any) -> np.ndarray:
        if source not in self._clocks:
            self._clocks[source] = clock(self._held[source])
        return self._clocks[source]

    def _ready_counts(self, waiting_for: Collection[Any]) -> dict[Any, int]:
        """How many of each source's items are known to come before any that is still unread."""
        counts = {source: self.held(source) for source in sorted(self._held)}
        if waiting_for:
            limit, slowest = min((self._clock(s)[-LOOK_AHEAD - 1], s) for s in waiting_for)
            for source in counts:
                settled = self._clock(source)[: -LOOK_AHEAD if source in waiting_for else None]
                side: Any = "right" if source <= slowest else "left"
                counts[source] = int(np.searchsorted(settled, limit, side))
        return {source: count for source, count in counts.items() if count}

    def _release(self, source: Any, count: int) -> tuple[Flows, np.ndarray]:
        """A source's first items, and their clock."""
        times = self._clock(source)
        ready, rest = split(self._held.pop(source), count)
        del self._clocks[source]
        if items(rest):
            self._held[source], self._clocks[source] = rest, times[count:]
        return ready, times[:count]
