"""The one rule that tells a scan from a flood, for training and for the detector alike."""

from __future__ import annotations

import numpy as np

from nids_plugin.features.column import SPREAD_STEPS, log2p
from nids_plugin.features.facts import BARE_PACKET
from nids_plugin.features.maker import COLUMNS

_MANY_PORTS = 15  # between two hosts, in two minutes
_RETRIES = 8  # a port that gets more in that time is not merely probed
_FEWER_SOURCES = 3  # doublings: the target has an eighth as many sources as this one tried ports
_MIXED_SIZES = 0.25  # doublings, by which the flows to the target vary


def is_port_probing(conn: np.ndarray) -> np.ndarray:
    """Which flows are one host's bare packets at many ports. However fast, they are no flood.

    The exception is a bot among many that all send the same.
    """

    def column(name: str) -> np.ndarray:
        return conn[:, COLUMNS.index(name)]

    found = column("pair.ports_mid") > log2p(_MANY_PORTS)
    if found.any():
        found &= column("src_packet_size") <= log2p(BARE_PACKET)
        found &= column("channel.flows_mid") <= log2p(_RETRIES)
        alone = column("dst.sources_mid") < column("pair.ports_mid") - _FEWER_SOURCES
        found &= alone | (column("dst.size_spread") > log2p(_MIXED_SIZES * SPREAD_STEPS))
    return found
