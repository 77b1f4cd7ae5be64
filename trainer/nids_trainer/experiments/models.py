"""The models that are compared. Each trains anew on one split and judges its test part."""

from __future__ import annotations

import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from sklearn import ensemble
from sklearn.kernel_approximation import Nystroem
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler
from sklearn.svm import LinearSVC

from nids_plugin.model.bundle import squashed
from nids_trainer.data.dataset import Dataset, Part, lone_windows
from nids_trainer.data.scaling import fit_scaling
from nids_trainer.export.bundles import as_bundle
from nids_trainer.neural.task import Task
from nids_trainer.neural.training import train
from nids_trainer.recipes import Recipe
from nids_trainer.scoring.evaluate import predict
from nids_trainer.stack.fit import fit
from nids_trainer.store import key_of, load_arrays, save_arrays

# Always `test`: probabilities [samples, classes]. Where they apply: `seconds` of CPU time,
# `parameters`, and the loss curves `PIECE train` and `PIECE validation`.
Outcome = dict[str, Any]


class Model(Protocol):
    def __call__(self, split: Dataset, folder: Path, seed: int) -> Outcome: ...


def outcome_of(model: Model, split: Dataset, folder: Path, seed: int) -> Outcome:
    """A model's outcome on a split; from `folder` if an earlier run got that far."""
    test = held_out(split)
    key = key_of(repr(model), split.fingerprint(), test.rows().sum(dtype=float), len(test), seed)
    file = folder / f"outcome-{key}.npz"
    if not file.exists():
        save_arrays(file, model(split, folder, seed))
    return load_arrays(file)


def held_out(split: Dataset) -> Part:
    assert split.test is not None
    return split.test


@dataclass(frozen=True)
class Neural:
    """A recipe's stage 2 alone."""

    recipe: Recipe

    def __call__(self, split: Dataset, folder: Path, seed: int) -> Outcome:
        scaling = fit_scaling(split.train, self.recipe.scaling)
        task = Task(2, self.recipe, split.classes, split.window, scaling)
        key = key_of(self.recipe.settings_of("stage2"), split.fingerprint(), seed)
        network = train(task, split.train, split.validation, folder / f"network-{key}.npz", seed)
        return {
            "test": network.predict(held_out(split)),
            "seconds": sum(network.history["seconds"]),
            "parameters": network.model.count_params(),
            **{f"stage2 {part}": network.history[part] for part in ("train", "validation")},
        }


@dataclass(frozen=True)
class Pipeline:
    """Both stages of a recipe, trained, exported and run as the product does it."""

    recipe: Recipe

    def __call__(self, split: Dataset, folder: Path, seed: int) -> Outcome:
        run = fit(split, self.recipe, folder / "pipeline", seed)
        with as_bundle(run.path) as bundle:
            verdicts = predict(bundle, held_out(split))
        curves = run.manifest.training["loss"]
        return {
            "test": np.eye(len(split.classes), dtype=np.float32)[verdicts],
            **{
                f"{piece} {part}": curves[piece][part] for piece in curves for part in curves[piece]
            },
        }


@dataclass(frozen=True)
class Classic:
    """A scikit-learn model. It has no use for a validation part, so it trains on that too."""

    name: str

    def __call__(self, split: Dataset, folder: Path, seed: int) -> Outcome:
        started, model = time.process_time(), _estimator(self.name, seed)
        parts = (split.train, split.validation)
        rows = np.concatenate([part.rows() for part in parts])
        model.fit(rows, np.concatenate([part.labels for part in parts]))
        seconds, test = time.process_time() - started, held_out(split)
        found = np.zeros((len(test), len(split.classes)), np.float32)
        if hasattr(model, "predict_proba"):
            found[:, model.classes_] = model.predict_proba(test.rows())
        else:
            found[np.arange(len(test)), model.predict(test.rows())] = 1
        return {"test": found, "seconds": seconds}


@dataclass(frozen=True)
class Mean:
    """The mean of some models' probabilities."""

    models: tuple[Model, ...]

    def __call__(self, split: Dataset, folder: Path, seed: int) -> Outcome:
        outcomes = [outcome_of(model, split, folder, seed) for model in self.models]
        return {
            "test": np.mean([outcome["test"] for outcome in outcomes], axis=0),
            "seconds": sum(outcome["seconds"] for outcome in outcomes),
        }


@dataclass(frozen=True)
class Wary:
    """Raises the alarm at a score that only `rate` of the benign validation samples pass.

    An attack of a new kind seldom wins the vote, but it does look less benign than most flows.
    """

    model: Model
    rate: float

    def __call__(self, split: Dataset, folder: Path, seed: int) -> Outcome:
        benign = split.validation.rows(split.validation.labels == 0)
        rows = np.concatenate([benign, held_out(split).rows()])
        places = np.arange(len(rows))
        judged = Part(rows, lone_windows(places), np.zeros_like(places), places)
        stops = np.arange(len(split.train)) % 20 == 0  # the model must not see the validation part
        inner = replace(
            split, train=split.train.take(~stops), validation=split.train.take(stops), test=judged
        )
        outcome = outcome_of(self.model, inner, folder, seed)
        attacks = outcome["test"][:, 1:]
        alarm = attacks.sum(axis=1) > np.quantile(attacks[: len(benign)].sum(axis=1), 1 - self.rate)
        verdicts = np.where(alarm, attacks.argmax(axis=1) + 1, 0)[len(benign) :]
        return {**outcome, "test": np.eye(len(split.classes), dtype=np.float32)[verdicts]}


def _estimator(name: str, seed: int) -> Any:
    if name == "knn":
        return make_pipeline(MinMaxScaler(), KNeighborsClassifier())
    if name == "svm":  # an exact kernel would take hours on the larger data sets
        kernel = Nystroem(gamma=0.2, n_components=300, random_state=seed)
        return make_pipeline(MinMaxScaler(), kernel, LinearSVC(random_state=seed))
    if name == "forest":
        return ensemble.RandomForestClassifier(100, n_jobs=-1, random_state=seed)
    if name == "extra-trees":
        trees = ensemble.ExtraTreesClassifier(
            80, criterion="entropy", max_features=0.3, min_samples_leaf=2,
            class_weight="balanced", n_jobs=-1, random_state=seed,
        )  # fmt: skip
        return make_pipeline(FunctionTransformer(squashed), trees)
    return ensemble.HistGradientBoostingClassifier(
        learning_rate=0.15, max_iter=100, max_leaf_nodes=24, min_samples_leaf=5,
        l2_regularization=1, max_features=0.3, early_stopping=False, class_weight="balanced",
        random_state=seed,
    )  # fmt: skip
