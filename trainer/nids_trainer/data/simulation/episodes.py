"""Training logs: a stretch of real benign traffic, with simulated and varied parties added."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

import numpy as np

from nids_plugin import families
from nids_trainer.data.logs import UNKNOWN, Log
from nids_trainer.data.simulation import sensors
from nids_trainer.data.simulation.attacks import ATTACKS
from nids_trainer.data.simulation.benign import BENIGN
from nids_trainer.data.simulation.border import border
from nids_trainer.data.simulation.cover import on_another_port, with_cover
from nids_trainer.data.simulation.draw import Draw
from nids_trainer.data.simulation.splice import real_attacks, splice, vary

BENIGN_PARTIES, ATTACKERS = 34, 14  # in an episode
REAL_SHARE = 0.2  # of the attackers, where there are real ones to vary
_MOVED_SHARE, _COVERED_SHARE = 0.12, 0.3  # of all parties
_BORDER_SHARE = 0.6  # of episodes
_BACKGROUND = 3000  # flows

T = TypeVar("T")


def episodes(real: list[Log], count: int, seed: Sequence[int]) -> Iterator[Log]:
    """These logs are the only real flows used. With none, the traffic is all simulated."""
    attacks = real_attacks(real)
    calm = [log[log.labels == 0] for log in real if (log.labels == 0).sum() >= 100]
    for number in range(count):
        yield _episode(Draw([*seed, number]), calm, attacks)


def _weighted(d: Draw, choices: Mapping[T, float]) -> T:
    weights = np.array(list(choices.values()))
    return list(choices)[d.rng.choice(len(choices), p=weights / weights.sum())]


def _benign(d: Draw) -> Log:
    return Log.of(_weighted(d, BENIGN)(d), families.BENIGN)


def _attack(d: Draw) -> Log:
    name = _weighted(d, {name: simulator.weight for name, simulator in ATTACKS.items()})
    return Log.of(ATTACKS[name].make(d), name)


def _placed(d: Draw, party: Log) -> Log:
    """Attacks and ordinary parties alike, or a busy host or an odd port would be a sign itself."""
    if d.chance(_MOVED_SHARE):
        party = on_another_port(d, party)
    return with_cover(d, party) if d.chance(_COVERED_SHARE) else party


def _episode(d: Draw, calm: list[Log], attacks: list[list[Log]]) -> Log:
    parties = [_benign(d)]
    if calm:
        log = d.pick(*calm)
        start = d.rng.integers(max(len(log) - _BACKGROUND, 1))
        parties = [log[start : start + _BACKGROUND]]
    for _ in range(BENIGN_PARTIES):
        parties.append(splice(d, _placed(d, _benign(d)), d.pick(*parties), 0.25))
    hosts = parties[:]
    if d.chance(_BORDER_SHARE):
        parties.append(splice(d, border(d), d.pick(*hosts), 0))
    for _ in range(ATTACKERS):
        varied = attacks and d.chance(REAL_SHARE)
        attack = vary(d, d.pick(*d.pick(*attacks))) if varied else _attack(d)
        parties.append(splice(d, _placed(d, attack), d.pick(*hosts), 0.35))

    log = Log.join(parties)
    # Where a view hides what sets an attack apart, its flows are context and no more.
    if d.chance(0.1):
        log.labels[log.attacks_where(lambda family: family.training.needs_replies)] = UNKNOWN
        log = sensors.one_sided(d, log)
    elif d.chance(0.15):
        log.labels[log.attacks_where(lambda family: family.training.needs_direction)] = UNKNOWN
        log = sensors.without_direction(log)
    if d.chance(0.25):
        return sensors.as_suricata(d, log)
    return sensors.in_clumps(d, log) if d.chance(0.25) else sensors.as_zeek(log)
