"""Turns round a table that was sorted newest first, as search tools export them."""

from __future__ import annotations

import itertools
import pickle
import tempfile
from collections.abc import Generator, Iterator
from dataclasses import replace

import numpy as np

from nids_plugin.flows import Flows
from nids_plugin.readers import merge
from nids_plugin.readers.decoder import in_batches

SAMPLE = 2048  # the rows that show the order
# Of the steps from one time to another, the share that go back. In a sensor's log it is near half
# at the most; a table that was sorted by whole seconds or as text may have a few going forwards.
BACKWARD_SHARE = 0.95
MIN_STEPS = 8  # with fewer, chance could make them all go back
MOST_WAITING = 1 << 18  # flows that have started but not ended


def oldest_first(batches: Iterator[Flows]) -> Generator[Flows, None, None]:
    """The batches as they are, unless they run backwards in time."""
    first: list[Flows] = []
    for batch in batches:
        first.append(batch)
        if sum(map(merge.items, first)) >= SAMPLE:
            break
    backwards = bool(first) and _runs_backwards(Flows.concat(first))
    batches = itertools.chain(iter(first), batches)
    del first
    yield from _by_end(_reversed(batches)) if backwards else batches


def _runs_backwards(batch: Flows) -> bool:
    batch = merge.split(batch, min(SAMPLE, merge.items(batch)))[0]
    for times in (batch.rows["ts"], merge.times(batch)):
        steps = np.diff(times)
        steps = steps[steps != 0]
        if len(steps) >= MIN_STEPS and np.mean(steps < 0) >= BACKWARD_SHARE:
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
