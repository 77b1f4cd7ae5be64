"""What the DNS rules share: which names were missing, and which queries a resolver passed on."""

from __future__ import annotations

import numpy as np

from nids_plugin.detector.rules.keys import key_of, text_keys
from nids_plugin.detector.rules.selection import Selection
from nids_plugin.detector.rules.tally import Tally
from nids_plugin.events import FAILED
from nids_plugin.units import HOUR

_NXDOMAIN = 3
# A resolver may ask several servers, or ask again, for each query that it gets.
_MOST_SENT_PER_RECEIVED = 5
_RELAYED_WITHIN = 2.0  # seconds


def no_such_name(queries: Selection) -> np.ndarray:
    return (queries["outcome"] == FAILED) & (queries["status"] == _NXDOMAIN)


class Relays:
    """Tells a resolver from a client, among one rule's suspect queries or flows."""

    def __init__(self) -> None:
        self._hosts = Tally(1 << 12, HOUR, sums=("received",))
        self._names = Tally(1 << 11, _RELAYED_WITHIN, distinct=("askers",))
        self.tables = {"relay_hosts": self._hosts, "relay_names": self._names}

    def among(self, suspects: Selection, topic: np.ndarray) -> np.ndarray:
        """Which come from a host that is itself asked about their topic, such as their domain."""
        # No VLAN in these keys: a resolver often gets a query on one and sends it on another.
        src = key_of(suspects["src_hi"], suspects["src_lo"], topic)
        dst = key_of(suspects["dst_hi"], suspects["dst_lo"], topic)
        received = np.tile([True, False], len(suspects))
        hosts = self._hosts.add(
            np.column_stack([dst, src]).ravel(),
            suspects.ts.repeat(2),
            opens=received,
            received=received,
        )[1::2]
        sent = hosts["entries"] - hosts["received"]
        relayed = (sent > 0) & (sent <= _MOST_SENT_PER_RECEIVED * hosts["received"])
        relayed &= src != dst
        if suspects.of_flows:
            return relayed
        # A resolver may send from another address than it listens on, as with IPv6 outside.
        name = key_of(text_keys(suspects.text("name")), topic)
        names = self._names.add(name, suspects.ts, items=src, askers=1)
        second = (names["askers"] > 1) & (suspects.ts > names["opened"])
        return relayed | (second & ~suspects.inside("dst"))
