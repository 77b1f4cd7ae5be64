"""When a rule that goes on finding the same thing says so again."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nids_plugin.detector.rules.tally import take_slot
from nids_plugin.features.slots import new_buckets, set_worth
from nids_plugin.kernels import kernel
from nids_plugin.phrases import span
from nids_plugin.units import HOUR, MINUTE

# It does when the count has grown by a tenth, or a minute has passed. So a notice's final count
# falls short by no more than that, and a million events make about a hundred findings.
_GROWTH, _AGAIN_AFTER = 1.1, MINUTE
_OVER_AFTER = 12 * HOUR  # of silence, which the slowest tunnels stay well within
_SLOTS = 1 << 11

_ACTIVITY = np.dtype(
    [
        ("first", "f8"),
        ("last", "f8"),
        ("window", "f8"),  # when the tally's window that is being counted began
        ("counted", "f8"),  # of that window
        ("total", "f8"),
        ("told", "f8"),
        ("told_at", "f8"),
    ]
)


class Due(NamedTuple):
    """A finding that is to be made."""

    at: int  # which of the entries
    first_seen: float
    total: int
    n: int  # that no earlier finding has counted
    during: str  # 'in 12 min'


class Pacing:
    def __init__(self) -> None:
        self.state = {"buckets": new_buckets(_SLOTS), "records": np.zeros(_SLOTS, _ACTIVITY)}

    def due(
        self,
        keys: np.ndarray,
        ts: np.ndarray,
        over: np.ndarray,
        began: np.ndarray,
        counts: np.ndarray,
    ) -> Iterator[Due]:
        """Which of the entries that are `over` a rule's limit to report.

        `began` and `counts` are of each entry's window in a tally.
        """
        index = np.flatnonzero(over)
        if not len(index):
            return
        found = np.zeros(len(index), _ACTIVITY)
        _pace(*self.state.values(), keys[index], ts[index], began[index], counts[index], found)
        for at in np.flatnonzero(found["total"]):
            first, total, told = (float(found[at][name]) for name in ("first", "total", "told"))
            during = f"in {span(found[at]['last'] - first)}"
            yield Due(int(index[at]), first, int(total), int(total - told), during)


@kernel()
def _pace(
    buckets: np.ndarray,
    records: np.ndarray,
    keys: np.ndarray,
    ts: np.ndarray,
    began: np.ndarray,
    counts: np.ndarray,
    found: np.ndarray,
) -> None:
    for i in range(len(keys)):
        slot, new = take_slot(buckets, keys[i], ts[i], 0.0)
        set_worth(buckets, slot, 1 + ts[i])
        activity = records[slot]
        if new or abs(ts[i] - activity["last"]) > _OVER_AFTER:
            activity["first"], activity["last"] = min(began[i], ts[i]), ts[i]
            activity["total"] = activity["told"] = activity["counted"] = 0.0
        if began[i] != activity["window"]:
            activity["window"], activity["counted"] = began[i], 0.0
        count = max(np.floor(counts[i]), activity["counted"])
        activity["total"] += count - activity["counted"]
        activity["counted"], activity["last"] = count, max(activity["last"], ts[i])

        grown = activity["total"] >= _GROWTH * activity["told"]
        waited = activity["last"] - activity["told_at"] >= _AGAIN_AFTER
        if activity["total"] > activity["told"] and (grown or waited):
            found[i] = activity
            activity["told"], activity["told_at"] = activity["total"], activity["last"]
