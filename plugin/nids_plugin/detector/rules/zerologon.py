"""Zerologon (CVE-2020-1472): the same all-zero Netlogon credential, tried until it fits."""

from __future__ import annotations

from nids_plugin.detector.rules.pacing import Pacing
from nids_plugin.detector.rules.selection import Batch, Placed
from nids_plugin.detector.rules.tally import Tally
from nids_plugin.phrases import count
from nids_plugin.units import MINUTE

# One try in 256 fits. A machine whose account is broken tries a few times, and then waits minutes.
SPAN, TRIES = 2 * MINUTE, 20
TRIES_BEFORE_A_NEW_PASSWORD = 5  # for the lucky attacker, who goes on to empty the password

_TRY, _NEW_PASSWORD = r"^NetrServerAuthenticate", r"^NetrServerPasswordSet"


class Zerologon:
    def __init__(self) -> None:
        self._pairs = Tally(1 << 11, SPAN, sums=("tries",))
        self._pacing = Pacing()
        self.tables = {"pairs": self._pairs, "pacing": self._pacing}

    def take(self, batch: Batch) -> list[Placed]:
        calls = batch.events("dce_rpc")
        calls = calls.where(calls.matches("action", f"{_TRY}|{_NEW_PASSWORD}"))
        if not len(calls):
            return []
        is_try = calls.matches("action", _TRY)
        pairs = self._pairs.add(calls.pair, calls.ts, opens=is_try, tries=is_try)
        tries = pairs["tries"]
        over = (tries >= TRIES) | (~is_try & (tries >= TRIES_BEFORE_A_NEW_PASSWORD))
        return [
            calls.report(
                due,
                family="lateral",
                sentence=(
                    f"{calls.address('src', due.at)} attacked {calls.address('dst', due.at)} with"
                    f" Zerologon, in {count(due.total, 'Netlogon authentication')} {due.during}"
                ),
                why="a machine authenticates once, and CVE-2020-1472 takes 256 tries on average",
                confidence=0.95,
            )
            for due in self._pacing.due(calls.pair, calls.ts, over, pairs["began"], tries)
        ]
