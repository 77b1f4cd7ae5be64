"""An SSH login that works, after many that failed from the same source at the same server."""

from __future__ import annotations

import numpy as np

from nids_plugin.detector.rules.selection import Batch, Placed
from nids_plugin.detector.rules.tally import Tally
from nids_plugin.events import FAILED, SUCCEEDED
from nids_plugin.phrases import count, span
from nids_plugin.units import MINUTE

# Since the last login that worked. Zeek counts each key that an agent offers as an attempt, and
# a person gives up after a connection or three, so both numbers must be reached.
ATTEMPTS, CONNECTIONS = 10, 5
# A pause ends the run: an hourly job whose key is mended at last has guessed nothing.
LONGEST_PAUSE = 45 * MINUTE


class SshLogin:
    def __init__(self) -> None:
        self._pairs = Tally(1 << 13, LONGEST_PAUSE, sums=("attempts",), until_silent=True)
        self.tables = {"pairs": self._pairs}

    def take(self, batch: Batch) -> list[Placed]:
        logins = batch.events("ssh")
        logins = logins.where(np.isin(logins["outcome"], (FAILED, SUCCEEDED)))
        if not len(logins):
            return []
        failed = logins["outcome"] == FAILED
        attempts = np.maximum(logins["status"], 1) * failed
        pairs = self._pairs.add(
            logins.pair, logins.ts, opens=failed, closes=~failed, attempts=attempts
        )
        got_in = ~failed & (pairs["attempts"] >= ATTEMPTS) & (pairs["entries"] > CONNECTIONS)
        return [
            logins.finding(
                at,
                family="login",
                first_seen=float(pairs["began"][at]),
                n=1,
                sentence=(
                    f"{logins.address('src', at)} logged in to {logins.address('dst', at)} over SSH"
                    f" after {count(pairs['attempts'][at], 'failed attempt')}"
                    f" in {span(max(logins.ts[at] - pairs['began'][at], 0))}"
                ),
                why=(
                    "the sensor saw a login succeed after"
                    f" {count(pairs['entries'][at] - 1, 'connection')} in which none did"
                ),
                confidence=0.9,
            )
            for at in np.flatnonzero(got_in).tolist()
        ]
