"""The model at work: the screen, then stage 1, then stage 2."""

from __future__ import annotations

import numpy as np

from nids_plugin.families import FAMILIES, family_of
from nids_plugin.features.maker import Described
from nids_plugin.model.bundle import Bundle
from nids_plugin.model.engines.base import Engine
from nids_plugin.model.history import SIZE, History
from nids_plugin.model.sampling import choose_leaders, new_runs
from nids_plugin.model.windows import SIDE, STAGE1, gather

_BATCH = 1024  # windows in memory at once


class Judge:
    """Writes verdicts into the history. With `thorough`, every model sees every flow."""

    def __init__(self, bundle: Bundle, engine: Engine, thorough: bool = False) -> None:
        self.bundle, self._engine, self._thorough = bundle, engine, thorough
        self.state = new_runs()
        manifest = bundle.manifest
        self._mean, self._scale = np.array([manifest.mean, manifest.scale], np.float32)
        attacks = [1 + list(FAMILIES).index(family_of(name)) for name in manifest.classes[1:]]
        self._family = np.array([0, *attacks])
        self._kin = (self._family[:, None] == self._family).astype(np.float32)

    def stage1(self, history: History, part: slice, batch: Described) -> int:
        """Score the flows just added. Returns how many the networks had to see."""
        numbers = np.arange(history.count - len(batch.rows), history.count)
        scores, suspect = self.bundle.screen(batch.features)
        leaders = numbers
        if not self._thorough:
            runs = self.state["buckets"], self.state["records"]
            score = np.maximum(scores[:, 0], scores[:, 1])
            leaders = choose_leaders(*runs, numbers[0], batch.traits, batch.conn, suspect, score)
        verdicts = history.verdicts[part]
        verdicts["leader"] = leaders
        judged = np.flatnonzero(leaders == numbers)
        for at in range(0, len(judged), _BATCH):
            some = judged[at : at + _BATCH]
            window = self._windows(history, numbers[some], STAGE1)
            verdicts["score"][some] = self._engine.stage1(window, scores[some])
        return len(judged)

    def stage2(self, history: History, end: int) -> np.ndarray:
        """Give the waiting flows before `end` their verdicts. Returns those that are attacks."""
        verdicts = history.verdicts
        numbers = np.arange(history.released, end)
        leaders = verdicts["leader"][numbers % SIZE]
        numbers, leaders = numbers[leaders >= 0], leaders[leaders >= 0]
        abnormal = verdicts["score"][numbers % SIZE] >= self.bundle.manifest.abnormal_cutoff
        judged = numbers[(leaders == numbers) & abnormal]
        for start in range(0, len(judged), _BATCH):
            some = judged[start : start + _BATCH]
            chances = self._engine.stage2(self._windows(history, some, slice(None)))
            of_family = chances @ self._kin
            # The likeliest family, and within it the likeliest class.
            best = of_family >= of_family.max(axis=1, keepdims=True) - 1e-6
            label, at = (chances * best).argmax(axis=1), some % SIZE
            verdicts["label"][at] = label
            verdicts["confidence"][at] = verdicts["score"][at] * of_family.max(axis=1)
        at, lead = numbers % SIZE, leaders % SIZE
        for name in ("score", "confidence", "label"):
            verdicts[name][at] = verdicts[name][lead]
        verdicts["family"][at] = families = self._family[verdicts["label"][at]]
        return numbers[families > 0]

    def _windows(self, history: History, numbers: np.ndarray, steps: slice) -> np.ndarray:
        kind = self.bundle.manifest.window
        index = history.windows(numbers, timeline=kind == "timeline")
        if kind == "none":
            index[:, :SIDE] = index[:, SIDE + 1 :] = -1
        return gather(history.features, index[:, steps], self._mean, self._scale)
