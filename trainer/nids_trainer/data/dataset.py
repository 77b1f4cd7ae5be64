"""What every recipe trains on, whichever files it came from."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from nids_plugin.model.windows import SIDE


@dataclass(frozen=True)
class Part:
    """Labelled samples. Each is a window of row numbers, so windows are never all in memory."""

    features: np.ndarray  # f32 [rows, columns], unscaled; rows that are only context included
    index: np.ndarray  # int32 [samples, 21] into features; -1 where a flow is absent
    labels: np.ndarray  # int [samples] into the data set's classes
    groups: np.ndarray  # int [samples]; a group stays together in out-of-fold work
    weights: np.ndarray | None = None  # f32 [samples]; None weighs all alike

    def __len__(self) -> int:
        return len(self.index)

    def take(self, samples: np.ndarray | slice) -> Part:
        """Some of the samples, over the same features."""
        weights = None if self.weights is None else self.weights[samples]
        return Part(
            self.features, self.index[samples], self.labels[samples], self.groups[samples], weights
        )

    def rows(self, samples: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The features of the flows that are labelled, without their neighbours."""
        return self.features[self.index[samples, SIDE]]

    def relative_weights(self) -> np.ndarray:
        """Each sample's weight, with a mean of 1."""
        if self.weights is None:
            return np.ones(len(self), np.float32)
        return (self.weights / self.weights.mean(dtype=np.float64)).astype(np.float32)


@dataclass(frozen=True)
class Dataset:
    """Parts that share columns and classes, split before anything was scaled or windowed."""

    profile: str
    columns: Sequence[str]
    classes: Sequence[str]  # the first is benign
    train: Part
    validation: Part  # stops training, and fits the join and the cut-offs
    test: Part | None = None
    window: str = "originator"  # a kind in nids_plugin.model.windows
    source_kind: str = "zeek"  # the program that measured the flows
    sources: list[str] = field(default_factory=list)  # for the manifest

    def fingerprint(self) -> str:
        """Changes when anything that training sees does."""
        digest = hashlib.sha256(
            repr((list(self.columns), list(self.classes), self.window)).encode()
        )
        for part in (self.train, self.validation):
            for array in (part.features, part.index, part.labels, part.groups, part.weights):
                if array is not None:
                    digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()


def lone_windows(rows: np.ndarray) -> np.ndarray:
    """An index in which each of these rows has no neighbours."""
    index = np.full((len(rows), 2 * SIDE + 1), -1, np.int32)
    index[:, SIDE] = rows
    return index
