"""The one rule that tells a scan from a flood, for training and for the detector alike."""

from __future__ import annotations

import numpy as np

from nids_plugin.families.family import BARE_HAMMERING, HAMMERING, NO_PATTERN, PROBING
from nids_plugin.features.column import SPREAD_STEPS, log2p
from nids_plugin.features.facts import BARE_PACKET, HANDSHAKE
from nids_plugin.features.maker import COLUMNS

_MANY_PORTS = 15  # between two hosts, in two minutes
_RETRIES = 8  # a port that gets more in that time is not merely probed
_TORRENT = 100  # flows in two seconds
_FEWER_SOURCES = 3  # doublings: the target has an eighth as many sources as this one tried ports
_MIXED_SIZES = 0.25  # doublings, by which the flows to the target vary


def patterns_of(conn: np.ndarray) -> np.ndarray:
    """Each flow's pattern.

    One host's bare packets at many ports are PROBING however fast they come, unless it is a bot
    among many that all send the same. A torrent at one port is HAMMERING, even from a scanner. If
    its flows say nothing it is BARE_HAMMERING, which can be no other attack than a flood.
    """

    def column(name: str) -> np.ndarray:
        return conn[:, COLUMNS.index(name)]

    probing = column("pair.ports_mid") > log2p(_MANY_PORTS)
    if probing.any():
        probing &= column("src_packet_size") <= log2p(BARE_PACKET)
        probing &= column("channel.flows_mid") <= log2p(_RETRIES)
        alone = column("dst.sources_mid") < column("pair.ports_mid") - _FEWER_SOURCES
        probing &= alone | (column("dst.size_spread") > log2p(_MIXED_SIZES * SPREAD_STEPS))
    hammering = column("channel.flows_fast") > log2p(_TORRENT)
    bare = hammering & (column("src_packets") < log2p(HANDSHAKE + 0.5))  # clear of rounding
    return np.select([probing, bare, hammering], [PROBING, BARE_HAMMERING, HAMMERING], NO_PATTERN)
