"""The log's own time, which one wrongly dated row cannot move."""

from __future__ import annotations

import numpy as np

from nids_plugin.kernels import kernel

# If this many rows in a row ended this long ago, the sensor's clock was set back, or another
# log has begun. An offset then keeps our time running forwards.
BEHIND_ROWS, BEHIND_SECONDS = 64, 3600.0
MIN_SLACK = 60.0

CLOCK = np.dtype(
    [
        ("now", "f8"),
        ("offset", "f8"),
        ("slack", "f8"),  # how far ahead of now a row is believed; a sparse log widens it
        ("ends", "f8", 2),  # of the last two rows
        ("behind", "i8"),
        ("started", "i8"),
    ]
)


@kernel()
def advance(state: np.ndarray, rows: np.ndarray, traits: np.ndarray) -> None:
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

        a, b = clock["ends"][0], clock["ends"][1]
        step = max(min(a, b), min(max(a, b), end)) - clock["now"]  # to the median of three
        clock["ends"][0], clock["ends"][1] = b, end
        clock["now"] += max(step, 0.0)
        clock["slack"] = max(0.99 * clock["slack"], min(4 * step, 6 * 3600.0), MIN_SLACK)

        if row["ts"] + clock["offset"] > clock["now"] + clock["slack"]:
            row["ts"] = clock["now"] - clock["offset"]
        traits[i]["start"] = row["ts"] + clock["offset"]
        traits[i]["clock"] = clock["now"]
