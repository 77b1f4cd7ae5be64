"""How steadily a channel checks in, from the times of its latest check-ins."""

from __future__ import annotations

import numpy as np

from nids_plugin.kernels import inner, kernel
from nids_plugin.units import DAY

KEPT = 20  # times
BURST = 1.5  # seconds within which connections or requests are one check-in
# Gaps from g to this many times g are the same timer's. It covers a sleep that jitter shortens by
# up to a half, or moves by a third either way. Of random arrivals it covers about a third.
_BAND = 2.1
_FOLLOW_UP = 0.2  # a gap below this share of the timer's is more of the same check-in
_AVERAGED = 5 * KEPT  # check-ins that `steady` spans
_LAPSE = 0.8  # of `steady`, below which the latest gaps do not replace what the timer was
_REBASE = DAY  # times are float32, so they are kept as offsets from a recent one


@inner
def check_in(channel: np.void, began: float) -> None:
    """Enter a time among the latest, which are sorted: logs are not in the order of starts."""
    times, kept = channel["times"], int(channel["kept"])
    offset = began - channel["base"]
    if kept and offset < times[0] - DAY:  # the log's clock was set back
        kept = 0
    if not kept or offset > _REBASE:
        for k in range(kept):
            times[k] -= offset
        channel["base"], offset = began, 0.0
    place = kept
    while place and times[place - 1] > offset:
        place -= 1
    if (place and offset - times[place - 1] < BURST) or (
        place < kept and times[place] - offset < BURST
    ):
        return
    channel["check_ins"] += 1
    if kept < KEPT:
        for k in range(kept, place, -1):
            times[k] = times[k - 1]
        times[place], channel["kept"] = offset, kept + 1
    elif place:
        for k in range(place - 1):
            times[k] = times[k + 1]
        times[place - 1] = offset


@kernel(inline="always")
def _insert(ordered: np.ndarray, place: int, value: float) -> None:
    """Add a value to those before `place`, in order."""
    while place and ordered[place - 1] > value:
        ordered[place] = ordered[place - 1]
        place -= 1
    ordered[place] = value


@inner
def measure_rhythm(channel: np.void, gaps: np.ndarray) -> None:
    """Find the timer that explains most gaps, and update `steady`, `beats`, `gap` and `jitter`."""
    count = channel["kept"] - 1
    for k in range(count):
        _insert(gaps, k, channel["times"][k + 1] - channel["times"][k])

    best, steady, first, size = 0.0, 0.0, 0, 0
    short = end = 0
    for start in range(count):
        while gaps[short] < _FOLLOW_UP * gaps[start]:
            short += 1
        while end < count and gaps[end] <= _BAND * gaps[start]:
            end += 1
        # One gap more than was seen is taken to be off the timer: a few gaps prove little.
        share = (end - start) / (count - short + 1)
        if share * (end - start) > best:
            best, steady, first, size = share * (end - start), share, start, end - start

    new = channel["check_ins"] - channel["measured"]
    channel["measured"] = channel["check_ins"]
    if channel["check_ins"] <= KEPT:
        channel["steady"], channel["beats"] = steady, size
    else:
        rate = min(new / min(channel["check_ins"], _AVERAGED), 1.0)
        channel["steady"] += rate * (steady - channel["steady"])
        channel["beats"] += new * size / count
    if size > 1 and steady >= _LAPSE * channel["steady"]:
        channel["gap"] = gaps[first + size // 2]
        # Random sleeps fill their range, while missed beats or two exact timers give a few values
        # over and over. So the range is reckoned from the typical step between sorted gaps.
        for k in range(size - 1):
            _insert(gaps, k, gaps[first + k + 1] - gaps[first + k])
        jitter = gaps[(size - 2) // 2] * size / channel["gap"]
        weight = 1.0 if channel["check_ins"] <= KEPT else 0.5
        channel["jitter"] += weight * (jitter - channel["jitter"])
