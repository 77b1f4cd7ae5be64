"""DNS tunnels from conn.log alone: flows to port 53 that carry far more than look-ups do."""

from __future__ import annotations

import numpy as np

from nids_plugin.detector.rules.lookups import Relays
from nids_plugin.detector.rules.pacing import Due, Pacing
from nids_plugin.detector.rules.selection import Batch, Placed, Selection
from nids_plugin.detector.rules.tally import Tally
from nids_plugin.flows import UDP
from nids_plugin.phrases import count, size
from nids_plugin.units import HOUR, MINUTE

DNS_PORT = 53
# Bytes in a message. A query with a name of 60 characters and every common option has 110.
LARGE_QUERY = 130
# Ordinary replies average under 200, but signed ones are large too, so this takes more of them.
LARGE_REPLY = 250
# How many large messages one flow must hold, and one client's flows in SPAN.
QUERIES_IN_A_FLOW, REPLIES_IN_A_FLOW = 100, 1000
SPAN, QUERIES_IN_SPAN = 10 * MINUTE, 200
LEAST_SHARE = 0.5  # of the client's DNS flows: a resolver has large queries among many others

_UDP_HEADERS, _TCP_HEADERS, _MORE_FOR_IPV6 = 28, 52, 20


class DnsFlows:
    def __init__(self) -> None:
        self._relays = Relays()
        self._logged = Tally(1 << 13, HOUR, until_silent=True)
        self._clients = Tally(1 << 12, SPAN, sums=("large",))
        self._pacing, self._single_pacing = Pacing(), Pacing()
        self.tables = {
            **self._relays.tables,
            "logged": self._logged,
            "clients": self._clients,
            "pacing": self._pacing,
            "single_pacing": self._single_pacing,
        }

    def take(self, batch: Batch) -> list[Placed]:
        flows = batch.flows(DNS_PORT)
        queries, replies = flows["src_packets"], flows["dst_packets"]
        query_size = _message_size(flows, "src")
        large = (query_size >= LARGE_QUERY) & (replies > 0)
        # A flood, or the reflector of one, has no reply for each query.
        single = (2 * replies >= queries) & (queries >= QUERIES_IN_A_FLOW)
        index = np.flatnonzero(single)
        some = flows.where(index)
        large_replies = (_message_size(some, "dst") >= LARGE_REPLY) & (some["proto"] == UDP)
        single[index] = large[index] | (large_replies & (replies[index] >= REPLIES_IN_A_FLOW))

        index = np.flatnonzero(large | single)
        suspects = flows.where(index)
        cleared = self._in_dns_log(suspects, batch.lookups[0]) | suspects.inbound()
        cleared |= self._relays.among(suspects, suspects["dst_port"])
        large[index[cleared]] = single[index[cleared]] = False
        large &= ~single & (flows["update"] == 0)
        return self._single_flows(flows.where(single)) + self._many_flows(flows, large)

    def _in_dns_log(self, flows: Selection, queries: Selection) -> np.ndarray:
        """Which flows' names the sensor logs. They are judged by those, which say more."""
        order = np.argsort(np.concatenate([flows.place, queries.place]))
        is_query = order >= len(flows)
        pairs = np.concatenate([flows.pair, queries.pair])[order]
        ts = np.concatenate([flows.ts, queries.ts])[order]
        return self._logged.add(pairs, ts, opens=is_query)["entries"][~is_query] > 0

    def _single_flows(self, flows: Selection) -> list[Placed]:
        found = []
        every, queries = np.ones(len(flows), bool), flows["src_packets"].astype(float)
        for due in self._single_pacing.due(flows.pair, flows.ts, every, flows["ts"], queries):
            flow = flows.where(np.array([due.at]))
            sizes = (size(_message_size(flow, side)[0]) for side in ("src", "dst"))
            why = "one flow held requests of {} and replies of {} on average".format(*sizes)
            found.append(_finding(flows, due, why))
        return found

    def _many_flows(self, flows: Selection, large: np.ndarray) -> list[Placed]:
        clients = self._clients.add(flows.src, flows.ts, opens=large, large=large)
        counts = clients["large"]
        over = large & (counts >= QUERIES_IN_SPAN) & (counts >= LEAST_SHARE * clients["entries"])
        why = f"most of its DNS requests held over {size(LARGE_QUERY)}, more than a look-up needs"
        due = self._pacing.due(flows.src, flows.ts, over, clients["began"], counts)
        return [_finding(flows, each, why) for each in due]


def _message_size(flows: Selection, side: str) -> np.ndarray:
    headers = np.where(flows["proto"] == UDP, _UDP_HEADERS, _TCP_HEADERS)
    headers += _MORE_FOR_IPV6 * (flows["src_hi"] != 0)
    return flows[f"{side}_bytes"] / np.maximum(flows[f"{side}_packets"], 1) - headers


def _finding(flows: Selection, due: Due, why: str) -> Placed:
    return flows.report(
        due,
        family="dns_tunnel",
        sentence=(
            f"{flows.address('src', due.at)} tunnelled data through"
            f" {flows.address('dst', due.at)} in {count(due.total, 'DNS request')} {due.during}"
        ),
        why=why,
        confidence=0.8,
    )
