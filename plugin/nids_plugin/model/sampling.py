"""Chooses the suspect flows that the networks judge, so that a flood costs no more than calm.

Suspects that belong together form a run. Its first flows are all judged, then ever fewer; the
others take the verdict of the last one that was.
"""

from __future__ import annotations

import numpy as np

from nids_plugin.features.context import key_of
from nids_plugin.features.maker import COLUMNS
from nids_plugin.features.own import log2p
from nids_plugin.features.slots import claim, mix, new_buckets, value
from nids_plugin.kernels import kernel
from nids_plugin.model.history import REACH

ALL_OF_FIRST = 48
DOUBTFUL = 0.4  # below this score a flow is seldom an attack, and is sampled from the start
SLOW_GAP, ALL_OF_SLOW = 0.1, 1024  # seconds, flows: a slow run is cheap, so it is judged for longer
RAREST = 256  # of the other suspects, one in this many is always judged
PAUSE = 1800.0  # seconds of silence that end a run

_SLOTS = 1 << 14
_RUN = np.dtype([("last", "f8"), ("leader", "i8"), ("flows", "i4"), ("skipped", "i4")])
_CHANNEL, _SRC, _DST = map(
    COLUMNS.index, ("channel.flows_slow", "src.flows_slow", "dst.flows_fast")
)


def new_runs() -> dict[str, np.ndarray]:
    return {"buckets": new_buckets(_SLOTS), "records": np.zeros(_SLOTS, _RUN)}


@kernel()
def choose_leaders(
    buckets: np.ndarray,
    records: np.ndarray,
    first: int,
    traits: np.ndarray,
    conn: np.ndarray,
    suspect: np.ndarray,
    score: np.ndarray,
) -> np.ndarray:
    """For the flows numbered from `first`: whose verdict each takes, or -1 if it is no suspect."""
    leaders = np.full(len(traits), -1, np.int64)
    for i in range(len(traits)):
        if not suspect[i]:
            continue
        trait, doubtful = traits[i], score[i] < DOUBTFUL
        crowded = conn[i, _DST] >= log2p(32)
        if crowded and (doubtful or conn[i, _SRC] < log2p(8)):
            key = key_of(trait, False, True, False)
        elif conn[i, _CHANNEL] >= log2p(8):
            key = key_of(trait, True, True, True)
        else:
            key = key_of(trait, True, False, False)
        kind = (trait["port"] >> 16) * 16 + trait["outcome"] * 2 + doubtful
        slot, new = claim(buckets, mix(key, kind))
        run = records[slot]
        if new or trait["clock"] - run["last"] > PAUSE:
            run["flows"] = 0
        run["flows"] = min(run["flows"] + 1, 8 * RAREST)
        slow = trait["clock"] - run["last"] >= SLOW_GAP
        run["last"] = trait["clock"]
        value(buckets, slot, max(trait["clock"], 0.0) + run["flows"])
        run["skipped"] += 1
        if (
            run["flows"] <= (ALL_OF_SLOW if slow else 1 if doubtful else ALL_OF_FIRST)
            or run["skipped"] >= run["flows"] // (2 if doubtful else 8)
            or first + i - run["leader"] > REACH
        ):
            run["leader"], run["skipped"] = first + i, 0
        leaders[i] = run["leader"]
    return leaders
