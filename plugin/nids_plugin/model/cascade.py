"""A model's three steps, the same for the detector and for the trainer's scores.

The screen settles most flows. Stage 1 says which of the rest are abnormal, and stage 2 gives
each of those a class, which may be benign.
"""

from __future__ import annotations

import numpy as np

from nids_plugin.families import FAMILIES, family_of
from nids_plugin.families.family import BARE_HAMMERING, HAMMERING, NO_PATTERN, PATTERNS, PROBING
from nids_plugin.model.bundle import Bundle
from nids_plugin.model.engines.base import Engine
from nids_plugin.model.windows import SIDE, STAGE1, gather

_BATCH = 1024  # windows in memory at once
_EQUAL = 1e-6  # probabilities that differ by less are a tie


def _by_pattern(patterns: list[int]) -> np.ndarray:
    """For a flow's pattern and the class that the model gave it, the class that it gets."""
    labels = np.tile(np.arange(len(patterns)), (len(PATTERNS), 1))
    for own, other in ((PROBING, HAMMERING), (HAMMERING, PROBING)):
        if own in patterns:
            labels[own, np.array(patterns) == other] = patterns.index(own)
    if HAMMERING in patterns:  # a class that is a flood already keeps its name
        others = np.flatnonzero(np.array(patterns) != HAMMERING)[1:]  # the first is benign
        labels[BARE_HAMMERING, others] = patterns.index(HAMMERING)
    return labels


class Cascade:
    """A window is a row of `index`: 21 places in `features`, with -1 where a flow is absent."""

    def __init__(self, bundle: Bundle, engine: Engine) -> None:
        self.bundle, self._engine = bundle, engine
        manifest = bundle.manifest
        self._mean, self._scale = np.array([manifest.mean, manifest.scale], np.float32)
        attacks = [FAMILIES[family_of(name)] for name in manifest.classes[1:]]
        self.families = np.array([0, *(family.number for family in attacks)])  # 0 for benign
        self.by_pattern = _by_pattern([NO_PATTERN, *(family.pattern for family in attacks)])
        self._same_family = (self.families[:, None] == self.families).astype(np.float32)

    def screen(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The forest's and AdaBoost's scores [rows, 2], and which rows are suspects."""
        forest, boost = self.bundle.forest.score(features), self.bundle.boost.score(features)
        suspect = np.maximum(forest, boost) >= self.bundle.manifest.screen_cutoff
        return np.stack([forest, boost], axis=1), suspect

    def stage1(self, features: np.ndarray, index: np.ndarray, screen: np.ndarray) -> np.ndarray:
        """How likely each suspect is abnormal."""
        scores = np.empty(len(index), np.float32)
        for at in range(0, len(index), _BATCH):
            some = slice(at, at + _BATCH)
            window = gather(features, index[some, STAGE1], self._mean, self._scale)
            scores[some] = self._engine.stage1(window, screen[some])
        return scores

    def is_abnormal(self, scores: np.ndarray) -> np.ndarray:
        return scores >= self.bundle.manifest.abnormal_cutoff

    def stage2(self, features: np.ndarray, index: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The likeliest class of the likeliest family, and that family's probability."""
        labels, chances = np.empty(len(index), np.intp), np.empty(len(index), np.float32)
        for at in range(0, len(index), _BATCH):
            some = slice(at, at + _BATCH)
            of_class = self._engine.stage2(gather(features, index[some], self._mean, self._scale))
            of_family = of_class @ self._same_family
            chances[some] = of_family.max(axis=1)
            in_best_family = of_family >= chances[some, None] - _EQUAL
            labels[some] = (of_class * in_best_family).argmax(axis=1)
        return labels, chances

    def classify(self, features: np.ndarray, index: np.ndarray) -> np.ndarray:
        """Each window's class by all three steps, for flows whose neighbours are all at hand."""
        screen, suspect = self.screen(features[index[:, SIDE]])
        suspects = np.flatnonzero(suspect)
        scores = self.stage1(features, index[suspects], screen[suspects])
        abnormal = suspects[self.is_abnormal(scores)]
        labels = np.zeros(len(index), np.intp)
        labels[abnormal], _ = self.stage2(features, index[abnormal])
        return labels
