"""The runs of neighbouring flows that the networks look at.

Flows with the same key are neighbours. A model's manifest names the kind of key:

    channel      its channel, where that is in use; else its source's flows that ended as it did
    originator   its source
    timeline     one for all
    none         a flow stands alone
"""

from __future__ import annotations

import math

import numpy as np

from nids_plugin.features.column import log2p
from nids_plugin.features.facts import has_failed, key_of
from nids_plugin.features.maker import COLUMNS, Described
from nids_plugin.features.slots import mix
from nids_plugin.kernels import kernel

SIDE = 10  # flows on each side of the one that is judged
STAGE1 = slice(1, SIDE + 1)  # stage 1 sees that flow and the nine before it

CHANNEL = "channel"
# A span of time, and one that the history holds even at 2,000 flows a second, so that a window
# is the same on a busy network and on a quiet one. The context columns know what is slower.
CHANNEL_SECONDS = 16.0
_IN_USE = 2.5  # flows in two minutes, this one among them
_CHANNEL_FLOWS = COLUMNS.index("channel.flows_mid")


def window_keys(kind: str, batch: Described) -> np.ndarray:
    if kind == CHANNEL:
        return _channel_keys(batch.facts, batch.conn)
    if kind == "originator":
        return np.ascontiguousarray(batch.facts["src"])
    return np.ones(len(batch.facts), np.uint64)


def window_seconds(kind: str) -> float:
    """How far from a flow its neighbours may begin."""
    return CHANNEL_SECONDS if kind == CHANNEL else math.inf


@kernel()
def _channel_keys(all_facts: np.ndarray, conn: np.ndarray) -> np.ndarray:
    keys = np.empty(len(all_facts), np.uint64)
    for i in range(len(all_facts)):
        facts = all_facts[i]
        if conn[i, _CHANNEL_FLOWS] >= log2p(_IN_USE):
            keys[i] = key_of(facts, True, True, True)
        else:  # a scan's failures, apart from its host's browsing
            keys[i] = mix(facts["src"], has_failed(facts))
    return keys


def window_table(
    keys: np.ndarray | int,
    rows: np.ndarray | None = None,
    starts: np.ndarray | None = None,
    seconds: float = math.inf,
) -> np.ndarray:
    """For each of `rows` (by default all), the 21 rows around it that share its key; -1 if absent.

    A number in place of the keys means that many rows on one timeline.
    """
    keys = np.zeros(keys, np.uint8) if isinstance(keys, int) else keys
    order = np.argsort(keys, kind="stable")
    linked = keys[order[1:]] == keys[order[:-1]]
    earlier, later = np.full((2, len(keys)), -1, np.int64)
    earlier[order[1:][linked]] = order[:-1][linked]
    later[order[:-1][linked]] = order[1:][linked]
    rows = np.arange(len(keys)) if rows is None else rows.astype(np.int64)
    first, end = np.zeros_like(rows), np.full_like(rows, len(keys))
    starts = np.zeros(len(keys)) if starts is None else np.ascontiguousarray(starts)
    return follow(earlier, later, rows, first, end, starts, seconds)


@kernel()
def follow(
    earlier: np.ndarray, later: np.ndarray, rows: np.ndarray, first: np.ndarray, end: np.ndarray,
    starts: np.ndarray, seconds: float,
) -> np.ndarray:  # fmt: skip
    """Walk the links from each row, within first <= row < end and within `seconds` of its start.

    The links may be a ring.
    """
    size = len(earlier)
    index = np.full((len(rows), 2 * SIDE + 1), -1, np.int32)
    for i in range(len(rows)):
        index[i, SIDE] = rows[i] % size
        start = starts[rows[i] % size]
        for links, way in ((earlier, -1), (later, 1)):
            row = rows[i]
            for step in range(1, SIDE + 1):
                row = links[row % size]
                if not first[i] <= row < end[i] or abs(starts[row % size] - start) > seconds:
                    break
                index[i, SIDE + way * step] = row % size
    return index


def gather(
    features: np.ndarray, index: np.ndarray, mean: np.ndarray, scale: np.ndarray
) -> np.ndarray:
    """Scaled windows. A last channel is 1 where there is a flow; an absent step is all zero."""
    return _gather(
        features,
        np.ascontiguousarray(index, np.int32),
        np.asarray(mean, np.float32),
        1 / np.asarray(scale, np.float32),
    )


@kernel()
def _gather(
    features: np.ndarray, index: np.ndarray, mean: np.ndarray, factor: np.ndarray
) -> np.ndarray:
    width = features.shape[1]
    windows = np.zeros((index.shape[0], index.shape[1], width + 1), np.float32)
    for i in range(index.shape[0]):
        for step in range(index.shape[1]):
            if index[i, step] >= 0:
                source, target = features[index[i, step]], windows[i, step]
                for column in range(width):
                    target[column] = (source[column] - mean[column]) * factor[column]
                target[width] = 1
    return windows
