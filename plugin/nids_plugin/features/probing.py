"""The one rule that tells a scan from a flood, for training and for the detector alike."""

from __future__ import annotations

import numpy as np

from nids_plugin.features.column import log2p
from nids_plugin.features.facts import BARE_PACKET
from nids_plugin.features.maker import COLUMNS

_MANY_PORTS = 15  # between two hosts, in two minutes
_FEWER_SOURCES = 3  # doublings: the target has an eighth as many sources as this one tried ports
_RETRIES = 8  # a port that gets more in two minutes is not merely probed
_PORTS, _SOURCES, _SIZE, _TRIES = map(
    COLUMNS.index, ("pair.ports_mid", "dst.sources_mid", "src_packet_size", "channel.flows_mid")
)


def is_port_probing(conn: np.ndarray) -> np.ndarray:
    """Which flows are one host's bare packets at many ports. However fast, they are no flood."""
    ports, sources, size = conn[:, _PORTS], conn[:, _SOURCES], conn[:, _SIZE]
    many_ports = (ports > log2p(_MANY_PORTS)) & (sources < ports - _FEWER_SOURCES)
    return many_ports & (size <= log2p(BARE_PACKET)) & (conn[:, _TRIES] <= log2p(_RETRIES))
