"""Tells the rows that are no new flow, but more of a connection that has had a row already."""

from __future__ import annotations

import numpy as np

from nids_plugin.features.facts import BARE_PACKET, key_of
from nids_plugin.features.slots import claim, mix, new_buckets, set_worth
from nids_plugin.flows import STATE, TCP
from nids_plugin.kernels import kernel
from nids_plugin.units import MINUTE

_SLOTS = 1 << 12
_MIDSTREAM = STATE["OTH"]
_SAME_CONNECTION = 5 * MINUTE  # Zeek's own limit on a silent connection


def new_connections() -> dict[str, np.ndarray]:
    return {"buckets": new_buckets(_SLOTS), "last": np.zeros(_SLOTS)}


@kernel()
def mark_repeats(
    buckets: np.ndarray, last: np.ndarray, rows: np.ndarray, all_facts: np.ndarray
) -> None:
    """The readers know the rows of open connections. Here are found those of one packet each.

    Zeek logs those for a connection that it cannot follow, and they would pass for a flood.
    """
    for i in range(len(rows)):
        row, facts = rows[i], all_facts[i]
        facts["repeat"] = row["update"]
        has_data = row["src_bytes"] > BARE_PACKET * row["src_packets"]
        if row["proto"] == TCP and row["state"] == _MIDSTREAM and has_data:
            slot, new = claim(buckets, mix(key_of(facts, True, True, True), row["src_port"]))
            if not new and abs(facts["start"] - last[slot]) < _SAME_CONNECTION:
                facts["repeat"] = True
            last[slot] = facts["start"]
            set_worth(buckets, slot, max(facts["clock"], 1.0))
