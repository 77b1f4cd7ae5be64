"""Trains the members of stage 1, each into a file, and scores samples with them."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path

import numpy as np
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from nids_plugin.model.trees import Trees
from nids_trainer.data.dataset import Part
from nids_trainer.neural.task import Task
from nids_trainer.neural.training import train
from nids_trainer.recipes import Recipe
from nids_trainer.stack.knn import Prototypes, fit_prototypes
from nids_trainer.store import load_arrays, save, save_arrays


def member_scores(
    member: str, task: Task, parts: tuple[Part, Part, Part], file: Path, seed: int, quiet: bool
) -> np.ndarray:
    """Train on the first part, stopping by the second, unless `file` has it; score the third."""
    train_part, validation, held = parts
    recipe = task.recipe
    if member == "network":
        return train(task, train_part, validation, file, seed, quiet).predict(held)[:, 0]
    if member == "knn":
        if not file.exists():
            save_arrays(file, asdict(fit_prototypes(train_part, task.scaling, recipe, seed)))
        scaled = (held.rows() - task.scaling.mean) / task.scaling.scale
        return Prototypes(**load_arrays(file)).score(scaled, recipe)
    if not file.exists():
        grow = _forest if member == "forest" else _boost
        save(file, grow(train_part, recipe, seed).to_bytes())
    return Trees.from_bytes(file.read_bytes()).score(held.rows())


def _sample(part: Part, most: int, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """About `most` rows, whether they are abnormal, and weights that undo the sampling."""
    weights = part.relative_weights().astype(float)
    chances = np.ones(len(part))
    if len(part) > most:  # heavy samples and rare classes are the likeliest to stay
        worth = weights / np.sqrt(np.bincount(part.labels, weights)[part.labels] + 1e-9)
        chances = np.minimum(1, most * worth / worth.sum())
    kept = np.flatnonzero(np.random.default_rng(seed).random(len(part)) < chances)
    return part.rows(kept), part.labels[kept] > 0, weights[kept] / chances[kept]


def _forest(part: Part, recipe: Recipe, seed: int) -> Trees:
    model = RandomForestClassifier(
        recipe.forest_trees,
        max_depth=recipe.forest_depth,
        min_samples_leaf=2,
        n_jobs=-1,
        random_state=seed,
    )
    return Trees.from_sklearn(model.fit(*_sample(part, recipe.tree_samples, seed)))


def _boost(part: Part, recipe: Recipe, seed: int) -> Trees:
    tree = DecisionTreeClassifier(max_depth=recipe.boost_depth, max_features=0.3)
    model = AdaBoostClassifier(tree, n_estimators=recipe.boost_trees, random_state=seed)
    model.fit(*_sample(part, recipe.tree_samples // 2, seed))
    # AdaBoost's weighted vote estimates the log-odds (Friedman, Hastie and Tibshirani, 2000).
    # Its bare share of the votes stays near one half, and would settle no flow.
    total = max(float(model.estimator_weights_.sum()), 5.0)  # one perfect tree is given weight 1
    return Trees.from_sklearn(model).calibrated(2 * total, -total)
