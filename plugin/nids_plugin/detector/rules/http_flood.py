"""HTTP floods, by the requests of one client to one server, in however few connections."""

from __future__ import annotations

from nids_plugin.detector.rules.keys import text_keys
from nids_plugin.detector.rules.pacing import Pacing
from nids_plugin.detector.rules.selection import Batch, Placed
from nids_plugin.detector.rules.tally import Tally
from nids_plugin.events import SUCCEEDED
from nids_plugin.phrases import count

SPAN = 30.0  # seconds
# A page with all its parts, or a download in pieces, is a few hundred requests for as many paths.
REQUESTS, REQUESTS_PER_PATH = 1000, 50
# Flood tools change their User-Agent with each request. A NAT has many too, but for many paths.
DISGUISED_REQUESTS, AGENTS = 100, 30

_READS = r"^(GET|HEAD)$"


class HttpFlood:
    def __init__(self) -> None:
        self._pairs = Tally(1 << 13, SPAN, sums=("requests",), distinct=("paths",))
        self._agents = Tally(1 << 13, SPAN, distinct=("agents",))
        self._pacing = Pacing()
        self.tables = {"pairs": self._pairs, "agents": self._agents, "pacing": self._pacing}

    def take(self, batch: Batch) -> list[Placed]:
        requests = batch.requests
        if not len(requests):
            return []
        # A site's own programs post to its databases and log stores as fast as any flood.
        at_work = requests.inside("src") & (requests["outcome"] == SUCCEEDED)
        counted = ~at_work | requests.matches("action", _READS)
        requests, paths = requests.where(counted), batch.paths[counted]
        key, ts = requests.pair, requests.ts
        pairs = self._pairs.add(key, ts, items=paths, requests=1, paths=1)
        agent = text_keys(requests.text("agent"))
        agents = self._agents.add(key, ts, items=agent, agents=1)["agents"]

        counts = pairs["requests"]
        disguised = (counts >= DISGUISED_REQUESTS) & (agents >= AGENTS)
        over = (disguised | (counts >= REQUESTS)) & (counts >= REQUESTS_PER_PATH * pairs["paths"])
        return [
            requests.report(
                due,
                family="flood",
                sentence=(
                    f"{requests.address('src', due.at)} flooded the web server"
                    f" {requests.address('dst', due.at)} with {count(due.total, 'request')}"
                    f" {due.during}"
                ),
                why=(
                    f"{count(counts[due.at], 'request')} within {SPAN:.0f} s asked for"
                    f" {count(pairs['paths'][due.at], 'path')}, under about"
                    f" {count(agents[due.at], 'user agent')}"
                ),
                confidence=0.9,
            )
            for due in self._pacing.due(key, ts, over, pairs["began"], counts)
        ]
