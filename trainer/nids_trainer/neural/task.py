"""What one network is asked to learn: its input, its targets and their weights."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nids_plugin.model.windows import SIDE, STAGE1, gather
from nids_trainer.data.dataset import Part
from nids_trainer.data.scaling import Scaling
from nids_trainer.recipes import Recipe


@dataclass(frozen=True)
class Task:
    """Stage 1 tells abnormal from normal; stage 2 tells the classes apart."""

    stage: int
    recipe: Recipe
    classes: Sequence[str]
    window: str
    scaling: Scaling

    @property
    def columns(self) -> int:
        return len(self.scaling.mean)

    @property
    def outputs(self) -> int:
        return 1 if self.stage == 1 else len(self.classes)

    @property
    def full_steps(self) -> int:
        return SIDE if self.stage == 1 else 2 * SIDE + 1

    @property
    def own_step(self) -> int:
        """Where the flow being judged stands among the full steps."""
        return SIDE - 1 if self.stage == 1 else SIDE

    @property
    def steps(self) -> int:
        return 1 if self.window == "none" else self.full_steps

    def inputs(self, features: np.ndarray, index: np.ndarray) -> np.ndarray:
        """The network's input for some rows of an index."""
        if self.window == "none":
            index = index[:, SIDE : SIDE + 1]
        elif self.stage == 1:
            index = index[:, STAGE1]
        return gather(features, np.ascontiguousarray(index), *self.scaling)

    def targets(self, labels: np.ndarray) -> np.ndarray:
        if self.stage == 1:
            return (labels > 0).astype(np.float32)[:, None]
        return np.eye(self.outputs, dtype=np.float32)[labels]

    def samples(self, part: Part) -> Part:
        """The samples that this network learns from."""
        attacks = part.labels > 0
        if self.stage == 1 or self.recipe.veto or not attacks.any():
            return part
        return part.take(attacks)

    def class_weights(self, train: Part) -> np.ndarray:
        """How much more a sample of each class counts, beyond its own weight."""
        weights = np.ones(len(self.classes), np.float32)
        if self.stage == 2:
            mass = np.bincount(train.labels, train.relative_weights(), len(self.classes))
            weights[mass > 0] = (mass.max() / mass[mass > 0]) ** self.recipe.class_balance
            for word, weight in self.recipe.class_weights:
                weights[[word.lower() in name.lower() for name in self.classes]] *= weight
        return weights


def blank_tails(index: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """Cut the later flows of some windows short, as a live verdict that cannot wait does."""
    steps = index.shape[1]
    # Many cuts fall right after the flow: most waits end with no later flow at all.
    first_lost = SIDE + 1 + rng.integers(-SIDE // 2, SIDE, len(index)).clip(0)
    first_lost[rng.random(len(index)) >= share] = steps
    return np.where(np.arange(steps) < first_lost[:, None], index, np.int32(-1))
