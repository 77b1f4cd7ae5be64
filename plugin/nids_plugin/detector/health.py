"""Notices that say when the detector cannot be trusted. They mute nothing."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from nids_plugin.model.bundle import Bundle
from nids_plugin.model.history import SIZE, History
from nids_plugin.notices import DRIFT, SENSOR_FAULT, Notice
from nids_plugin.units import DAY, WEEK

DRIFT_SAMPLE = 64  # one flow in this many is compared with the training data


class Check(NamedTuple):
    note: str
    flows: int  # looked at together
    share: float  # of them, from which it is reported
    pause: float  # seconds before it is reported again
    message: str


CHECKS = {
    "checksums": Check(
        SENSOR_FAULT, 100, 0.25, DAY,
        "The sensor drops packets for bad checksums, in {:.0%} of recent connections. Turn off"
        " checksum offloading on its interface, or run Zeek with -C",
    ),
    "one_sided": Check(
        SENSOR_FAULT, 100, 0.6, DAY,
        "The sensor saw only one side of {:.0%} of recent connections. Check that its tap or"
        " mirror port carries both directions",
    ),
    "placeless": Check(
        SENSOR_FAULT, 5, 1.0, WEEK,
        "Neither end of many connections is on a known home network, and the traffic does not show"
        " which end is yours, so calls to a controller may be missed. Name your networks with"
        " --local-nets",
    ),
    "drift": Check(
        DRIFT, 400, 0.5, WEEK,
        "{:.0%} of recent flows are unlike any that the model was trained on, so its verdicts"
        " may be wrong. Fit it to this site with `nids-train adapt`",
    ),
}  # fmt: skip


class Health:
    """Looks only at flows that are no attack: scans and floods are one-sided and strange too."""

    def __init__(self, sensor: str | None) -> None:
        self._sensor = sensor
        self.seen: dict[str, dict[str, Any]] = {
            name: {"flows": 0, "hits": 0, "reported": None} for name in CHECKS
        }

    def take(self, history: History, end: int, bundle: Bundle) -> list[Notice]:
        """Look at the flows before `end` that have just got their verdicts."""
        at = np.arange(history.released, end) % SIZE
        at = at[history.verdicts["family"][at] == 0]
        half_seen = history.facts["half_seen"][at] > 0
        talks = half_seen | (history.facts["talked"][at] > 0)
        # flow.log cannot tell the two sides of a host that talks to itself.
        talks &= history.facts["src"][at] != history.facts["dst"][at]
        half_seen, damaged = half_seen[talks], history.rows["bad_checksum"][at[talks]] > 0
        sample = at[at % DRIFT_SAMPLE == 0]
        placeless = at[history.facts["placeless"][at] > 0]
        return [
            *self._check("placeless", history, placeless, np.ones(len(placeless), bool)),
            *self._check("checksums", history, at[talks], half_seen & damaged),
            *self._check("one_sided", history, at[talks], half_seen & ~damaged),
            *self._check("drift", history, sample, bundle.unfamiliar(history.features[sample])),
        ]

    def _check(self, name: str, history: History, at: np.ndarray, hits: np.ndarray) -> list[Notice]:
        check, seen, notices = CHECKS[name], self.seen[name], []
        total = seen["hits"] + np.cumsum(hits)
        lasts = np.arange(check.flows - 1 - seen["flows"], len(at), check.flows)
        shares = np.diff(total[lasts], prepend=0) / check.flows
        for last, share in zip(
            lasts[shares >= check.share], shares[shares >= check.share], strict=True
        ):
            now, ts = float(history.clocks[at[last]]), float(history.rows["ts"][at[last]])
            if seen["reported"] is None or now >= seen["reported"] + check.pause:
                seen["reported"] = now
                notices.append(
                    Notice(
                        ts, check.note, check.message.format(share), n=check.flows,
                        incident=f"{name}-{now:.0f}", sensor=self._sensor,
                    )
                )  # fmt: skip
        seen["hits"] += int(hits.sum()) - (int(total[lasts[-1]]) if len(lasts) else 0)
        seen["flows"] = (seen["flows"] + len(at)) % check.flows
        return notices
