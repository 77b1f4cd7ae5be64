"""Attacks on a web server: requests that inject or climb, and searches for hidden pages."""

from __future__ import annotations

import numpy as np

from nids_plugin.detector.rules.keys import key_of
from nids_plugin.detector.rules.pacing import Pacing
from nids_plugin.detector.rules.selection import Batch, Placed
from nids_plugin.detector.rules.tally import Tally
from nids_plugin.events import INJECTION, TRAVERSAL
from nids_plugin.phrases import count
from nids_plugin.units import HOUR

SPAN = HOUR
# Different requests with the marks of an attack. The Internet's worms send a few and move on, and
# a dashboard whose query looks like one sends the same each time.
MARKED = 8
MARKED_AT_A_REAL_PAGE = 4  # a worm guesses its paths, and somebody who aims does not
# Different paths that were not there, and their share of the client's paths. Crawlers and package
# managers miss often too, but find more.
MISSING, MISSING_SHARE = 100, 0.8
# Browsers and proxies on the inside send all sorts to the Internet's servers.
TIMES_MORE_OUTBOUND = 3

_NOT_THERE, _HANDLED = (400, 403, 404, 405), (200, 500)


class WebAttack:
    def __init__(self) -> None:
        distinct = ("marked", "aimed", "missing", "paths")
        self._pairs = Tally(1 << 13, SPAN, sums=("hostile",), distinct=distinct)
        self._pacing = Pacing()
        self.tables = {"pairs": self._pairs, "pacing": self._pacing}

    def take(self, batch: Batch) -> list[Placed]:
        requests = batch.requests
        if not len(requests):
            return []
        marked = (requests["flags"] & (INJECTION | TRAVERSAL)) != 0
        missing = np.isin(requests["status"], _NOT_THERE)
        hostile = marked | missing
        # The query string is not kept, but its length tells one injection from another.
        pairs = self._pairs.add(
            requests.pair,
            requests.ts,
            items=key_of(batch.paths, requests["uri_length"] * marked),
            opens=hostile,
            hostile=hostile,
            marked=marked,
            aimed=marked & np.isin(requests["status"], _HANDLED),
            missing=missing,
            paths=1,
        )
        times = np.where(requests.inside("src") & ~requests.inside("dst"), TIMES_MORE_OUTBOUND, 1)
        injects = pairs["marked"] >= MARKED * times
        injects |= pairs["aimed"] >= MARKED_AT_A_REAL_PAGE * times
        searches = pairs["missing"] >= np.maximum(MISSING * times, MISSING_SHARE * pairs["paths"])
        over = hostile & (injects | searches)

        found = []
        began, counts = pairs["began"], pairs["hostile"]
        for due in self._pacing.due(requests.pair, requests.ts, over, began, counts):
            window, reasons = pairs[due.at], []
            if window["marked"]:
                different = count(window["marked"], "different request")
                reasons.append(f"about {different} bore marks of injection or path traversal")
            if window["missing"]:
                reasons.append(f"about {count(window['missing'], 'path')} did not exist")
            sentence = (
                f"{requests.address('src', due.at)} attacked the web server"
                f" {requests.address('dst', due.at)} with {count(due.total, 'request')}"
                f" {due.during}"
            )
            said = {"why": "; ".join(reasons)}
            found.append(
                requests.report(due, family="web_attack", sentence=sentence, confidence=0.9, **said)
            )
        return found
