"""A guard, not a score: a new model must still name each kind of attack that the old one does."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from nids_plugin.errors import NidsError
from nids_plugin.model.bundle import Bundle
from nids_plugin.model.engines.base import Engine
from nids_plugin.model.engines.choice import open_engine
from nids_trainer.data.logs import Log
from nids_trainer.data.simulation.attacks import ATTACKS
from nids_trainer.data.simulation.draw import Draw
from nids_trainer.data.simulation.sensors import as_zeek
from nids_trainer.data.simulation.splice import splice
from nids_trainer.scoring.incidents import score_log

Kind = tuple[str, str]  # a family, and one of its simulator's kinds
Recall = Counter[Kind]  # how many probes of each kind were named

# Each kind is probed until the current model has named this many. With a fixed number of probes,
# the loss of a kind that it seldom names, such as an HTTP beacon, would not show.
NAMED, _MOST_TRIES = 20, 10  # and tries for each of them
_HOST_FLOWS = 1000  # of the site, around each probe
# Two trainings on the same data differ by a few probes, so a kind is lost only past both of these.
_CHANCE_LOSS, _SHARE_OF_KIND = 3, 0.25
_SHARE_OF_ALL = 0.06  # small losses in many kinds add up


class Probe(NamedTuple):
    log: Log
    kinds: Mapping[str, str]  # of its attacks, by family


def attacked(d: Draw, calm: Sequence[Log], kinds: Mapping[str, str]) -> Log:
    """A stretch of the site's flows, with a simulated attack of each of these kinds."""
    log = d.pick(*calm)
    start = d.rng.integers(len(log))
    host = log[start : start + _HOST_FLOWS]
    made = [Log.of(ATTACKS[name].make(d, kind), name) for name, kind in kinds.items()]
    return as_zeek(Log.join([host, *(splice(d, attack, host, 0.3) for attack in made)]))


def draw_probes(current: Bundle, calm: Sequence[Log], seed: int) -> tuple[list[Probe], Recall]:
    """Fresh attacks of every kind, and how many of them the current model names."""
    engine, probes, named, tries = open_engine(current), list[Probe](), Recall(), Recall()
    wanted = [(name, kind) for name, simulator in ATTACKS.items() for kind in simulator.kinds]
    while wanted := [k for k in wanted if named[k] < NAMED and tries[k] < NAMED * _MOST_TRIES]:
        kinds = dict(wanted)  # one of each family, as the scoring tells attacks apart by family
        d = Draw([seed, 2, len(probes)])  # the data set uses 0 and 1
        probes.append(Probe(attacked(d, calm, kinds), kinds))
        tries.update(list(kinds.items()))
        named.update(_named(current, engine, probes[-1]))
    return probes, named


def recall(bundle: Bundle, probes: Sequence[Probe]) -> Recall:
    engine = open_engine(bundle)
    return Recall(kind for probe in probes for kind in _named(bundle, engine, probe))


def _named(bundle: Bundle, engine: Engine, probe: Probe) -> list[Kind]:
    attacks = score_log(bundle, engine, probe.log)["attacks"]
    return [(a["label"], probe.kinds[a["label"]]) for a in attacks if a["named"]]


def lost_kinds(before: Recall, after: Recall) -> list[Kind]:
    """The kinds that the new model is plainly worse at."""
    losses = before - after
    if before.total() - after.total() > max(_SHARE_OF_ALL * before.total(), _CHANCE_LOSS):
        return [kind for kind, _ in losses.most_common()]
    return [k for k, n in losses.most_common() if n > max(_CHANCE_LOSS, _SHARE_OF_KIND * before[k])]


def losses_text(before: Recall, after: Recall) -> str:
    """As 'c2/web 2 (was 20)'."""
    lost = lost_kinds(before, after)
    return ", ".join(f"{'/'.join(filter(None, k))} {after[k]} (was {before[k]})" for k in lost)


def check_recall(before: Recall, after: Recall) -> None:
    if lost_kinds(before, after):
        raise NidsError(
            "no model was written: it named too few simulated attacks: "
            f"{losses_text(before, after)}. If the logs hold real attacks, name their incidents "
            "with --attack. If a harmless host acts just like one, put it on the allow-list"
        )
