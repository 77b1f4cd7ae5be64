"""The `conn` data set: real Zeek logs, and a simulator for what they lack.

Real captures are few, and most hold only the attack, so a model would learn the capture. Here
`attacks`, `benign` and `automation` draw parties over their whole range, `splice` puts them and
varied real attacks into real benign traffic, and `sensors` logs that as Zeek or Suricata would.
Simulated traffic only ever trains a model: every score comes from real flows.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from nids_plugin.errors import NidsError
from nids_plugin.model.windows import CHANNEL
from nids_trainer.data import samples
from nids_trainer.data.dataset import Dataset, Part
from nids_trainer.data.labels import ordered
from nids_trainer.data.logs import Log, read_labelled
from nids_trainer.data.simulation import episodes
from nids_trainer.data.simulation.attacks import ATTACKS

View = Callable[[Log], Log]

EPISODES = 600
_VALIDATION = 1 / 6
_SIMULATED_EACH, _REAL_EACH = 8, 50  # samples of an actor


def _as_is(log: Log) -> Log:
    return log


def conn_dataset(paths: Iterable[str | Path], seed: int = 0, count: int = EPISODES) -> Dataset:
    """From labelled logs, with `count` simulated episodes. Each folder is a site."""
    return dataset_of(read_labelled(paths), seed, count)


def dataset_of(logs: list[Log], seed: int, count: int = EPISODES, view: View = _as_is) -> Dataset:
    """Splits first: the simulator varies only the real flows of its own part.

    The classes are those that the simulator makes and those that the logs label.
    `view` turns each log into what another kind of sensor would write.
    """
    if flow_log := next((log for log in logs if log.measures), None):
        raise NidsError(
            f"{flow_log.name} is a flow.log: to train on it, make a CSV with"
            " `nids-plugin features` and add a Label column"
        )
    train, validation = split(logs, seed)
    classes = ordered([*ATTACKS, *(name for log in logs for name in log.classes)])
    parts = (
        _part(train, count, (seed, 0), view, classes),
        _part(validation, max(round(count * _VALIDATION), 2), (seed, 1), view, classes),
    )
    sites = sorted({log.site for log in logs})
    return Dataset("conn", samples.LEARNT_COLUMNS, classes, *parts, window=CHANNEL, sources=sites)


def split(logs: list[Log], seed: int) -> tuple[list[Log], list[Log]]:
    """Whole sites for validation; with few sites, the end of each log."""
    sites = sorted({log.site for log in logs})
    if len(sites) * _VALIDATION < 1:
        cuts = [(log, round(len(log) * (1 - _VALIDATION))) for log in logs]
        return [log[:cut] for log, cut in cuts], [log[cut:] for log, cut in cuts]
    held = np.random.default_rng(seed).permutation(sites)[: round(len(sites) * _VALIDATION)]
    return [g for g in logs if g.site not in held], [g for g in logs if g.site in held]


def _part(
    real: list[Log], count: int, seed: tuple[int, int], view: View, classes: Sequence[str]
) -> Part:
    rng = np.random.default_rng(seed)
    parts = [samples.samples(view(log), rng, _REAL_EACH, classes) for log in real if len(log)]
    made = tqdm(
        episodes.episodes(real, count, seed), "Simulating", count, leave=False, disable=None
    )
    parts += [samples.samples(view(log), rng, _SIMULATED_EACH, classes) for log in made]
    return samples.pool(parts)
