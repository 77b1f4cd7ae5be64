"""Connections, real or simulated, as flow-log.zeek would have logged them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from nids_plugin.flows import STATE, TCP
from nids_plugin.readers import cicflowmeter
from nids_trainer.data.logs import Log

FLOW_TIME = 120.0
_MOST_PIECES = 60  # of one connection; more would teach nothing new
_ENDS = ("src_hi", "src_lo", "dst_hi", "dst_lo", "src_port", "dst_port", "proto")
_CLOSED = [STATE[name] for name in ("SF", "REJ", "RSTO", "RSTR", "RSTOS0")]

# The CICFlowMeter columns that follow exactly from a connection's counts and duration.
MEASURES = (
    "Flow Duration", "Total Fwd Packet", "Total Bwd packets", "Flow Packets/s", "Fwd Packets/s",
    "Bwd Packets/s", "Flow IAT Mean", "Down/Up Ratio",
)  # fmt: skip


def as_flow_log(log: Log) -> Log:
    """Retries are merged, long connections are cut, and flows come in the order they began."""
    log = _cut(_merge(log))
    log = log[np.argsort(log.rows["ts"], kind="stable")]
    return replace(log, measures=_measures(log.rows))


def _measures(rows: np.ndarray) -> cicflowmeter.Columns:
    flipped = rows["src_packets"] == 0  # forward is whoever sent first
    sums = dict.fromkeys(cicflowmeter.SUMS, np.zeros(len(rows), np.int64)) | {
        "fwd.packets": np.where(flipped, rows["dst_packets"], rows["src_packets"]).astype(int),
        "bwd.packets": np.where(flipped, 0, rows["dst_packets"]).astype(int),
        "fwd.last": np.round(rows["duration"] * 1e6).astype(int),
    }
    measures = cicflowmeter.complete(rows.copy(), sums)
    return {name: measures[name] for name in MEASURES}


def _merge(log: Log) -> Log:
    """Connections between the same ports are one flow for 120 s, unless one of them is closed."""
    log = log[np.lexsort([log.rows[name] for name in ("ts", *_ENDS)])]
    rows = log.rows
    follows = (rows["proto"] != TCP)[:-1] | ~np.isin(rows["state"][:-1], _CLOSED)
    follows &= np.diff(rows["ts"]) <= FLOW_TIME
    for name in _ENDS:
        follows &= rows[name][1:] == rows[name][:-1]
    begins = np.append(True, ~follows)
    since = rows["ts"] - rows["ts"][begins][np.cumsum(begins) - 1]
    begins[1:] |= np.diff(since // FLOW_TIME) != 0

    firsts = np.flatnonzero(begins)
    merged = log[firsts]
    for name in ("src_packets", "src_bytes", "dst_packets", "dst_bytes"):
        merged.rows[name] = np.add.reduceat(rows[name], firsts)
    merged.rows["duration"] = np.maximum.reduceat(rows["ts"] + rows["duration"], firsts)
    merged.rows["duration"] -= merged.rows["ts"]
    merged.rows["state"] = rows["state"][np.append(firsts[1:], len(rows)) - 1]
    return merged


def _cut(log: Log) -> Log:
    """A connection's packets are taken to be evenly spread, since its row does not say."""
    rows = log.rows
    busiest = np.maximum(rows["src_packets"], rows["dst_packets"])
    pieces = np.clip(np.minimum(np.ceil(rows["duration"] / FLOW_TIME), busiest), 1, None)
    kept = np.minimum(pieces, _MOST_PIECES).astype(int)
    log = log[np.repeat(np.arange(len(log)), kept)]
    number = np.arange(len(log)) - np.repeat(np.cumsum(kept) - kept, kept)
    rows, pieces, busiest = log.rows, np.repeat(pieces, kept), np.repeat(busiest, kept)

    step = rows["duration"] / pieces
    rows["ts"] += number * step
    lasts = np.minimum(step, FLOW_TIME) * (1 - pieces / np.maximum(busiest, 1))
    # A piece with one packet each way is a keep-alive and its answer.
    lasts = np.maximum(lasts, 0.02 * (rows["src_packets"] * rows["dst_packets"] > 0))
    rows["duration"] = np.where(pieces > 1, lasts, np.minimum(step, FLOW_TIME))
    for side in ("src", "dst"):
        packets = rows[f"{side}_packets"].astype(float)
        share = np.ceil(packets * (number + 1) / pieces) - np.ceil(packets * number / pieces)
        rows[f"{side}_bytes"] *= share / np.maximum(packets, 1)
        rows[f"{side}_packets"] = share
    answered = (rows["proto"] == TCP) & (rows["dst_packets"] > 0)
    rows["state"][answered & (number < pieces - 1)] = STATE["S1"]
    return log
