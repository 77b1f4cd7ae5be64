"""The baseline: one Random Forest on the same samples, in the place of both stages."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from nids_plugin.model.bundle import Bundle
from nids_plugin.model.engines.base import Engine
from nids_plugin.model.windows import SIDE
from nids_trainer.data.dataset import Dataset

_TREES, _SAMPLES = 60, 80_000


@dataclass(frozen=True)
class _Stage:
    judge: Callable[[np.ndarray], np.ndarray]
    max_batch: int = 1 << 16

    def __call__(self, inputs: Mapping[str, np.ndarray]) -> np.ndarray:
        return self.judge(inputs["window"])


def plain_forest(dataset: Dataset, bundle: Bundle, seed: int) -> tuple[Bundle, Engine]:
    """A bundle whose screen settles nothing, and an engine that asks the forest about each flow."""
    mean, scale = np.array([bundle.manifest.mean, bundle.manifest.scale], np.float32)
    train = dataset.train
    forest = RandomForestClassifier(
        _TREES, max_samples=min(_SAMPLES, len(train)), random_state=seed
    )
    forest.fit((train.rows() - mean) / scale, train.labels)

    def classes(window: np.ndarray) -> np.ndarray:
        chances = np.zeros((len(window), len(dataset.classes)), np.float32)
        chances[:, forest.classes_] = forest.predict_proba(window[:, SIDE, :-1])
        return chances

    stages = {"stage1": _Stage(lambda w: np.ones((len(w), 1))), "stage2": _Stage(classes)}
    manifest = replace(bundle.manifest, screen_cutoff=0.0)
    return replace(bundle, manifest=manifest), Engine("a plain forest", stages)
