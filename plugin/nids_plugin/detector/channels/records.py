"""What is remembered of a channel, a destination and a local host.

Times called `..._at` are on the memory's clock, which never runs backwards.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from nids_plugin.detector.channels.rhythm import KEPT
from nids_plugin.features.names import NAME_BYTES

POOL = 1 << 24  # a mark: the record holds a host's like connections to several destinations

CHANNEL = np.dtype(
    [
        ("first", "f8"),  # in the log's time
        ("last", "f8"),
        ("base", "f8"),  # of `times`
        ("flowed_at", "f8"),  # its latest flow
        ("summed_at", "f8"),  # since when `sent` and `received` have been adding up
        ("reviewed_at", "f8"),
        ("dst_hi", "u8"),  # the latest address
        ("dst_lo", "u8"),
        ("host_key", "u4"),  # the low halves, to tell whether the slots below have been reused
        ("destination_key", "u4"),
        ("destinations", "u4"),  # of a pool: a bit for each, by its key
        ("marks", "u4"),  # of all its contacts
        ("flows", "u4"),
        ("events", "u4"),
        ("check_ins", "u4"),
        ("measured", "u4"),  # `check_ins` when the rhythm was last measured
        ("times", "f4", KEPT),
        ("steady", "f4"),
        ("beats", "f4"),
        ("gap", "f4"),
        ("jitter", "f4"),
        ("sent_sizes", "f4", 2),  # the last two that differed
        ("received_sizes", "f4", 2),
        ("same_size", "f4"),  # averages over the latest flows
        ("size", "f4"),
        ("duration", "f4"),
        ("midstream", "f4"),
        ("longest", "f4"),  # connection
        ("sent", "f4"),
        ("received", "f4"),
        ("open_sent", "f4"),  # by a connection that has not ended
        ("open_received", "f4"),
        ("most_sent", "f4"),  # the peak of `sent`, and how things stood then
        ("most_received", "f4"),
        ("host_before", "f4"),
        ("destination_before", "f4"),
        ("host", "u2"),  # slots
        ("destination", "u2"),
        ("dst_port", "u2"),
        ("proto", "u1"),
        ("kept", "u1"),  # of `times`
        ("compared", "u1"),  # 1 if this sum has been given its baselines
    ],
    align=True,
)
# The largest upload of one channel: `recent` becomes the baseline `before` when it has settled.
_UPLOADS = [("recent_at", "f8"), ("recent", "f4"), ("before", "f4")]
DESTINATION = np.dtype(
    [
        ("key", "u8"),
        ("first_at", "f8"),
        ("hosts", "u8"),  # a bit for each, by its key: a host that comes back is not counted again
        *_UPLOADS,
        ("name", "u1", NAME_BYTES),
    ],
    align=True,
)
HOST = np.dtype(
    [
        ("key", "u8"),
        ("first_at", "f8"),
        ("hi", "u8"),
        ("lo", "u8"),
        *_UPLOADS,
        ("faded_at", "f8"),
        ("outside", "f4"),  # new channels to the outside, fading over a day
        ("resolved", "f4"),  # those of them that DNS led to
        ("peers", "f4"),  # those of them to an odd port that it did not lead to
        ("inside", "f4"),  # new channels to the inside, but for those to common services
        ("vlan", "u2"),
        ("proxy", "u1"),
    ],
    align=True,
)
SITE = np.dtype([("hosts", "i8"), ("recognises", "i8")])  # 1 if the sensor names protocols


class Reviews(NamedTuple):
    """Copies of channels, each with its destination, its host and the site at that moment."""

    channel: np.ndarray
    destination: np.ndarray
    host: np.ndarray
    site: np.ndarray
