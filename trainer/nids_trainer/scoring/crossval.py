"""Cross-validation by site: each site is scored by a model that never saw one of its flows."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nids_plugin.errors import NidsError
from nids_plugin.model.bundle import Bundle
from nids_plugin.model.engines.base import Engine
from nids_plugin.model.engines.choice import open_engine
from nids_trainer.data.conn import EPISODES, dataset_of
from nids_trainer.data.dataset import Dataset
from nids_trainer.data.logs import Log
from nids_trainer.data.simulation.draw import Draw
from nids_trainer.data.simulation.sensors import as_zeek
from nids_trainer.data.simulation.splice import onto_busiest, splice
from nids_trainer.export.bundles import export_bundle
from nids_trainer.recipes import MEMBERS, Recipe
from nids_trainer.scoring.incidents import ATTACK_FLOWS, Score, score_log, summarise
from nids_trainer.scoring.plain_forest import plain_forest
from nids_trainer.stack.fit import fit
from nids_trainer.store import key_of

MODEL, FOREST = "model", "plain-forest"
# What each variant changes in the recipe.
VARIANTS: Mapping[str, Mapping[str, Any]] = {
    MODEL: {},
    FOREST: {},
    **{f"without-{m}": {"members": tuple(o for o in MEMBERS if o != m)} for m in MEMBERS},
    "scn-bilstm": {"architecture": "scn-bilstm"},
    "focal": {"loss": "focal"},
    "eql-v2": {"loss": "eql-v2"},
}
_HOST_FLOWS = 1000  # the least benign flows in a log that attacks are spliced into


def site_folds(logs: Sequence[Log], count: int) -> list[list[str]]:
    """Sites dealt out by their benign flows, so that every fold has some."""
    benign: dict[str, int] = {}
    for log in logs:
        benign[log.site] = benign.get(log.site, 0) + int((log.labels == 0).sum())
    if len(benign) < count:
        raise NidsError(f"{count} folds need {count} sites (folders), and there are {len(benign)}")
    sites = sorted(benign, key=lambda site: (-benign[site], site))
    return [sites[fold::count] for fold in range(count)]


def cross_validate(
    logs: list[Log],
    recipe: Recipe,
    out: Path,
    variants: Sequence[str] = (MODEL,),
    folds: int = 5,
    seed: int = 0,
    episodes: int = EPISODES,
    say: Callable[[str], None] = lambda line: None,
) -> dict[str, dict[str, Any]]:
    """Each variant's summary, for the logs as they are and spliced two ways. Folds are kept."""
    scores: dict[str, dict[str, list[Score]]] = {v: defaultdict(list) for v in variants}
    for number, sites in enumerate(site_folds(logs, folds), 1):
        folder = out / f"fold-{number}"
        held = [log for log in logs if log.site in sites]
        dataset = dataset_of([log for log in logs if log.site not in sites], seed, episodes)
        data = dataset.fingerprint()
        for variant in variants:
            file = folder / f"{variant}-{key_of(data, sites, seed, repr(recipe))}.json"
            if not file.exists():
                say(f"Fold {number} of {folds}: {variant}")
                model = _train(dataset, recipe, variant, folder, seed)
                found = {
                    "logs": [score_log(*model, log) for log in held],
                    "spliced": [score_log(*model, log) for log in spliced(held, seed)],
                    "busiest": [
                        score_log(*model, log) for log in spliced(held, seed, onto_busiest)
                    ],
                }
                folder.mkdir(parents=True, exist_ok=True)
                file.write_text(json.dumps(found))
            for kind, part in json.loads(file.read_text()).items():
                scores[variant][kind] += part
    return {v: {kind: summarise(s) for kind, s in kinds.items()} for v, kinds in scores.items()}


def _train(
    dataset: Dataset, recipe: Recipe, variant: str, folder: Path, seed: int
) -> tuple[Bundle, Engine]:
    fit(dataset, replace(recipe, **VARIANTS[variant]), folder / "run", seed)
    bundle = export_bundle(folder / "run", folder / variant)
    if variant == FOREST:
        return plain_forest(dataset, bundle, seed)
    return bundle, open_engine(bundle, "onnx")


def _anywhere(d: Draw, attack: Log, host: Log) -> Log:
    """Half the time between that site's hosts."""
    return splice(d, attack, host, 0.5)


def spliced(
    logs: Sequence[Log], seed: int, place: Callable[[Draw, Log, Log], Log] = _anywhere
) -> Iterator[Log]:
    """Each attack in another site's real benign flows."""
    calm = [log[log.labels == 0] for log in logs if (log.labels == 0).sum() >= _HOST_FLOWS]
    d = Draw(seed)
    for log in logs:
        others = [host for host in calm if host.site != log.site]
        for label in np.flatnonzero(np.bincount(log.labels[log.labels > 0]) >= ATTACK_FLOWS):
            if others:
                host = d.pick(*others)
                attack = place(d, log[log.labels == label], host)
                yield replace(as_zeek(Log.join([attack, host])), name=f"{log.name} in {host.name}")
