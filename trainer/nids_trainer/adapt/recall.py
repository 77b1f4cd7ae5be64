"""A guard, not a score: a new model must still name each kind of attack that the old one does."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from nids_plugin.errors import NidsError
from nids_plugin.model.bundle import Bundle
from nids_plugin.model.engines.choice import open_engine
from nids_trainer.data.logs import Log
from nids_trainer.data.simulation.attacks import ATTACKS
from nids_trainer.data.simulation.draw import Draw
from nids_trainer.data.simulation.sensors import as_zeek
from nids_trainer.data.simulation.splice import splice
from nids_trainer.scoring.incidents import score_log

Kind = tuple[str, str]  # a family, and one of its simulator's kinds
Recall = Counter[Kind]  # how many probes of each kind were named

PROBES = 20  # simulated attacks of each kind
_HOST_FLOWS = 1000  # of the site, around each probe
# Two trainings on the same data differ by a few probes, so a kind is lost only past both of these.
_CHANCE_LOSS, _SHARE_OF_KIND = 3, 0.25
_SHARE_OF_ALL = 0.06  # small losses in many kinds add up


def recall(bundle: Bundle, calm: Sequence[Log], seed: int) -> Recall:
    """How many fresh simulated attacks it names among the site's flows."""
    named, engine = Recall(), open_engine(bundle)
    for log, kinds in _probes(calm, seed):
        attacks = score_log(bundle, engine, log)["attacks"]
        named.update((a["label"], kinds[a["label"]]) for a in attacks if a["named"])
    return named


def _probes(calm: Sequence[Log], seed: int) -> Iterator[tuple[Log, dict[str, str]]]:
    """Logs that hold at most one attack of each family, and the kind of each."""
    kinds_of_each = [dict.fromkeys(simulator.kinds) for simulator in ATTACKS.values()]
    for turn, chosen in enumerate(zip_longest(*kinds_of_each)):
        kinds = {name: k for name, k in zip(ATTACKS, chosen, strict=True) if k is not None}
        for number in range(PROBES):
            d = Draw([seed, 2, turn, number])  # the data set uses 0 and 1
            log = d.pick(*calm)
            start = d.rng.integers(len(log))
            host = log[start : start + _HOST_FLOWS]
            made = [Log.of(ATTACKS[name].make(d, kind), name) for name, kind in kinds.items()]
            yield as_zeek(Log.join([host, *(splice(d, a, host, 0.3) for a in made)])), kinds


def lost_kinds(before: Recall, after: Recall) -> list[Kind]:
    """The kinds that the new model is plainly worse at."""
    losses = before - after
    if before.total() - after.total() > max(_SHARE_OF_ALL * before.total(), _CHANCE_LOSS):
        return [kind for kind, _ in losses.most_common()]
    return [k for k, n in losses.most_common() if n > max(_CHANCE_LOSS, _SHARE_OF_KIND * before[k])]


def check_recall(before: Recall, after: Recall) -> None:
    if lost := lost_kinds(before, after):
        detail = ", ".join(
            f"{'/'.join(filter(None, k))} {after[k]} (was {before[k]})" for k in lost
        )
        raise NidsError(
            f"no model was written: of {PROBES} simulated attacks of each kind it named too few: "
            f"{detail}. If the logs hold real attacks, name their incidents with --attack. If a "
            "harmless host acts just like one, name its incident too, and put it on the allow-list"
        )
