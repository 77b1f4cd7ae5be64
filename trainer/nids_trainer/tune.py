"""The first paper's Parzen-tree search, on Optuna. The test part takes no part in it."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path

import optuna
from optuna.distributions import CategoricalDistribution, FloatDistribution
from optuna.storages.journal import JournalFileBackend

from nids_trainer.data.dataset import Dataset
from nids_trainer.data.scaling import fit_scaling
from nids_trainer.neural.task import Task
from nids_trainer.neural.training import train
from nids_trainer.recipes import LOSSES, Recipe
from nids_trainer.scoring.evaluate import score
from nids_trainer.stack.fit import check_parts
from nids_trainer.store import key_of, save

RECIPE = "recipe.json"

SPACE = {
    "filters": CategoricalDistribution([16, 32, 64, 128]),
    "units": CategoricalDistribution([32, 64, 128, 256]),
    "dropout": FloatDistribution(0.0, 0.5),
    "learning_rate": FloatDistribution(3e-4, 1e-2, log=True),
    "batch": CategoricalDistribution([64, 128, 256]),
    "loss": CategoricalDistribution(LOSSES),
}


def tune(
    dataset: Dataset, start: Recipe, out: Path, trials: int, seed: int, say: Callable[[str], None]
) -> float:
    """Search until `trials` are done, write the best recipe, and return its stage 2's macro F1."""
    check_parts(dataset)
    out.mkdir(parents=True, exist_ok=True)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    # Other data or another start is another search, though it may share the folder.
    name = key_of(dataset.fingerprint(), asdict(start), seed)
    journal = JournalFileBackend(str(out / "trials.log"))
    study = optuna.create_study(
        study_name=name,
        storage=optuna.storages.JournalStorage(journal),
        direction="maximize",
        load_if_exists=True,
    )
    scaling = fit_scaling(dataset.train, start.scaling)
    while (done := len(study.get_trials(states=[optuna.trial.TrialState.COMPLETE]))) < trials:
        # Seeded by the count, so that an interrupted trial comes again and finds its checkpoint.
        study.sampler = optuna.samplers.TPESampler(n_startup_trials=5, seed=seed + done)
        trial = study.ask(SPACE)
        recipe = replace(start, **trial.params)
        task = Task(2, recipe, dataset.classes, dataset.window, scaling)
        checkpoint = out / f"trial-{key_of(name, trial.params)}.npz"
        network = train(task, dataset.train, dataset.validation, checkpoint, seed)
        held = task.samples(dataset.validation)
        f1 = score(held.labels, network.predict(held).argmax(axis=1), dataset.classes)["macro_f1"]
        study.tell(trial, f1)
        checkpoint.unlink()
        say(f"Trial {done + 1} of {trials}: macro F1 {f1:.4f} with {trial.params}")
        best = replace(start, **study.best_params)
        save(out / RECIPE, json.dumps(asdict(best), indent=1).encode())
    return study.best_value
