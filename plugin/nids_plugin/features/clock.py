"""The log's own time, which one wrongly dated row cannot move."""

from __future__ import annotations

import numpy as np

from nids_plugin.kernels import kernel
from nids_plugin.units import HOUR, MINUTE

# If this many rows in a row ended this long ago, the sensor's clock was set back, or another
# log has begun. An offset then keeps our time running forwards.
BEHIND_ROWS, BEHIND_SECONDS = 64, HOUR

# A row that starts further ahead than the slack is wrongly dated. A sparse log's clock moves in
# long steps, so the slack is a few of the latest steps, and shrinks a little with each row.
LEAST_SLACK, MOST_SLACK = MINUTE, 6 * HOUR
_SLACK_STEPS, _SLACK_KEPT = 4, 0.99

CLOCK = np.dtype(
    [
        ("now", "f8"),
        ("offset", "f8"),
        ("slack", "f8"),
        ("ends", "f8", 2),  # of the last two rows
        ("behind", "i8"),
        ("started", "i8"),
    ]
)


@kernel(inline="always")
def _median(a: float, b: float, c: float) -> float:
    return max(min(a, b), min(max(a, b), c))


@kernel()
def advance(state: np.ndarray, rows: np.ndarray, facts: np.ndarray) -> None:
    """Give each row its `start` and the `clock`, and pull in a `ts` that lies far ahead."""
    clock = state[0]
    for i in range(len(rows)):
        row = rows[i]
        end = row["ts"] + row["duration"] + clock["offset"]
        if not clock["started"]:
            clock["started"], clock["slack"] = 1, BEHIND_SECONDS
            clock["now"] = clock["ends"][0] = clock["ends"][1] = row["ts"]

        together = abs(end - clock["ends"][1]) < BEHIND_SECONDS  # unlike Suricata's shuffled rows
        behind = together and end < clock["now"] - BEHIND_SECONDS
        clock["behind"] = clock["behind"] + 1 if behind else 0
        if clock["behind"] == BEHIND_ROWS:
            clock["offset"] += clock["now"] - end
            clock["behind"], end = 0, clock["now"]

        step = _median(clock["ends"][0], clock["ends"][1], end) - clock["now"]
        clock["ends"][0], clock["ends"][1] = clock["ends"][1], end
        clock["now"] += max(step, 0.0)
        wanted_slack = min(_SLACK_STEPS * step, MOST_SLACK)
        clock["slack"] = max(_SLACK_KEPT * clock["slack"], wanted_slack, LEAST_SLACK)

        if row["ts"] + clock["offset"] > clock["now"] + clock["slack"]:
            row["ts"] = clock["now"] - clock["offset"]
        facts[i]["start"] = row["ts"] + clock["offset"]
        facts[i]["clock"] = clock["now"]
