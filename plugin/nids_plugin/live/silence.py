"""Notices that the followed log is not there, or has stopped growing."""

from __future__ import annotations

import time

from nids_plugin.flows import Flows
from nids_plugin.live import gaps
from nids_plugin.live.follower import Follower
from nids_plugin.live.sources import FLOWS
from nids_plugin.notices import Notice
from nids_plugin.state import losses
from nids_plugin.units import MINUTE

# A log whose own pauses are longer than these gets more time.
FAULT_AFTER = 5 * MINUTE  # for `status`. A sensor logs an idle flow after at most this long.
NOTICE_AFTER = 90 * MINUTE  # one quiet hour is no news


class Silence:
    """Times how long the log of flows has given nothing, by a clock that cannot be set."""

    def __init__(self) -> None:
        self._flow_at = time.monotonic()
        self._quiet = 0.0  # the silence when we last saw the log's end; a backlog is no silence
        self._found = self._told = False

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._flow_at

    def note(self, follower: Follower, flows: Flows | None) -> list[Notice]:
        """Take the result of a read. Returns a notice once in each long silence."""
        place = follower.survey.place
        if flows is not None and (len(flows) or FLOWS not in place.logs):
            self._flow_at, self._quiet, self._told = time.monotonic(), 0.0, False
        elif follower.caught_up:
            self._quiet = self.seconds
        self._found = self._found or flows is not None or follower.survey.has_live_files
        if self._told or not self._lasts(follower, NOTICE_AFTER):
            return []
        self._told = True
        occasion = f"stalled at {place.logs[FLOWS].reached if FLOWS in place.logs else 0}"
        return [losses.stalled_log(_name(follower), self.seconds, occasion)]

    def never_found(self, follower: Follower) -> str:
        """A log that we have seen may be gone for a while: Zeek makes one only for a row."""
        if self._found or not follower.caught_up:
            return ""
        path = follower.sources.follow[0]
        return f"there is no log in {path}" if path.is_dir() else f"there is no {path}"

    def is_blind(self, follower: Follower) -> bool:
        """Whether Zeek should hear that there is still no log."""
        return bool(self.never_found(follower)) and self._lasts(follower, FAULT_AFTER)

    def fault(self, follower: Follower) -> str:
        if absent := self.never_found(follower):
            return absent
        if self._lasts(follower, FAULT_AFTER):
            return f"{_name(follower)} has given no flow for {self.seconds:,.0f} s"
        return ""

    def _lasts(self, follower: Follower, seconds: float) -> bool:
        known = follower.survey.place.logs.get(FLOWS)
        expected = gaps.longest_expected_pause(FLOWS, known) if known else 0.0
        return self._quiet > max(seconds, expected)


def _name(follower: Follower) -> str:
    return str(follower.sources.follow[0])
