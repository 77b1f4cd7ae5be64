"""Puts one party's flows into another log, and makes new attacks out of real ones."""

from __future__ import annotations

import numpy as np

from nids_plugin.features.home import mark_local
from nids_plugin.flows import LOCAL, UNSTATED, V4_PREFIX
from nids_plugin.units import HOUR
from nids_trainer.data.labels import record_of
from nids_trainer.data.logs import Log
from nids_trainer.data.simulation.attacks import ATTACKS
from nids_trainer.data.simulation.draw import Draw


def is_local(rows: np.ndarray, side: str) -> np.ndarray:
    rows = rows.copy()
    mark_local(rows)
    return rows[f"{side}_local"] == LOCAL


def main_host(rows: np.ndarray, side: str) -> np.ndarray:
    """The flows of the host that most of them have on this side; none if there is no such host."""
    same = rows[f"{side}_lo"] == np.sort(rows[f"{side}_lo"])[len(rows) // 2]
    return same if same.mean() > 0.5 else np.zeros_like(same)


def splice(d: Draw, guest: Log, host: Log, share: float) -> Log:
    """The guest's flows, moved to a moment when the host log is active.

    With the chance `share` each, its main source and main target become hosts that are busy there
    at that moment, on the same side of the gateway.
    """
    guest, moment = guest[:], d.rng.integers(len(host))
    rows, near = guest.rows, host.rows[moment : moment + 200]
    rows["ts"] += near["ts"][0] - rows["ts"].min()
    for side, other in (("src", "dst"), ("dst", "src")):
        main = main_host(rows, side)
        if not main.any() or not d.chance(share):
            continue
        fits = is_local(near, side) == is_local(rows[main][:1], side)
        fits &= (near[f"{side}_hi"] == 0) & (near[f"{side}_lo"] - V4_PREFIX - (1 << 24) < 223 << 24)
        fits &= (near[f"{side}_lo"] & 255 != 255) & ~np.isin(
            near[f"{side}_lo"], rows[f"{other}_lo"]
        )
        if fits.any():
            for field in (f"{side}_hi", f"{side}_lo", f"{side}_local"):
                rows[field][main] = near[field][fits.argmax()]
    return guest


def onto_busiest(d: Draw, guest: Log, host: Log) -> Log:
    """The guest's flows, with their inside party on the address of the host log's busiest source.

    That party is the attacker, unless it comes from outside or is a crowd: then it is the victim.
    """
    addresses, flows = np.unique(host.rows["src_lo"][host.rows["src_hi"] == 0], return_counts=True)
    busiest = host[host.rows["src_lo"] == addresses[flows.argmax()]]
    guest = splice(d, guest, busiest, 0)
    rows = guest.rows
    source, target = main_host(rows, "src"), main_host(rows, "dst")
    has_inside_victim = target.any() and is_local(rows[target][:1], "dst")[0]
    by_attacker = source.any() and (is_local(rows[source][:1], "src")[0] or not has_inside_victim)
    side, moved = ("src", source) if by_attacker else ("dst", target)
    for part in ("hi", "lo", "local"):
        rows[f"{side}_{part}"][moved] = busiest.rows[f"src_{part}"][0]
    return guest


def real_attacks(logs: list[Log], least: int = 20) -> list[list[Log]]:
    """For each label in each log, its attackers' flows."""
    attacks = []
    for log in logs:
        for label in np.unique(log.labels[log.labels > 0]):
            actors, flows = np.unique(log.actors[log.labels == label], return_counts=True)
            if found := [log[log.actors == actor] for actor in actors[flows >= least][:50]]:
                attacks.append(found)
    return attacks


def vary(d: Draw, attack: Log) -> Log:
    """A real attack at another speed, between other hosts, perhaps on another port."""
    attack = attack[: d.count(200, 3000)]
    rows, family = attack.rows, record_of(attack.classes[attack.labels[0]])
    fast = family.evidence.fades < HOUR  # slowed down much, it would be no attack
    rows["ts"] = (rows["ts"] - rows["ts"].min()) * d.between(0.3, 2 if fast else 5)
    rows["duration"] *= d.between(0.5, 2)
    local = {side: is_local(rows, side).mean() > 0.5 for side in ("src", "dst")}
    if not family.training.needs_direction:
        local = {"src": d.chance(0.4), "dst": d.chance(0.8)}
    for side in ("src", "dst"):
        hosts, which = np.unique(rows[f"{side}_lo"], return_inverse=True)
        crowd = side == "src" and len(hosts) > 20  # comes from outside
        rows[f"{side}_lo"] = d.hosts(len(hosts), local[side] and not crowd)[which]
        rows[f"{side}_hi"], rows[f"{side}_local"] = 0, UNSTATED
    ports = ATTACKS[family.name].ports if family.name in ATTACKS else ()
    if ports and d.chance(0.4) and np.ptp(rows["dst_port"]) == 0:
        rows["dst_port"] = d.port(*ports)
    return attack
