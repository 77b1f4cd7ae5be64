"""Logs to training samples, through the plugin's own features and windows."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from nids_plugin.families.family import BARE_HAMMERING, HAMMERING, NO_PATTERN
from nids_plugin.features.column import log2p
from nids_plugin.features.maker import COLUMNS, FeatureMaker
from nids_plugin.features.patterns import patterns_of
from nids_plugin.model.history import HOLD_SECONDS
from nids_plugin.model.windows import CHANNEL, CHANNEL_SECONDS, SIDE, window_keys, window_table
from nids_trainer.data.dataset import Part
from nids_trainer.data.labels import record_of
from nids_trainer.data.logs import UNKNOWN, Log

# What else a source does is left out: behind a NAT or on a busy desktop it would hide an attack.
# So are the kinds of port for which the sensor's word on the protocol is a better column.
_SUPERSEDED = ("login_port", "database_port", "web_port", "tls_port")
LEARNT_COLUMNS = tuple(c for c in COLUMNS if not c.startswith("src.") and c not in _SUPERSEDED)
_FORGOTTEN = 0.1  # of windows lose earlier flows, as they do under a flood


def samples(log: Log, rng: np.random.Generator, each: int, classes: Sequence[str]) -> Part:
    """About `each` flows of every actor, so that a flood weighs little more than a beacon.

    Their labels are indexes into `classes`.
    """
    described = FeatureMaker(columns=LEARNT_COLUMNS + tuple(log.measures))(log.flows())
    features, clock = described.features, described.facts["clock"]
    labels = log.labels_in(classes)
    usable = (labels != UNKNOWN) & (described.facts["repeat"] == 0)
    patterns = patterns_of(described.conn)
    patterns[patterns == BARE_HAMMERING] = HAMMERING
    for label, name in enumerate(log.classes[1:], 1):
        training, pattern = record_of(name).training, record_of(name).pattern
        counts = described.conn[:, [COLUMNS.index(column) for column in training.shows_in]]
        early = counts.max(axis=1) < log2p(training.shows_from)
        is_anothers = ~np.isin(patterns, (NO_PATTERN, pattern)) & (pattern != NO_PATTERN)
        usable &= ~((early | is_anothers) & (log.labels == label))
    rows = np.flatnonzero(usable)
    rows = rows[_choose(log.actors[rows], rng, each)]
    for label in np.unique(log.labels[rows]):  # nor does one capture outweigh the rest
        own = np.flatnonzero(log.labels[rows] == label)
        rows = np.delete(rows, rng.permutation(own)[each * (10 if label else 100) :])

    keys = window_keys(CHANNEL, described)
    index = window_table(keys, rows, described.facts["start"], CHANNEL_SECONDS)
    later = index[:, SIDE + 1 :]
    later[clock[later] >= clock[rows, None] + HOLD_SECONDS] = -1
    kept = np.where(rng.random(len(rows)) < _FORGOTTEN, rng.integers(0, SIDE, len(rows)), SIDE)
    index[np.arange(2 * SIDE + 1) < SIDE - kept[:, None]] = -1

    needed = np.unique(index[index >= 0])
    index = np.where(index >= 0, np.searchsorted(needed, index), -1).astype(np.int32)
    return Part(features[needed], index, labels[rows].astype(np.int64), log.actors[rows])


def _choose(actors: np.ndarray, rng: np.random.Generator, each: int) -> np.ndarray:
    """Favours an actor's earlier flows: they decide whether an incident opens."""
    order = np.argsort(actors, kind="stable")
    _, first, counts = np.unique(actors[order], return_index=True, return_counts=True)
    weight = (10.0 + np.arange(len(order)) - np.repeat(first, counts)) ** -0.5
    total = np.repeat(np.add.reduceat(weight, first), counts)
    wanted = np.repeat(each * np.minimum(counts / 30, (counts / 300).clip(1) ** 0.5), counts)
    return np.sort(order[rng.random(len(order)) < wanted * weight / total])


def pool(parts: Sequence[Part]) -> Part:
    """One part of many; each becomes a group."""
    firsts = np.cumsum([0, *(len(part.features) for part in parts)]).tolist()
    return Part(
        np.concatenate([part.features for part in parts]),
        np.concatenate(
            [np.where(p.index < 0, -1, p.index + n) for p, n in zip(parts, firsts, strict=False)]
        ),
        np.concatenate([part.labels for part in parts]),
        np.repeat(np.arange(len(parts)), [len(part) for part in parts]),
    )
