"""Fits a model to one site, from its ordinary logs and simulated attacks."""

from __future__ import annotations

import tempfile
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from nids_plugin.api import scan_flows
from nids_plugin.errors import NidsError
from nids_plugin.features.maker import mark_local
from nids_plugin.flows import Flows
from nids_plugin.model.bundle import Bundle
from nids_plugin.model.engines.choice import open_engine
from nids_plugin.networks import PRIVATE, Networks
from nids_plugin.notices import Notice
from nids_plugin.readers import Problems, read_logs
from nids_trainer.data.conn import EPISODES, dataset_of
from nids_trainer.data.dataset import Dataset
from nids_trainer.data.logs import UNKNOWN, Log, from_flows
from nids_trainer.data.samples import pool, samples
from nids_trainer.data.simulation.attacks import ATTACKS
from nids_trainer.data.simulation.draw import Draw
from nids_trainer.data.simulation.sensors import as_zeek
from nids_trainer.data.simulation.splice import splice
from nids_trainer.export.bundles import export_bundle
from nids_trainer.recipes import Recipe
from nids_trainer.scoring.incidents import score_log
from nids_trainer.stack.fit import fit

FEWEST_FLOWS, MOST_FLOWS = 200, 50_000_000
_PIECE = 200_000  # flows whose features are in memory at once
_PROBES = 30  # simulated attacks of each family that test the recall
_MAY_LOSE = 0.25  # of one family's probes; and a quarter of that over all
_RESTARTED, _RESTARTS, _STRETCH = 30, 10, 3000  # incidents; stretches of each; flows in one
_CORRECTIONS = 0.03  # the weight of what was wrongly flagged, as a share of all the samples


@dataclass(frozen=True)
class Site:
    """A site's flows, and what the current model makes of them."""

    log: Log
    notices: list[Notice]
    incident: np.ndarray  # for each flow, an index into `ids`, or -1
    ids: list[str]


def survey(
    paths: Sequence[Path], bundle: Bundle, local_nets: Sequence[str], problems: Problems
) -> Site:
    """Read the site's logs, and scan them with the current model."""
    if bundle.manifest.profile != "conn":
        raise NidsError("adapt fits conn models: give it conn.log or Suricata's flow events")
    batches, flows = [], 0
    for batch in read_logs(paths, problems):
        batches.append(batch)
        if (flows := flows + len(batch)) > MOST_FLOWS:
            raise NidsError(f"adapt takes at most {MOST_FLOWS:,} flows: give it a few days' logs")
    if flows < FEWEST_FLOWS:
        raise NidsError(f"adapt needs at least {FEWEST_FLOWS} flows, and the logs hold {flows}")
    result = scan_flows(batches, model=bundle, local_nets=local_nets, verdicts=True)
    log = from_flows(Flows.concat(batches), site="this site")
    mark_local(log.rows, Networks(local_nets or PRIVATE))
    assert result.verdicts is not None
    incident = result.verdicts["incident"].cat
    ids = list(incident.categories)
    return Site(
        log, [n for n in result.notices if n.incident in ids], incident.codes.to_numpy(), ids
    )


def adapt(
    site: Site,
    current: Bundle,
    out: Path,
    attacks: Collection[str] = (),
    seed: int = 0,
    epochs: int | None = None,
    episodes: int = EPISODES,
) -> tuple[Counter[str], Counter[str]]:
    """Write a bundle to which all is benign but the incidents `attacks`.

    Returns how many simulated attacks of each family the current and the new model name.
    """
    if unknown := set(attacks) - set(site.ids):
        raise NidsError(f"there is no incident {', '.join(sorted(unknown))} in these logs")
    real = np.isin(site.incident, [site.ids.index(name) for name in attacks])
    log = replace(site.log, labels=np.where(real, UNKNOWN, 0).astype(np.int16))
    pieces = [slice(at, at + _PIECE) for at in range(0, len(log), _PIECE)]
    dataset = dataset_of([log[piece] for piece in pieces], seed, episodes)
    dataset = _with_corrections(dataset, log, np.where(real, -1, site.incident), pieces, seed)
    recipe = Recipe.from_dict(current.manifest.training.get("recipe", {}))
    with tempfile.TemporaryDirectory() as folder:
        fit(dataset, recipe, Path(folder, "run"), seed, epochs)
        adapted = export_bundle(Path(folder, "run"), Path(folder, "bundle"))
        calm = log[log.labels == 0]
        before, after = (recall(bundle, calm, seed) for bundle in (current, adapted))
        check_recall(before, after)
        export_bundle(adapted.path, out)
    return before, after


def _with_corrections(
    dataset: Dataset, log: Log, incident: np.ndarray, pieces: list[slice], seed: int
) -> Dataset:
    """Add the flows that were wrongly flagged, heavily enough to change the model's mind."""
    wrong = Log(log.rows, np.where(incident >= 0, 0, UNKNOWN).astype(np.int16), incident)
    rng = np.random.default_rng(seed)
    parts = [
        samples(wrong[piece], rng, 400, dataset.classes)
        for piece in pieces
        if (incident[piece] >= 0).any()
    ]
    if not parts:
        return dataset
    # Counts start again after a restart or a pause, and the model must know those flows then too.
    for number in rng.permutation(np.unique(incident[incident >= 0]))[:_RESTARTED]:
        for start in rng.choice(np.flatnonzero(incident == number), _RESTARTS):
            stretch = wrong[start : start + _STRETCH]
            parts += [
                samples(order, rng, 25, dataset.classes) for order in (stretch, as_zeek(stretch))
            ]
    train, added = pool([dataset.train, *parts]), sum(map(len, parts))
    weights = np.ones(len(train), np.float32)
    weights[len(dataset.train) :] = np.clip(_CORRECTIONS * len(train) / max(added, 1), 1, 20)
    return replace(dataset, train=replace(train, weights=weights))


def recall(bundle: Bundle, calm: Log, seed: int) -> Counter[str]:
    """A guard, not a score: how many fresh simulated attacks it names among the site's flows."""
    named: Counter[str] = Counter()
    engine = open_engine(bundle)
    for number in range(_PROBES):
        d = Draw([seed, 2, number])  # the data set uses 0 and 1
        start = d.rng.integers(len(calm))
        host = calm[start : start + 1000]
        made = [Log.of(simulator.make(d), name) for name, simulator in ATTACKS.items()]
        log = as_zeek(Log.join([host, *(splice(d, attack, host, 0.3) for attack in made)]))
        named.update(a["label"] for a in score_log(bundle, engine, log)["attacks"] if a["named"])
    return named


def check_recall(before: Counter[str], after: Counter[str]) -> None:
    lost = [f for f in before if before[f] - after[f] > _MAY_LOSE * _PROBES]
    if lost or before.total() - after.total() > _MAY_LOSE / 4 * _PROBES * len(ATTACKS):
        detail = ", ".join(f"{f} {after[f]} (was {before[f]})" for f in lost or before)
        raise NidsError(
            f"no model was written: it named too few simulated attacks: {detail}. "
            "If the logs hold real attacks, name their incidents with --attack"
        )
