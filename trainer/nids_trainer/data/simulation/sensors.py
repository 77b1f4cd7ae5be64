"""The same traffic as different sensors, sound and broken, would log it."""

from __future__ import annotations

import numpy as np

from nids_plugin.flows import REMOTE, STATE, TCP
from nids_trainer.data.logs import Log
from nids_trainer.data.simulation.draw import Draw

_CLUMP = 8  # seconds


def as_zeek(log: Log) -> Log:
    """In the order that flows end, or time out."""
    rows = log.rows
    waits = np.where(rows["proto"] == TCP, 5, np.where(rows["dst_port"] == 53, 10, 60))
    return log[np.argsort(rows["ts"] + rows["duration"] + waits, kind="stable")]


def in_clumps(d: Draw, log: Log) -> Log:
    """A busy Zeek logs what has timed out together, in no order."""
    rows = log.rows
    return log[np.argsort(rows["ts"] + rows["duration"] + d.rng.uniform(0, _CLUMP, len(rows)))]


def as_suricata(d: Draw, log: Log) -> Log:
    """Retries stay in one flow, and flows come out shuffled."""
    ends = ("src_lo", "dst_lo", "src_port", "dst_port", "proto")
    log = log[np.lexsort([log.rows[name] for name in ("ts", *ends)])]
    rows = log.rows
    follows = np.diff(rows["ts"]) < 60
    for name in ends:
        follows &= rows[name][1:] == rows[name][:-1]
    firsts = np.flatnonzero(np.append(True, ~follows))
    merged = log[firsts]
    for name in ("src_packets", "src_bytes", "dst_packets", "dst_bytes"):
        merged.rows[name] = np.add.reduceat(rows[name], firsts)
    end = np.maximum.reduceat(rows["ts"] + rows["duration"], firsts)
    merged.rows["duration"] = end - merged.rows["ts"]
    return merged[np.argsort(end + d.rng.uniform(0, d.pick(0.01, 2, 10, 60, 1200), len(end)))]


def one_sided(d: Draw, log: Log) -> Log:
    """A tap that carries one direction, or a sensor that drops one side for its checksums."""
    log = log[:]
    rows, lost = log.rows, d.pick("src", "dst", "dst")
    answered = rows["dst_packets"] > 0
    rows[f"{lost}_packets"] = rows[f"{lost}_bytes"] = 0
    rows["state"][answered] = STATE["SHR" if lost == "src" else "S0"]
    if d.chance(0.3):
        rows["bad_checksum"] = answered | (lost == "src")
        return log
    return log[rows["src_packets"] + rows["dst_packets"] > 0]


def without_direction(log: Log) -> Log:
    """A site with public addresses that has not said which are its own."""
    log.rows["src_local"] = log.rows["dst_local"] = REMOTE
    return log
