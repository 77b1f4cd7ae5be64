"""Trains a model on a site's ordinary flows and simulated attacks."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nids_plugin.errors import NidsError
from nids_plugin.model.bundle import Bundle
from nids_plugin.model.engines.choice import open_engine
from nids_trainer.adapt.recall import (
    Kind,
    Recall,
    attacked,
    check_recall,
    draw_probes,
    losses_text,
    lost_kinds,
    recall,
)
from nids_trainer.adapt.survey import Sensor, Site
from nids_trainer.data.conn import EPISODES, dataset_of
from nids_trainer.data.dataset import Dataset, Part
from nids_trainer.data.logs import UNKNOWN, Log
from nids_trainer.data.samples import pool, samples
from nids_trainer.data.simulation.draw import Draw
from nids_trainer.data.simulation.sensors import as_zeek
from nids_trainer.export.bundles import export_bundle
from nids_trainer.recipes import Recipe
from nids_trainer.scoring.incidents import score_log
from nids_trainer.stack.fit import fit

_PIECE = 200_000  # flows whose features are in memory at once
_RESTARTED, _RESTARTS, _STRETCH = 30, 10, 3000  # incidents; stretches of each; flows in one
_OF_INCIDENT, _OF_STRETCH = 400, 25  # samples
_CORRECTIONS = 0.03  # the weight of what was wrongly flagged, as a share of all the samples
_HEAVIEST = 20  # the most that one such sample weighs
_TRAININGS = 3  # at most; each after the first has more attacks of the kinds that were lost
_MORE_ATTACKS, _OF_ATTACK = 150, 8  # of each such kind; samples of each
_LOST_KIND = 0.01  # their weight, as a share of all the samples


class Outcome(NamedTuple):
    before: Recall  # the simulated attacks of each kind that the current model names
    after: Recall  # and the new one
    notices: int  # that the new one still gives for the flows that it learnt as benign


def adapt(
    site: Site,
    current: Bundle,
    out: Path,
    left_out: Collection[str] = (),
    seed: int = 0,
    epochs: int | None = None,
    episodes: int = EPISODES,
    say: Callable[[str], None] = lambda line: None,
) -> Outcome:
    """Write a bundle to which all is benign but the incidents `left_out`, given by whole IDs."""
    ordinary, wrong = zip(*(_labelled(sensor, left_out) for sensor in site.sensors), strict=True)
    calm = [log[log.labels == 0] for log in ordinary if (log.labels == 0).any()]
    if not calm:
        raise NidsError("every flow is part of an attack, so there is nothing to learn as benign")
    dataset = dataset_of(list(_pieces(ordinary)), seed, episodes)
    dataset = _with_corrections(dataset, wrong, seed)
    recipe = Recipe.from_dict(current.manifest.training.get("recipe", {}))
    probes, before = draw_probes(current, calm, seed)
    with tempfile.TemporaryDirectory() as folder:
        for training in range(1, _TRAININGS + 1):
            fit(dataset, recipe, Path(folder, "run"), seed, epochs)
            adapted = export_bundle(Path(folder, "run"), Path(folder, "bundle"))
            after = recall(adapted, probes)
            lost = lost_kinds(before, after)
            if not lost or training == _TRAININGS:
                break
            say(f"Training again, with more of what it lost: {losses_text(before, after)}")
            dataset = _with_more_of(lost, dataset, calm, Draw([seed, 3, training]))
        check_recall(before, after)
        written = export_bundle(adapted.path, out)
    engine = open_engine(written)
    notices = sum(len(score_log(written, engine, log)["false"]) for log in _pieces(ordinary))
    return Outcome(before, after, notices)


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
    return _with_samples(dataset, parts, _CORRECTIONS)


def _with_more_of(kinds: Sequence[Kind], dataset: Dataset, calm: Sequence[Log], d: Draw) -> Dataset:
    """Add new simulated attacks of these kinds. None is among the probes."""
    for family, kind in kinds:
        parts = []
        for _ in range(_MORE_ATTACKS):
            log = attacked(d, calm, {family: kind})
            log.labels[log.labels == 0] = UNKNOWN  # the site's flows are in the data set already
            parts.append(samples(log, d.rng, _OF_ATTACK, dataset.classes))
        dataset = _with_samples(dataset, parts, _LOST_KIND)
    return dataset


def _with_samples(dataset: Dataset, parts: Sequence[Part], share: float) -> Dataset:
    """Add training samples that together weigh about this share of all."""
    train, added = pool([dataset.train, *parts]), sum(map(len, parts))
    weight = np.clip(share * len(train) / max(added, 1), 1, _HEAVIEST)
    weights = np.append(dataset.train.relative_weights(), np.full(added, weight, np.float32))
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
