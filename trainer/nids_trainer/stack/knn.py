"""Nearest neighbours among prototypes: cluster means that stand in for the training rows."""

from __future__ import annotations

import warnings
from dataclasses import dataclass

import numpy as np

from nids_plugin.model.bundle import squashed
from nids_trainer.data.dataset import Part
from nids_trainer.data.scaling import Scaling
from nids_trainer.recipes import Recipe

FEWEST_ROWS = 3  # behind a prototype, so that a bundle gives away no single flow
TIE = 1e-3  # when all neighbours are about equally far, the score tends to one half
_ROWS_EACH = 24  # sampled for each prototype
_BATCH = 2048


@dataclass(frozen=True)
class Prototypes:
    """Points in the networks' input space, each normal (0) or abnormal (1)."""

    points: np.ndarray  # f32 [prototypes, columns]
    abnormal: np.ndarray  # f32 [prototypes]

    def neighbours(self, recipe: Recipe) -> int:
        """How many are looked up: the recipe's, and one more that marks the edge."""
        return min(recipe.neighbours + 1, len(self.points))

    def score(self, scaled: np.ndarray, recipe: Recipe) -> np.ndarray:
        """The neighbours' vote. Each weighs what it is nearer than the edge, so that the score
        does not jump when two swap places, and engines that round differently still agree."""
        count, scores = self.neighbours(recipe), np.empty(len(scaled), np.float32)
        if not count:  # too few different rows to make any
            return np.zeros_like(scores)
        for at in range(0, len(scaled), _BATCH):
            rows = scaled[at : at + _BATCH]
            rows = squashed(rows) if recipe.squash else rows
            # The squared distance, negated, less a term that is the same for every prototype.
            nearness = rows @ (2 * self.points.T) - (self.points**2).sum(axis=1)
            nearest = np.argpartition(nearness, -count, axis=1)[:, -count:]
            near = np.take_along_axis(nearness, nearest, axis=1)
            weights = near - near.min(axis=1, keepdims=True)
            votes = (weights * self.abnormal[nearest]).sum(axis=1)
            scores[at : at + _BATCH] = (votes + TIE / 2) / (weights.sum(axis=1) + TIE)
        return scores


def fit_prototypes(train: Part, scaling: Scaling, recipe: Recipe, seed: int) -> Prototypes:
    """Cluster each class apart. Half of the prototypes are benign; rare attacks get their share."""
    rng, weights = np.random.default_rng(seed), train.relative_weights()
    shares = np.sqrt(np.bincount(train.labels, weights))
    shares[0] = shares[1:].sum()
    points, abnormal = [], []
    for label in np.flatnonzero(shares):
        members = np.flatnonzero((train.labels == label) & (weights > 0))
        wanted = max(1, int(recipe.prototypes * shares[label] / shares.sum()))
        if len(members) > wanted * _ROWS_EACH:
            chances = weights[members] / weights[members].sum(dtype=float)
            members = rng.choice(members, wanted * _ROWS_EACH, replace=False, p=chances)
        rows = (train.rows(members) - scaling.mean) / scaling.scale
        means = _cluster_means(squashed(rows) if recipe.squash else rows, wanted, seed)
        points.append(means)
        abnormal.append(np.full(len(means), label > 0, np.float32))
    return Prototypes(np.concatenate(points, dtype=np.float32), np.concatenate(abnormal))


def _cluster_means(rows: np.ndarray, wanted: int, seed: int) -> np.ndarray:
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    # Copies of one row count once: their mean would be that row.
    rows = np.unique(rows, axis=0)
    if len(rows) < FEWEST_ROWS:
        return rows[:0]
    count = max(1, min(wanted, len(rows) // (2 * FEWEST_ROWS)))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # empty clusters are dropped below
        model = KMeans(count, init="random", n_init=1, max_iter=8, random_state=seed)
        cluster = model.fit_predict(rows)
    sizes, sums = np.bincount(cluster, minlength=count), np.zeros((count, rows.shape[1]))
    np.add.at(sums, cluster, rows)
    return sums[sizes >= FEWEST_ROWS] / sizes[sizes >= FEWEST_ROWS, None]
