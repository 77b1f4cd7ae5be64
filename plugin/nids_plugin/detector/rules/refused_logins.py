"""Spraying over LDAP, Kerberos and SMB from conn.log alone: many flows that end at the login."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from nids_plugin.detector.rules.keys import key_of
from nids_plugin.detector.rules.pacing import Pacing
from nids_plugin.detector.rules.selection import Batch, Placed
from nids_plugin.detector.rules.tally import Tally
from nids_plugin.flows import TCP, UDP
from nids_plugin.phrases import count
from nids_plugin.units import MINUTE


class Refusal(NamedTuple):
    """How many bytes a server sends in all when it refuses a login."""

    protocol: str
    least: int
    most: int


REFUSALS = {
    88: Refusal("Kerberos", 60, 450),  # a ticket takes over 1,000
    # Active Directory explains a refusal in about 100 bytes, and accepts in 22.
    389: Refusal("LDAP", 50, 200),
    3268: Refusal("LDAP", 50, 200),
    445: Refusal("SMB", 450, 1100),  # the negotiation, the challenge and the error
}
MOST_PACKETS = 10  # from the client

SPAN, REFUSED = 30 * MINUTE, 100
# Of the flows to that service. A good Kerberos login starts with an error too, but goes on.
LEAST_SHARE = 0.9
# Names differ in length. A health check, or a machine with a stale password, repeats one message.
LEAST_SIZES = 5

_TCP_HEADERS, _UDP_HEADERS, _MORE_FOR_IPV6 = 46, 28, 20  # TCP's are 40, or 52 with time stamps


class RefusedLogins:
    def __init__(self) -> None:
        self._services = Tally(1 << 13, SPAN, sums=("refused",), distinct=("sizes",))
        self._pacing = Pacing()
        self.tables = {"services": self._services, "pacing": self._pacing}

    def take(self, batch: Batch) -> list[Placed]:
        flows = batch.flows(*REFUSALS)
        # LDAP over UDP only locates a domain controller.
        logs_in = (flows["proto"] == TCP) | (flows["dst_port"] == 88)
        flows = flows.where(logs_in & (flows["open"] == 0) & flows.inside("dst"))
        if not len(flows):
            return []
        port = flows["dst_port"]
        headers = np.where(flows["proto"] == UDP, _UDP_HEADERS, _TCP_HEADERS)
        headers += _MORE_FOR_IPV6 * (flows["src_hi"] != 0)
        sent, received = (
            flows[f"{side}_bytes"] - headers * flows[f"{side}_packets"] for side in ("src", "dst")
        )
        refused = np.zeros(len(flows), bool)
        for number, refusal in REFUSALS.items():
            refused |= (port == number) & (refusal.least <= received) & (received <= refusal.most)
        refused &= flows["src_packets"] <= MOST_PACKETS

        key = key_of(flows.pair, port)
        sizes = np.where(refused, np.abs(sent), 0).astype(np.uint64)
        services = self._services.add(
            key, flows.ts, items=sizes, opens=refused, refused=refused, sizes=refused
        )
        counts = services["refused"]
        over = refused & (counts >= REFUSED) & (counts >= LEAST_SHARE * services["entries"])
        over &= services["sizes"] >= LEAST_SIZES
        return [
            flows.report(
                due,
                family="bruteforce",
                sentence=(
                    f"{flows.address('src', due.at)} tried to log in to"
                    f" {flows.address('dst', due.at)} over {REFUSALS[port[due.at]].protocol}"
                    f" {count(due.total, 'time')} {due.during}"
                ),
                why="each connection ended after a reply of the size of a refusal",
                confidence=0.7,
            )
            for due in self._pacing.due(key, flows.ts, over, services["began"], counts)
        ]
