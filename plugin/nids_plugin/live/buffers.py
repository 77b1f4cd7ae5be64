"""A batch of flows as bare buffers, and the checks on those that a peer sends.

They do not travel as an Arrow IPC stream, which may be compressed and so could unpack to any
size. Nothing that is unpacked here is larger than the frame that it came in.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated, Any

import msgspec
import numpy as np
import pyarrow as pa

from nids_plugin.events import EVENT, FAILED, LOGS, TEXT_LIMITS, Events
from nids_plugin.flows import CONN_STATES, LOCAL, ROW, SERVICES, Flows
from nids_plugin.notices import Count
from nids_plugin.readers.columns import LARGEST_COUNT, LAST_TIME

MAX_MEASURES = 256  # flow.log has about 80
_ALIGNMENT = 8  # each buffer starts at a multiple of the widest number's size
_OFFSET = np.dtype("<i4")  # Arrow's, for where each string starts
_MEASURE = np.dtype("<f8")
_LARGEST_IN_FLOWS = {
    "service": len(SERVICES) - 1,
    **dict.fromkeys(("bad_checksum", "open", "update"), 1),
    "state": len(CONN_STATES) - 1,
    **dict.fromkeys(("src_local", "dst_local"), LOCAL),
    **dict.fromkeys(("ts", "duration"), LAST_TIME),
    **dict.fromkeys(("src_packets", "src_bytes", "dst_packets", "dst_bytes"), LARGEST_COUNT),
}
_LARGEST_IN_EVENTS = {
    "ts": LAST_TIME,
    "log": len(LOGS) - 1,
    "outcome": FAILED,
    **dict.fromkeys(("sent", "received"), LARGEST_COUNT),
}


class Shape(msgspec.Struct):
    """What the receiver must know to take the buffers apart."""

    rows: Count
    events: Count
    measures: Annotated[list[str], msgspec.Meta(max_length=MAX_MEASURES)]


def padding(size: int) -> int:
    """How many bytes must follow `size` bytes for the next buffer to be aligned."""
    return -size % _ALIGNMENT


def pack(flows: Flows) -> tuple[Shape, list[Any]]:
    """The buffers, in the order in which `unpack` takes them."""
    parts = [flows.rows, *_string_parts(flows.uid)]
    parts += [column.astype(_MEASURE, copy=False) for column in flows.measures.values()]
    if flows.events:
        parts.append(flows.events.rows)
        for text in flows.events.texts.values():
            parts += _string_parts(text)
    body: list[Any] = []
    for part in parts:
        body += [np.ascontiguousarray(part).view(np.uint8), bytes(padding(part.nbytes))]
    return Shape(len(flows), len(flows.events or ()), list(flows.measures)), body


def unpack(shape: Shape, body: memoryview) -> Flows:
    """The reverse of `pack`. Raises ValueError for what no reader would have given."""
    cursor = _Cursor(body)
    rows, uid = cursor.array(ROW, shape.rows), cursor.strings(shape.rows)
    measures = {name: cursor.array(_MEASURE, shape.rows) for name in shape.measures}
    events = _events(cursor, shape) if shape.events else None
    if cursor.rest or not (shape.rows or shape.events):
        raise ValueError("its size does not fit its rows")
    if shape.rows:
        _check_ranges(rows, _LARGEST_IN_FLOWS)
    if not all(np.isfinite(column).all() for column in measures.values()):
        raise ValueError("a measure is not finite")
    return Flows(rows, uid, measures, events=events)


def _events(cursor: _Cursor, shape: Shape) -> Events:
    rows = cursor.array(EVENT, shape.events)
    _check_ranges(rows, {**_LARGEST_IN_EVENTS, "position": shape.rows})
    if (rows["position"][1:] < rows["position"][:-1]).any():
        raise ValueError("its events are out of order")
    texts = {name: cursor.strings(shape.events, limit) for name, limit in TEXT_LIMITS.items()}
    return Events(rows, **texts)


def _string_parts(strings: pa.Array) -> list[np.ndarray]:
    _, offsets, text = strings.buffers()
    starts = np.frombuffer(offsets, _OFFSET, len(strings) + 1, _OFFSET.itemsize * strings.offset)
    return [starts - starts[0], np.frombuffer(text or b"", np.uint8)[starts[0] : starts[-1]]]


class _Cursor:
    """Takes one buffer after another from the front of a frame's body."""

    def __init__(self, body: memoryview) -> None:
        self.rest = body

    def array(self, dtype: np.dtype, count: int) -> np.ndarray:
        # Copied, because the kernels are compiled for writable arrays.
        return np.frombuffer(self._take(count * dtype.itemsize), np.uint8).copy().view(dtype)

    def strings(self, count: int, longest: int | None = None) -> pa.Array:
        starts = self.array(_OFFSET, count + 1)
        if longest and np.diff(starts).max() > longest:
            raise ValueError("a text is too long")
        parts = [None, pa.py_buffer(starts), pa.py_buffer(self._take(int(starts[-1])))]
        try:
            strings = pa.Array.from_buffers(pa.string(), count, parts)
            strings.validate(full=True)
        except pa.ArrowException as error:
            raise ValueError(str(error)) from error
        return strings

    def _take(self, size: int) -> memoryview:
        end = size + padding(size)
        if size < 0 or end > len(self.rest):
            raise ValueError("its size does not fit its rows")
        taken, self.rest = self.rest[:size], self.rest[end:]
        return taken


def _check_ranges(rows: np.ndarray, largest: Mapping[str, float]) -> None:
    """The kernels index tables with these values, and check no bounds."""
    for name, most in largest.items():
        low, high = rows[name].min(), rows[name].max()
        if not 0 <= low <= high <= most:
            if rows[name].dtype.kind != "f" or np.isnan(low):
                raise ValueError(f"{name} is out of range")
            # A garbled row can add up to this, and refusing it would stop its sensor for ever.
            rows[name] = rows[name].clip(0, most)
