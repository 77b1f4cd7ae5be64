"""Takes a stream of flows through the cascade. Stage 2 comes later, for it needs later flows."""

from __future__ import annotations

import numpy as np

from nids_plugin.features.maker import Described
from nids_plugin.model.cascade import Cascade
from nids_plugin.model.history import SETTLED, SIZE, History
from nids_plugin.model.sampling import new_runs, sample


class Judge:
    """Writes verdicts into the history. With `thorough`, every model sees every flow."""

    def __init__(self, cascade: Cascade, history: History, thorough: bool = False) -> None:
        self.cascade, self._history, self._thorough = cascade, history, thorough
        self.state = new_runs()

    def stage1(self, batch: Described) -> int:
        """Score the flows just added. Returns how many the networks had to see."""
        numbers = np.arange(self._history.count - len(batch.rows), self._history.count)
        screen, suspect = self.cascade.screen(batch.features)
        new_flow = batch.facts["repeat"] == 0
        suspect &= new_flow
        sampled = np.where(new_flow, numbers, SETTLED)
        if not self._thorough:
            runs = self.state["buckets"], self.state["records"]
            score = np.maximum(screen[:, 0], screen[:, 1])
            sampled = sample(*runs, numbers[0], batch.facts, batch.conn, suspect, score)
        return self._score(numbers, sampled, screen)

    def start_over(self) -> None:
        """Score the waiting flows again, because another model scored them."""
        history = self._history
        self.state["buckets"][:] = 0  # a run would hand on the other model's verdict
        numbers = np.arange(history.released, history.count)
        screen, suspect = self.cascade.screen(history.features[numbers % SIZE])
        self._score(numbers, np.where(suspect, numbers, SETTLED), screen)

    def stage2(self, end: int) -> np.ndarray:
        """Give the waiting flows before `end` their verdicts. Returns those that are attacks."""
        history, verdicts = self._history, self._history.verdicts
        numbers = np.arange(history.released, end)
        sampled = verdicts["sampled"][numbers % SIZE]
        numbers, sampled = numbers[sampled != SETTLED], sampled[sampled != SETTLED]
        abnormal = self.cascade.is_abnormal(verdicts["score"][numbers % SIZE])
        judged = numbers[(sampled == numbers) & abnormal]
        if len(judged):
            labels, chances = self.cascade.stage2(history.features, history.windows(judged))
            verdicts["label"][judged % SIZE] = labels
            verdicts["confidence"][judged % SIZE] = verdicts["score"][judged % SIZE] * chances

        at = numbers % SIZE
        for name in ("score", "confidence", "label"):
            verdicts[name][at] = verdicts[name][sampled % SIZE]
        labels = self.cascade.by_pattern[verdicts["pattern"][at], verdicts["label"][at]]
        verdicts["label"][at] = labels
        verdicts["family"][at] = families = self.cascade.families[labels]
        return numbers[families > 0]

    def _score(self, numbers: np.ndarray, sampled: np.ndarray, screen: np.ndarray) -> int:
        history, own = self._history, sampled == numbers
        history.verdicts["sampled"][numbers % SIZE] = sampled
        judged = numbers[own]
        if len(judged):
            scores = self.cascade.stage1(history.features, history.windows(judged), screen[own])
            history.verdicts["score"][judged % SIZE] = scores
        return len(judged)
