"""The made-up rows that a bundle carries in place of any real flow."""

from __future__ import annotations

import numpy as np

from nids_plugin.model.bundle import remoteness
from nids_plugin.model.windows import gather
from nids_trainer.data.dataset import Dataset, Part
from nids_trainer.data.scaling import Scaling
from nids_trainer.recipes import Recipe
from nids_trainer.stack.knn import fit_prototypes

_PROBES = 64
_LANDMARKS = 256
_RADIUS_SAMPLES = 20_000


def make_probes(dataset: Dataset, scaling: Scaling, seed: int) -> dict[str, np.ndarray]:
    """The arrays of `Bundle.probes`."""
    probes = _engine_inputs(dataset.train, scaling, seed)
    landmarks = fit_prototypes(dataset.train, scaling, Recipe(prototypes=_LANDMARKS), seed).points
    if len(landmarks):
        held = dataset.validation
        rows = held.rows(slice(None, None, len(held) // _RADIUS_SAMPLES + 1))
        away = remoteness((rows - scaling.mean) / scaling.scale, landmarks)
        probes.update(landmarks=landmarks, radius=np.quantile(away, 0.99))
    return probes


def _engine_inputs(train_part: Part, scaling: Scaling, seed: int) -> dict[str, np.ndarray]:
    """Windows like each class's, to compare engines on: blends of four, with noise."""
    rng = np.random.default_rng(seed)
    windows = []
    for label in np.resize(np.unique(train_part.labels), _PROBES):
        picked = rng.choice(np.flatnonzero(train_part.labels == label), 4)
        blend = gather(train_part.features, train_part.index[picked], *scaling).mean(axis=0)
        blend = blend.clip(-8, 8) + rng.normal(0, 0.05, blend.shape)
        blend[:, -1] = 1
        windows.append(blend * (train_part.index[picked[0], :, None] >= 0))
    screen = rng.random((_PROBES, 2))
    return {"window": np.array(windows, np.float16), "screen": screen.astype(np.float16)}
