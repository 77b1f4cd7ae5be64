"""Chooses the suspect flows that the networks judge, so that a flood costs no more than calm.

Suspects that belong together form a run. Its first flows are all judged, then ever fewer; the
others take the verdict of the last one that was.
"""

from __future__ import annotations

import numpy as np

from nids_plugin.features.column import log2p
from nids_plugin.features.facts import PORT_BITS, key_of
from nids_plugin.features.maker import COLUMNS
from nids_plugin.features.slots import claim, mix, new_buckets, set_worth
from nids_plugin.kernels import kernel
from nids_plugin.model.history import REACH, SETTLED
from nids_plugin.units import MINUTE

ALL_OF_FIRST = 48  # flows of a run: about what it takes to open an incident
SLOW_GAP, ALL_OF_SLOW = 0.1, 1024  # seconds, flows: a slow run is cheap, so it is judged for longer
THINNING = 8  # after those, the gap between judged flows is the run's length over this
RAREST = 256  # until one in this many is judged
# Below this score a flow is seldom an attack, so it is sampled from the start, and more thinly.
DOUBTFUL, DOUBTFUL_THINNING = 0.4, 2
PAUSE = 30 * MINUTE  # of silence, which ends a run

_CROWDED = 32  # flows to one target in two seconds: its many small sources are then one run
_ESTABLISHED = 8  # flows, from which a source or a channel has a run of its own
_KINDS_A_PROTOCOL = 16  # room for each outcome, doubtful or not

_SLOTS = 1 << 14
_RUN = np.dtype([("last", "f8"), ("sampled", "i8"), ("flows", "i4"), ("skipped", "i4")])
_CHANNEL_FLOWS, _SRC_FLOWS, _DST_FLOWS = map(
    COLUMNS.index, ("channel.flows_slow", "src.flows_slow", "dst.flows_fast")
)


def new_runs() -> dict[str, np.ndarray]:
    return {"buckets": new_buckets(_SLOTS), "records": np.zeros(_SLOTS, _RUN)}


@kernel(inline="always")
def _run_key(facts: np.void, conn: np.ndarray, doubtful: bool) -> int:
    """Flows of one protocol and outcome belong together by their target, channel or source."""
    crowded = conn[_DST_FLOWS] >= log2p(_CROWDED)
    if crowded and (doubtful or conn[_SRC_FLOWS] < log2p(_ESTABLISHED)):
        key = key_of(facts, False, True, False)
    elif conn[_CHANNEL_FLOWS] >= log2p(_ESTABLISHED):
        key = key_of(facts, True, True, True)
    else:
        key = key_of(facts, True, False, False)
    protocol = facts["port"] >> PORT_BITS
    return mix(key, protocol * _KINDS_A_PROTOCOL + facts["outcome"] * 2 + doubtful)


@kernel()
def sample(
    buckets: np.ndarray,
    records: np.ndarray,
    first: int,
    all_facts: np.ndarray,
    conn: np.ndarray,
    suspect: np.ndarray,
    score: np.ndarray,
) -> np.ndarray:
    """For the flows numbered from `first`: the flow whose verdict each takes, or SETTLED."""
    sampled = np.full(len(all_facts), SETTLED, np.int64)
    for i in range(len(all_facts)):
        if not suspect[i]:
            continue
        facts, doubtful = all_facts[i], score[i] < DOUBTFUL
        slot, new = claim(buckets, _run_key(facts, conn[i], doubtful))
        run = records[slot]
        gap = facts["clock"] - run["last"]
        if new or gap > PAUSE:
            run["flows"] = 0
        run["flows"] = min(run["flows"] + 1, THINNING * RAREST)
        run["last"] = facts["clock"]
        run["skipped"] += 1
        set_worth(buckets, slot, max(facts["clock"], 0.0) + run["flows"])

        all_of, thinning = (1, DOUBTFUL_THINNING) if doubtful else (ALL_OF_FIRST, THINNING)
        if gap >= SLOW_GAP:
            all_of = ALL_OF_SLOW
        is_due = run["flows"] <= all_of or run["skipped"] >= run["flows"] // thinning
        if is_due or first + i - run["sampled"] > REACH:
            run["sampled"], run["skipped"] = first + i, 0
        sampled[i] = run["sampled"]
    return sampled
