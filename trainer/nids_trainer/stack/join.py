"""Joins the members' scores into one, and fits the cut-offs, on samples that they never saw."""

from __future__ import annotations

import itertools
from dataclasses import dataclass

import numpy as np

from nids_trainer.recipes import MEMBERS, Recipe

_LARGEST = 0.3  # however sure the trees were in validation, the others must see their doubts
_SMALLEST = 1e-4  # a screen cut-off below this would only be rounding


@dataclass(frozen=True)
class Join:
    """A weight for each of MEMBERS, and a bias; through a sigmoid if logistic."""

    weights: tuple[float, ...]
    bias: float
    logistic: bool

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        total = scores @ np.array(self.weights, np.float32) + np.float32(self.bias)
        return 0.5 + 0.5 * np.tanh(total / 2) if self.logistic else total


def fit_join(scores: np.ndarray, abnormal: np.ndarray, weights: np.ndarray, recipe: Recipe) -> Join:
    """The join of the recipe's members. `scores` has a column for each of MEMBERS."""
    used = [MEMBERS.index(member) for member in recipe.members]
    used = [column for column in used if scores[:, column].any()]
    shares = np.zeros(len(MEMBERS))
    if not used:
        return Join(tuple(shares.tolist()), 1.0, logistic=False)
    if recipe.join == "weighted":
        shares[used] = _best_shares(scores[:, used], abnormal, weights)
        return Join(tuple(shares.tolist()), 0.0, logistic=False)

    from sklearn.linear_model import LogisticRegression

    # The penalty does not fade as samples grow: flows come in near copies, and members that
    # all look perfect should share the vote rather than leave it to one of them.
    model = LogisticRegression(C=2000 / len(scores))
    while True:
        model.fit(scores[:, used], abnormal, weights)
        if model.coef_.min() >= 0 or len(used) == 1:
            break
        del used[model.coef_.argmin()]  # one member's alarm must never count as a sign of calm
    shares[used] = model.coef_[0]
    return Join(tuple(shares.tolist()), float(model.intercept_[0]), logistic=True)


def _best_shares(scores: np.ndarray, abnormal: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Eq. 2: of all tenths that add up to 1, those with the least squared error."""
    tenths = itertools.product(range(11), repeat=scores.shape[1])
    grid = np.array([shares for shares in tenths if sum(shares) == 10]) / 10
    errors = scores.astype(float) - abnormal[:, None]
    products = errors.T @ (errors * weights[:, None])
    return grid[np.einsum("gi,ij,gj->g", grid, products, grid).argmin()]


def abnormal_cutoff(
    joined: np.ndarray, abnormal: np.ndarray, weights: np.ndarray, false_alarm_cost: float
) -> float:
    """The cut-off of least cost; among equals, the nearest to where the odds would put it."""
    steps = 200
    cutoffs = np.arange(1, steps) / steps
    bins = np.searchsorted(cutoffs, joined, side="right")
    missed = np.bincount(bins, weights * abnormal, steps).cumsum()[:-1]
    calm = np.bincount(bins, weights * ~abnormal, steps).cumsum()
    cost = missed + false_alarm_cost * (calm[-1] - calm[:-1])
    cheapest = cutoffs[cost <= cost.min() + 1e-9]
    return float(cheapest[np.abs(cheapest - false_alarm_cost / (1 + false_alarm_cost)).argmin()])


def screen_cutoff(screen: np.ndarray, flagged: np.ndarray, keeps: float) -> float:
    """The highest cut-off that keeps this share of the flagged flows."""
    if not flagged.any():
        return 0.0
    highest = np.quantile(screen[flagged].max(axis=1), 1 - keeps, method="lower")
    cutoff = min(float(highest) * 0.99, _LARGEST)
    return cutoff if cutoff >= _SMALLEST else 0.0
