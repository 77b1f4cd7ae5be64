"""The runs of neighbouring flows that the networks look at."""

from __future__ import annotations

import numpy as np

from nids_plugin.kernels import kernel

SIDE = 10  # flows on each side of the one that is judged
STAGE1 = slice(1, SIDE + 1)  # stage 1 sees that flow and the nine before it


def window_table(keys: np.ndarray | int, rows: np.ndarray | None = None) -> np.ndarray:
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
    return follow(earlier, later, rows, np.zeros_like(rows), np.full_like(rows, len(keys)))


@kernel()
def follow(
    earlier: np.ndarray, later: np.ndarray, rows: np.ndarray, first: np.ndarray, end: np.ndarray
) -> np.ndarray:
    """Walk the links from each row, within first <= row < end. The links may be a ring."""
    size = len(earlier)
    index = np.full((len(rows), 2 * SIDE + 1), -1, np.int32)
    for i in range(len(rows)):
        index[i, SIDE] = rows[i] % size
        for links, way in ((earlier, -1), (later, 1)):
            row = rows[i]
            for step in range(1, SIDE + 1):
                row = links[row % size]
                if not first[i] <= row < end[i]:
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
