"""Turns round a table that was sorted newest first, as search tools export them."""

from __future__ import annotations

import itertools
import pickle
import tempfile
from collections import deque
from collections.abc import Generator, Iterator
from dataclasses import replace

import numpy as np

from nids_plugin.flows import Flows
from nids_plugin.readers import merge
from nids_plugin.readers.decoder import in_batches

GLANCE, SAMPLE = 64, 2048  # the rows that show the order
# Of the steps from one time to another, the share that go back. In a sensor's log it is near half
# at the most; a table that was sorted by whole seconds or as text may have a few going forwards.
BACKWARD_SHARE = 0.95
MIN_STEPS = 8  # with fewer, chance could make them all go back
MOST_WAITING = 1 << 18  # flows that have started but not ended


def oldest_first(batches: Iterator[Flows]) -> Generator[Flows, None, None]:
    """The batches as they are, unless they run backwards in time."""
    first: deque[Flows] = deque()
    # A glance clears nearly every log.
    backwards = all(
        _runs_backwards(_head(first, batches, rows), steps)
        for rows, steps in ((GLANCE, 0), (SAMPLE, MIN_STEPS))
    )
    batches = itertools.chain((first.popleft() for _ in range(len(first))), batches)
    yield from _by_end(_reversed(batches)) if backwards else batches


def _head(first: deque[Flows], batches: Iterator[Flows], rows: int) -> Flows | None:
    """The first rows. The batches that have to be read for them are added to `first`."""
    while sum(map(merge.items, first)) < rows and (batch := next(batches, None)) is not None:
        first.append(batch)
    if not first:
        return None
    return merge.head(Flows.concat([merge.head(batch, rows) for batch in first]), rows)


def _runs_backwards(head: Flows | None, min_steps: int) -> bool:
    """By the flows' starts, or by their ends and the events' times."""
    if head is None:
        return False
    for times in (head.rows["ts"], merge.times(head)) if len(head) else (merge.times(head),):
        steps = np.diff(times)
        back, moves = np.count_nonzero(steps < 0), np.count_nonzero(steps)
        if moves >= min_steps and back >= BACKWARD_SHARE * moves:
            return True
    return False


def _reversed(batches: Iterator[Flows]) -> Iterator[Flows]:
    """The last batch first. They wait on disk, in a file that has no name for others to open."""
    with tempfile.TemporaryFile() as scratch:
        places = []
        for batch in batches:
            places.append(scratch.tell())
            pickle.dump(batch, scratch)
        for place in reversed(places):
            scratch.seek(place)
            yield pickle.load(scratch)


def _by_end(batches: Iterator[Flows]) -> Iterator[Flows]:
    """As a sensor would have written them: each flow once it has ended."""
    waiting: list[Flows] = []
    for batch in batches:
        now = batch.rows["ts"].max(initial=0)
        if batch.events:
            now = max(now, batch.events.rows["ts"].max())
        known = _sorted(Flows.concat([*waiting, _turned(batch)]))
        ended = max(np.searchsorted(merge.times(known), now), merge.items(known) - MOST_WAITING)
        ready, rest = merge.split(known, int(ended))
        waiting = [rest]
        yield from in_batches(ready)
    for rest in waiting:
        yield from in_batches(rest)


def _turned(batch: Flows) -> Flows:
    events = batch.events and batch.events.take(np.arange(len(batch.events))[::-1]).placed(0)
    return replace(batch.take(np.arange(len(batch))[::-1]), events=events)


def _sorted(batch: Flows) -> Flows:
    flows = batch.take(np.argsort(batch.rows["ts"] + batch.rows["duration"], kind="stable"))
    return flows.with_events(batch.events) if batch.events else flows
