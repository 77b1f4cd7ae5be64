"""Beacons, long connections and uploads, from a memory of days for each channel.

A channel is one local host and one destination: a name where one is known, else an address and
port. `contacts` picks what belongs to a channel, `memory` keeps the channels, `measures` turns them
into named columns, `weights` into a score, and `watch` into findings and leads.
"""

from nids_plugin.detector.channels.watch import Channels

__all__ = ["Channels"]
