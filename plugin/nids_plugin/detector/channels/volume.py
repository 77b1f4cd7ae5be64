"""How much a channel sends: the sizes of its messages, and its uploads against earlier ones."""

from __future__ import annotations

import math

import numpy as np

from nids_plugin.detector.channels import contacts as of
from nids_plugin.detector.channels.records import POOL
from nids_plugin.features.column import log2p
from nids_plugin.features.context import fade
from nids_plugin.kernels import Number, inner
from nids_plugin.units import DAY, HOUR

LEAST_UPLOAD = 1e6  # bytes
_UPLOAD_SETTLES, _BASELINE_FADES = 12 * HOUR, 45 * DAY  # a monthly backup is still remembered
# The pieces of an upload add up, and are compared with what came before them, until they pause or
# have become routine.
_PAUSE, _LONGEST_UPLOAD = 6 * HOUR, 2 * DAY
_AVERAGED = 16  # flows
_SAME_SIZE = 0.06  # the share by which two sizes may differ
_MANY_REQUESTS = 4  # in each connection, from which a connection's size says nothing of theirs


@inner
def add_sizes(channel: np.void, contact: np.void) -> None:
    """Count a contact, with its sizes and duration."""
    sent, received, marks = contact["sent"], contact["received"], contact["marks"]
    compared = 0
    if contact["source"] != of.FLOW:
        channel["events"] += 1
        if (
            contact["source"] == of.REQUEST
            and channel["events"] > _MANY_REQUESTS * channel["flows"]
        ):
            compared = channel["events"]
    else:
        _add_bytes(channel, contact)
        if marks & of.ANSWERED:
            channel["longest"] = max(channel["longest"], contact["duration"])
        if not marks & of.UPDATE:
            channel["flows"] += 1
            rate = np.float32(1) / min(channel["flows"], _AVERAGED)
            channel["size"] += rate * (sent - channel["size"])
            channel["duration"] += rate * (contact["duration"] - channel["duration"])
            channel["midstream"] += rate * ((marks & of.MIDSTREAM != 0) - channel["midstream"])
            if channel["events"] <= _MANY_REQUESTS * channel["flows"]:
                compared = channel["flows"]
    if compared:
        same = 0.5 * _repeats(channel["sent_sizes"], sent)
        same += 0.5 * _repeats(channel["received_sizes"], received)
        if compared > 1:
            channel["same_size"] += (same - channel["same_size"]) / min(compared - 1, _AVERAGED)


@inner
def _repeats(sizes: np.ndarray, size: Number) -> bool:
    """Whether a size is one of the last two: an implant often has two kinds of message."""
    if abs(size - sizes[0]) <= _SAME_SIZE * size:
        return True
    repeats = abs(size - sizes[1]) <= _SAME_SIZE * size
    sizes[1], sizes[0] = sizes[0], size
    return repeats


@inner
def _add_bytes(channel: np.void, contact: np.void) -> None:
    now = contact["clock"]
    paused = now - channel["flowed_at"] > _PAUSE and not contact["marks"] & of.UPDATE
    if paused or now - channel["summed_at"] > _LONGEST_UPLOAD:
        channel["sent"] = channel["received"] = channel["compared"] = 0
        channel["summed_at"] = now
    channel["flowed_at"] = now
    # A half-seen flow's sizes are a guess, a failed one carried nothing, and a pool is only timed.
    if contact["marks"] & (of.HALF_SEEN | of.ANSWERED) != of.ANSWERED or channel["marks"] & POOL:
        return
    if contact["marks"] & of.OPEN:  # each row has the totals so far
        channel["open_sent"], channel["open_received"] = contact["sent"], contact["received"]
        return
    if contact["marks"] & of.UPDATE:
        channel["open_sent"] = channel["open_received"] = 0
    channel["sent"] += contact["sent"]
    channel["received"] += contact["received"]


@inner
def note_upload(channel: np.void, destination: np.void, host: np.void, now: float) -> bool:
    """Keep the channel's peak. True if it is an upload that has grown by about a half."""
    sent, peak = channel["sent"] + channel["open_sent"], channel["most_sent"]
    if sent <= peak:
        return False
    channel["most_sent"] = sent
    channel["most_received"] = channel["received"] + channel["open_received"]
    if sent < LEAST_UPLOAD or sent < channel["most_received"]:
        return False
    # Copies to the site's own servers are no baseline for what leaves it.
    leaving = np.float32(0) if of.stays_inside(channel["marks"]) else sent
    baselines = _baseline(host, leaving, now), _baseline(destination, sent, now)
    if not channel["compared"]:
        channel["host_before"], channel["destination_before"] = baselines
        channel["compared"] = 1
    return math.floor(2 * log2p(sent)) > math.floor(2 * log2p(peak))


@inner
def _baseline(party: np.void, sent: Number, now: float) -> Number:
    """Enter an upload. Returns the largest that has settled."""
    age = now - party["recent_at"]
    if age > _UPLOAD_SETTLES:
        party["before"] = max(party["before"], party["recent"]) * fade(age, _BASELINE_FADES)
        party["recent"] = 0
    if sent >= 2 * party["recent"]:  # a new upload, which must not become its own baseline at once
        party["recent_at"] = now
    party["recent"] = max(party["recent"], sent)
    return party["before"]
