"""Trains a model on a site's ordinary flows and simulated attacks."""

from __future__ import annotations

import tempfile
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from nids_plugin.errors import NidsError
from nids_plugin.model.bundle import Bundle
from nids_trainer.adapt.recall import Recall, check_recall, recall
from nids_trainer.adapt.survey import Sensor, Site
from nids_trainer.data.conn import EPISODES, dataset_of
from nids_trainer.data.dataset import Dataset, Part
from nids_trainer.data.logs import UNKNOWN, Log
from nids_trainer.data.samples import pool, samples
from nids_trainer.data.simulation.sensors import as_zeek
from nids_trainer.export.bundles import export_bundle
from nids_trainer.recipes import Recipe
from nids_trainer.stack.fit import fit

_PIECE = 200_000  # flows whose features are in memory at once
_RESTARTED, _RESTARTS, _STRETCH = 30, 10, 3000  # incidents; stretches of each; flows in one
_OF_INCIDENT, _OF_STRETCH = 400, 25  # samples
_CORRECTIONS = 0.03  # the weight of what was wrongly flagged, as a share of all the samples
_HEAVIEST = 20  # the most that one such sample weighs


def adapt(
    site: Site,
    current: Bundle,
    out: Path,
    left_out: Collection[str] = (),
    seed: int = 0,
    epochs: int | None = None,
    episodes: int = EPISODES,
) -> tuple[Recall, Recall]:
    """Write a bundle to which all is benign but the incidents `left_out`, given by whole IDs.

    Returns how many simulated attacks of each kind the current and the new model name.
    """
    ordinary, wrong = zip(*(_labelled(sensor, left_out) for sensor in site.sensors), strict=True)
    calm = [log[log.labels == 0] for log in ordinary if (log.labels == 0).any()]
    if not calm:
        raise NidsError("every flow is part of an attack, so there is nothing to learn as benign")
    dataset = dataset_of(list(_pieces(ordinary)), seed, episodes)
    dataset = _with_corrections(dataset, wrong, seed)
    recipe = Recipe.from_dict(current.manifest.training.get("recipe", {}))
    with tempfile.TemporaryDirectory() as folder:
        fit(dataset, recipe, Path(folder, "run"), seed, epochs)
        adapted = export_bundle(Path(folder, "run"), Path(folder, "bundle"))
        before, after = (recall(bundle, calm, seed) for bundle in (current, adapted))
        check_recall(before, after)
        export_bundle(adapted.path, out)
    return before, after


def _labelled(sensor: Sensor, left_out: Collection[str]) -> tuple[Log, Log]:
    """Two views of its flows: all that is benign, and only what was wrongly flagged."""
    real = np.isin(sensor.incident, [n for n, name in enumerate(sensor.ids) if name in left_out])
    flagged = (sensor.incident >= 0) & ~real
    return (
        replace(sensor.log, labels=np.where(real, UNKNOWN, sensor.log.labels)),
        replace(sensor.log, labels=np.where(flagged, 0, UNKNOWN), actors=sensor.incident),
    )


def _pieces(logs: Sequence[Log]) -> Iterator[Log]:
    for log in logs:
        for at in range(0, len(log), _PIECE):
            yield log[at : at + _PIECE]


def _with_corrections(dataset: Dataset, wrong: Sequence[Log], seed: int) -> Dataset:
    """Add the flows that were wrongly flagged, heavily enough to change the model's mind."""
    rng = np.random.default_rng(seed)
    flagged = (piece for piece in _pieces(wrong) if (piece.labels == 0).any())
    parts: list[Part] = [samples(log, rng, _OF_INCIDENT, dataset.classes) for log in flagged]
    if not parts:
        return dataset
    parts += [samples(log, rng, _OF_STRETCH, dataset.classes) for log in _restarts(wrong, rng)]
    train, added = pool([dataset.train, *parts]), sum(map(len, parts))
    weights = np.ones(len(train), np.float32)
    weights[len(dataset.train) :] = np.clip(_CORRECTIONS * len(train) / max(added, 1), 1, _HEAVIEST)
    return replace(dataset, train=replace(train, weights=weights))


def _restarts(wrong: Sequence[Log], rng: np.random.Generator) -> Iterator[Log]:
    """Counts start again after a restart or a pause, and the model must know the flows then."""
    incidents = [(log, n) for log in wrong for n in np.unique(log.actors[log.labels == 0])]
    for place in rng.permutation(len(incidents))[:_RESTARTED]:
        log, number = incidents[place]
        for start in rng.choice(np.flatnonzero(log.actors == number), _RESTARTS):
            stretch = log[start : start + _STRETCH]
            yield stretch
            yield as_zeek(stretch)
