"""Drops the flows and events that a stream holds twice, and marks a connection's later rows.

Packages such as json-streaming-logs write every row again, shippers resend, and open_conn.log
reports a connection each hour with its totals so far. Rows are of one connection if they agree in
uid, endpoints, VLAN and the millisecond of their start. Rows with no uid must agree in their
totals too, unless the connection was reported as open.

A later row of a connection that was open is kept if it has more packets, with `update` set. Any
other row that was seen before is dropped. Memory is fixed: the last million rows or so are known,
and the last 65,000 open connections. Events are doubles if they agree in all but their sizes and
`agent`, to the microsecond.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from nids_plugin import arrays
from nids_plugin.events import Events
from nids_plugin.flows import Flows
from nids_plugin.kernels import Number, kernel

_WAYS = 8  # digests in a bucket, which is then one line of the processor's cache
_RECENT_BUCKETS, _OPEN_BUCKETS = 1 << 17, 1 << 13
_MULTIPLIER, _HALF = np.uint64(0x9E3779B97F4A7C15), np.uint64(32)
_MILLISECOND = 1000  # in microseconds; some shippers keep no more of a time
_EVENT_CODES = ("log", "flags", "outcome", "status")
_EVENT_TEXTS = ("uid", "name", "action", "detail", "user")


class Doubles:
    def __init__(self) -> None:
        self.dropped = 0
        self._recent = np.zeros((_RECENT_BUCKETS, _WAYS), np.uint64)
        self._open = np.zeros((_OPEN_BUCKETS, _WAYS), np.uint64)
        self._open_packets = np.zeros((_OPEN_BUCKETS, _WAYS))
        self._any_open = np.zeros(1, bool)

    @property
    def state(self) -> dict[str, np.ndarray]:
        """What a checkpoint saves, and fills again."""
        names = ("recent", "open", "open_packets", "any_open")
        return {f"doubles.{name}": getattr(self, f"_{name}") for name in names}

    def drop(self, batch: Flows) -> Flows:
        """The batch without what has been seen before."""
        events = self._new_events(batch.events) if batch.events else None
        if not len(batch):
            return replace(batch, events=events)
        rows = batch.rows
        self._any_open |= rows["open"].any()
        if self._any_open[0]:
            rows = arrays.join_records([rows])  # a copy, in which to mark the updates
        keep = np.ones(len(rows), bool)
        if self._any_open[0]:
            _follow_open(rows, _connection_digests(batch), self._open, self._open_packets, keep)
        _keep_new(flow_digests(batch), rows["open"] == 0, self._recent, keep)
        batch = replace(batch, rows=rows, events=events)
        if keep.all():
            return batch
        self.dropped += int((~keep).sum())
        if events:
            events = events.placed(np.append(0, np.cumsum(keep))[events.rows["position"]])
        return replace(batch.take(np.flatnonzero(keep)), events=events)

    def _new_events(self, events: Events) -> Events | None:
        rows = events.rows
        digests = np.zeros(len(rows), np.uint64)
        for name in _EVENT_CODES:
            digests = digests << np.uint64(16) | rows[name]
        _mix_connections(rows, 1, digests)
        for name in _EVENT_TEXTS:
            _mix_texts(*arrays.text_buffers(getattr(events, name)), digests)
        keep = np.ones(len(rows), bool)
        _keep_new(digests, keep, self._recent, keep)
        self.dropped += int((~keep).sum())
        return events if keep.all() else events.take(np.flatnonzero(keep)) or None


def flow_digests(flows: Flows) -> np.ndarray:
    """A number for each flow, which only its doubles share."""
    digests = _connection_digests(flows)
    _mix_totals(flows.rows, arrays.lengths(flows.uid), digests)
    return digests


def _connection_digests(flows: Flows) -> np.ndarray:
    digests = np.zeros(len(flows), np.uint64)
    _mix_connections(flows.rows, _MILLISECOND, digests)
    _mix_texts(*arrays.text_buffers(flows.uid), digests)
    return digests


@kernel(inline="always")
def _mix(digest: Number, value: Number) -> Number:
    product = (digest ^ np.uint64(value)) * _MULTIPLIER
    return product ^ (product >> _HALF)


@kernel()
def _mix_connections(rows: np.ndarray, microseconds: int, digests: np.ndarray) -> None:
    """The endpoints, and the start in steps of so many microseconds."""
    for at in range(len(rows)):
        row = rows[at]
        digest = _mix(_mix(digests[at], 1), np.int64(row["ts"] * 1e6 + 0.5) // microseconds)
        digest = _mix(_mix(digest, row["src_hi"]), row["src_lo"])
        digest = _mix(_mix(digest, row["dst_hi"]), row["dst_lo"])
        digest = _mix(_mix(digest, row["src_port"]), row["dst_port"])
        digests[at] = _mix(_mix(digest, row["proto"]), row["vlan"])


@kernel()
def _mix_texts(offsets: np.ndarray, text: np.ndarray, digests: np.ndarray) -> None:
    for row in range(len(digests)):
        word, digest = np.uint64(0), digests[row]
        for count, at in enumerate(range(offsets[row], offsets[row + 1])):
            word = word << np.uint64(8) | np.uint64(text[np.uint64(at)])
            if count % 8 == 7:
                digest = _mix(digest, word)
        digests[row] = _mix(digest, word)


@kernel()
def _mix_totals(rows: np.ndarray, uid_lengths: np.ndarray, digests: np.ndarray) -> None:
    for at in range(len(rows)):
        if uid_lengths[at] == 0:
            row = rows[at]
            digest = _mix(_mix(digests[at], row["src_bytes"]), row["dst_bytes"])
            digests[at] = _mix(_mix(digest, row["duration"] * 1e3), row["state"])


@kernel(inline="always")
def _way_of(bucket: np.ndarray, digest: Number) -> int:
    found = -1
    for way in range(_WAYS):
        if bucket[way] == digest:
            found = way
    return found


@kernel(inline="always")
def _put_first(bucket: np.ndarray, value: Number, leaving: int) -> None:
    """The others move back, over the one at `leaving`."""
    for way in range(leaving, 0, -1):
        bucket[way] = bucket[way - 1]
    bucket[0] = value


@kernel()
def _keep_new(digests: np.ndarray, final: np.ndarray, recent: np.ndarray, keep: np.ndarray) -> None:
    """Only final rows are remembered: an open one is followed by others of its connection."""
    for at in range(len(digests)):
        bucket = recent[digests[at] % np.uint64(_RECENT_BUCKETS)]
        if _way_of(bucket, digests[at]) >= 0:
            keep[at] = False
        elif final[at]:
            _put_first(bucket, digests[at], _WAYS - 1)


@kernel()
def _follow_open(
    rows: np.ndarray, digests: np.ndarray, known: np.ndarray, packets: np.ndarray, keep: np.ndarray
) -> None:
    for at in range(len(rows)):
        row, bucket = rows[at], digests[at] % np.uint64(_OPEN_BUCKETS)
        total = np.float64(row["src_packets"]) + np.float64(row["dst_packets"])
        way = _way_of(known[bucket], digests[at])
        if way >= 0:
            row["update"], keep[at] = 1, total > packets[bucket, way]
            total = max(total, packets[bucket, way])
        if way >= 0 or row["open"]:
            leaving = way if way >= 0 else _WAYS - 1
            _put_first(known[bucket], digests[at], leaving)
            _put_first(packets[bucket], total, leaving)
