"""Trains both stages on a data set.

Each piece is stored under a name made from the data, the seed and the settings that it depends
on. So a second `fit` into the same folder resumes an interrupted one, and after a change of
recipe trains only the pieces that the change touches.
"""

from __future__ import annotations

from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from sklearn.model_selection import GroupKFold
from tqdm import tqdm

from nids_plugin.errors import NidsError
from nids_plugin.model.bundle import Manifest
from nids_trainer.data.dataset import Dataset, Part
from nids_trainer.data.scaling import fit_scaling
from nids_trainer.neural.task import Task
from nids_trainer.neural.training import train
from nids_trainer.recipes import GATEWAY, MEMBERS, Recipe
from nids_trainer.stack.join import abnormal_cutoff, fit_join, screen_cutoff
from nids_trainer.stack.members import member_scores
from nids_trainer.stack.probes import make_probes
from nids_trainer.stack.run import Run
from nids_trainer.store import key_of, load_arrays, save_arrays


def fit(
    dataset: Dataset,
    recipe: Recipe = GATEWAY,
    run_dir: str | Path = "runs/latest",
    seed: int = 0,
    epochs: int | None = None,
    quiet: bool = False,
) -> Run:
    """Train what `run_dir` does not hold yet, and make it this recipe's run."""
    recipe = recipe if epochs is None else replace(recipe, epochs=epochs)
    check_parts(dataset)
    folder, data = Path(run_dir), dataset.fingerprint()
    files = {
        piece: f"{piece}-{key_of(data, seed, recipe.settings_of(piece))}.npz"
        for piece in (*recipe.members, "stage2")
    }
    scaling = fit_scaling(dataset.train, recipe.scaling)
    task = Task(1, recipe, dataset.classes, dataset.window, scaling)

    # The first of these is the validation part; the others are folds of the training part.
    held = [dataset.validation]
    scores = [_held_scores(task, dataset, None, folder, files, seed, quiet)]
    for fold in _folds(dataset.train, recipe.stack_folds):
        held.append(dataset.train.take(fold))
        scores.append(_held_scores(task, dataset, fold, folder, files, seed, quiet))
    abnormal = [part.labels > 0 for part in held]
    weights = [part.relative_weights() for part in held]
    join = fit_join(np.vstack(scores), np.hstack(abnormal), np.hstack(weights), recipe)
    joined = join(scores[0])
    cutoff = abnormal_cutoff(joined, abnormal[0], weights[0], recipe.false_alarm_cost)

    second = replace(task, stage=2)
    train(second, dataset.train, dataset.validation, folder / files["stage2"], seed, quiet)

    history = {
        piece: {name: stored[name].round(6).tolist() for name in ("train", "validation")}
        for piece in ("network", "stage2")
        if piece in files and (stored := load_arrays(folder / files[piece]))
    }
    counts = np.bincount(dataset.train.labels, minlength=len(dataset.classes)).tolist()
    manifest = Manifest(
        dataset.profile,
        tuple(dataset.columns),
        tuple(scaling.mean),
        tuple(scaling.scale),
        tuple(dataset.classes),
        dataset.window,
        dataset.source_kind,
        screen_cutoff(scores[0][:, :2], joined >= cutoff, recipe.screen_keeps),
        cutoff,
        training={
            "sources": list(dataset.sources),
            "samples": dict(zip(dataset.classes, counts, strict=True)),
            "seed": seed,
            "recipe": asdict(recipe),
            "join": dict(zip(MEMBERS, join.weights, strict=True)),
            "loss": history,
        },
    )
    files["probes"] = f"probes-{key_of(data, seed, [recipe.scaling])}.npz"
    if not (folder / files["probes"]).exists():
        save_arrays(folder / files["probes"], make_probes(dataset, scaling, seed))
    run = Run(folder, recipe, manifest, join, files)
    run.save()
    return run


def check_parts(dataset: Dataset) -> None:
    """Refuse a data set from which nothing could be learnt."""
    for name, part in (("training", dataset.train), ("validation", dataset.validation)):
        if not _has_both(part):
            attacks = int((part.labels > 0).sum())
            raise NidsError(
                f"training needs benign flows and attacks in each part, but the {name} part has "
                f"{len(part) - attacks:,} benign flows and {attacks:,} attack flows"
            )


def _has_both(part: Part) -> bool:
    return bool((part.labels == 0).any() and (part.labels > 0).any())


def _folds(part: Part, count: int) -> list[np.ndarray]:
    """Whole groups to hold out, each leaving both benign flows and attacks to train on."""
    count = min(count, len(np.unique(part.groups))) if count else 0
    if count < 2:
        return []
    splits = GroupKFold(count).split(part.labels, groups=part.groups)
    return [held for rest, held in splits if _has_both(part.take(rest))]


def _held_scores(
    task: Task,
    dataset: Dataset,
    fold: np.ndarray | None,
    folder: Path,
    files: dict[str, str],
    seed: int,
    quiet: bool,
) -> np.ndarray:
    """Each member's scores for a fold that it did not train on, or else for the validation part."""
    rest, held, suffix = dataset.train, dataset.validation, ""
    if fold is not None:
        held = rest.take(fold)
        rest = rest.take(np.delete(np.arange(len(rest)), fold))
        suffix = f"-without-{key_of(np.unique(held.groups).tolist())}"
    scores = np.zeros((len(held), len(MEMBERS)), np.float32)
    members = tqdm(task.recipe.members, unit="member", leave=False, disable=quiet or None)
    for member in members:
        members.set_description(f"stage 1 {member}")
        stem = Path(files[member]).stem + suffix
        kept = folder / f"{stem}-scores.npz"
        if not kept.exists():
            parts = (rest, dataset.validation, held)
            found = member_scores(member, task, parts, folder / f"{stem}.npz", seed, quiet)
            save_arrays(kept, {"scores": found})
        scores[:, MEMBERS.index(member)] = load_arrays(kept)["scores"]
    return scores
