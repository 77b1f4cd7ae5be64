"""What the two halves say to each other: one frame of JSON, then a batch's Arrow buffers.

The buffers travel bare, not as an Arrow IPC stream, which may be compressed and so could
unpack to any size. Nothing that is decoded here is larger than the frame it came in.
"""

from __future__ import annotations

import json
import math
import struct
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from nids_plugin.errors import NidsError
from nids_plugin.flows import CONN_STATES, LOCAL, ROW, Flows
from nids_plugin.notices import notice_from
from nids_plugin.readers.columns import LARGEST_COUNT, LAST_TIME

VERSION = 1
MAX_BYTES = 32 << 20
MAX_JSON_BYTES = 4 << 20
MAX_MEASURES = 256

_PREFIX = struct.Struct("<4sII")  # "NIDS", the version, the length of the JSON
_NONE = type(None)

# `number` counts the messages of one connection, and `stored` the notices safely received on it.
_REQUEST = {"number": int, "stored": int}
_FIELDS: dict[str, dict[str, Any]] = {
    # From a shipper.
    "hello": {"sensor": str, "origin": str, "local_nets": [str]},
    "batch": {**_REQUEST, "place": str, "rows": int, "uid_bytes": int, "measures": [str]},
    "tick": {**_REQUEST, "place": str, "idle": float},
    "ping": _REQUEST,
    # From the server.
    "welcome": {"place": str, "life": str},
    "ack": {"number": int, "saved": str, "fault": str, "engine": str, "notices": [dict]},
    "restart": {},
    "refused": {"cause": str},
}
_LIMITS = {
    **{"state": len(CONN_STATES) - 1, "src_local": LOCAL, "dst_local": LOCAL},
    **dict.fromkeys(("ts", "duration"), LAST_TIME),
    **dict.fromkeys(("src_packets", "src_bytes", "dst_packets", "dst_bytes"), LARGEST_COUNT),
}


class Message(NamedTuple):
    kind: str
    fields: dict[str, Any]
    flows: Flows | None = None


def encode(kind: str, flows: Flows | None = None, /, **fields: Any) -> bytes:
    """One frame. `flows` goes with a batch."""
    buffers: list[Any] = []
    if flows is not None:
        _, offsets, text = flows.uid.buffers()
        ends = np.frombuffer(offsets, "<i4", len(flows) + 1, 4 * flows.uid.offset)
        uids = text[int(ends[0]) : int(ends[-1])]
        columns = [np.ascontiguousarray(column, "<f8") for column in flows.measures.values()]
        buffers = [np.ascontiguousarray(flows.rows).view(np.uint8), *columns, ends - ends[0], uids]
        fields.update(rows=len(flows), uid_bytes=len(uids), measures=list(flows.measures))
    head = json.dumps({"kind": kind, **fields}).encode()
    head += b" " * (-(_PREFIX.size + len(head)) % 8)  # so that the buffers are aligned
    return b"".join([_PREFIX.pack(b"NIDS", VERSION, len(head)), head, *buffers])


def decode(frame: bytes) -> Message:
    """The message in a frame. Anything else is a NidsError."""
    if not _PREFIX.size <= len(frame) <= MAX_BYTES or frame[:4] != b"NIDS":
        raise NidsError("not a message of nids-plugin")
    _, version, size = _PREFIX.unpack_from(frame)
    if version != VERSION:
        raise NidsError(f"the peer speaks version {version} of the protocol, not {VERSION}")
    try:
        if size > MAX_JSON_BYTES:
            raise ValueError("its JSON is too long")
        fields = json.loads(frame[_PREFIX.size : _PREFIX.size + size])
        kind = fields["kind"]
        fields = _checked(fields, _FIELDS[kind])
        if kind == "ack":
            fields["notices"] = [notice_from(notice) for notice in fields["notices"]]
        body = memoryview(frame)[_PREFIX.size + size :]
        return Message(kind, fields, _flows(body, fields) if kind == "batch" else None)
    except (ValueError, LookupError, TypeError, RecursionError, pa.ArrowException) as error:
        raise NidsError(f"a damaged message: {error}") from error


def _checked(fields: dict[str, Any], types: dict[str, Any]) -> dict[str, Any]:
    for name, expected in types.items():
        if not _is(fields[name], expected):
            raise ValueError(f"{name} has the wrong type or range")
    return {name: fields[name] for name in types}


def _is(value: Any, expected: Any) -> bool:
    if isinstance(expected, list):
        return type(value) is list and all(_is(item, expected[0]) for item in value)
    if isinstance(expected, tuple):
        return any(_is(value, choice) for choice in expected)
    if type(value) is str:
        value.encode()  # JSON can spell half a character, which no file could then take
    if type(value) is int:
        return expected in (int, float) and 0 <= value < 1 << 63
    return type(value) is expected and (expected is not float or math.isfinite(value))


def _flows(body: memoryview, fields: dict[str, Any]) -> Flows:
    n, names = fields["rows"], fields["measures"]
    measures_at = n * ROW.itemsize
    offsets_at = measures_at + 8 * n * len(names)
    text_at = offsets_at + 4 * (n + 1)
    if n == 0 or len(names) > MAX_MEASURES or len(body) != text_at + fields["uid_bytes"]:
        raise ValueError("its size does not fit its rows")
    # Copied as bytes: the kernels are compiled for writable arrays.
    rows = np.frombuffer(body, np.uint8, measures_at).copy().view(ROW)
    measures = np.frombuffer(body[measures_at:offsets_at], "<f8").reshape(len(names), n).copy()
    buffers = [None, pa.py_buffer(body[offsets_at:text_at]), pa.py_buffer(body[text_at:])]
    uid = pa.Array.from_buffers(pa.string(), n, buffers)
    uid.validate(full=True)
    _check_ranges(rows, measures)
    return Flows(rows, uid, dict(zip(names, measures, strict=True)))


def _check_ranges(rows: np.ndarray, measures: np.ndarray) -> None:
    """The kernels index tables with these values, and check no bounds."""
    for name, most in _LIMITS.items():
        low, high = rows[name].min(), rows[name].max()
        if not 0 <= low <= high <= most:
            if rows[name].dtype.kind != "f" or np.isnan(low):
                raise ValueError(f"{name} is out of range")
            # A garbled row can add up to this, and refusing it would stop its sensor for ever.
            rows[name] = rows[name].clip(0, most)
    if not np.isfinite(measures).all():
        raise ValueError("a measure is not finite")
