"""How the networks' input is scaled. Everything here is learnt from the training part alone."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from nids_trainer.data.dataset import Part

_SAMPLE = 200_000  # enough rows for a deviation or a quantile
_BATCH = 65_536


class Scaling(NamedTuple):
    """The networks see (x - mean) / scale."""

    mean: np.ndarray
    scale: np.ndarray


def fit_scaling(train: Part, method: str) -> Scaling:
    """The scaling that a recipe names."""
    if method in ("mean-range", "min-max"):
        low, high, average = _extent(train)
        centre, spread = (average if method == "mean-range" else low), high - low
    else:
        rows = train.rows(slice(None, None, len(train) // _SAMPLE + 1))
        if method == "standard":
            centre, spread = rows.mean(axis=0, dtype=float), rows.std(axis=0, dtype=float)
        else:
            centre, spread = np.array([_robust(column) for column in rows.T]).T
    spread = np.where(spread > 1e-6, spread, 1)  # a constant column is only shifted
    return Scaling(centre.astype(np.float32), spread.astype(np.float32))


def _extent(train: Part) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    batches = (train.rows(slice(at, at + _BATCH)) for at in range(0, len(train), _BATCH))
    found = np.array([(b.min(axis=0), b.max(axis=0), b.sum(axis=0, dtype=float)) for b in batches])
    return found[:, 0].min(axis=0), found[:, 1].max(axis=0), found[:, 2].sum(axis=0) / len(train)


def _robust(column: np.ndarray) -> tuple[float, float]:
    """The median, and a small typical step from it: for raw counts that span many decades."""
    median = float(np.median(column))
    away = np.abs(column[column != median] - median)
    return median, float(np.quantile(away, 0.25)) if len(away) else 1.0
