"""What the two halves say to each other. A frame is a prefix, JSON, and then a batch's buffers."""

from __future__ import annotations

import struct
from typing import Annotated

import msgspec

from nids_plugin.errors import NidsError
from nids_plugin.flows import Flows
from nids_plugin.live import buffers
from nids_plugin.notices import Count, Notice

VERSION = 2
MAX_BYTES = 32 << 20
MAX_JSON_BYTES = 4 << 20

_MAGIC = b"NIDS"
_PREFIX = struct.Struct("<4sII")  # the magic, the version, and the length of the JSON

Seconds = Annotated[float, msgspec.Meta(ge=0, le=1e11)]


class _Tagged(msgspec.Struct, tag_field="kind", tag=str.lower, frozen=True):
    """In JSON, `kind` names the class."""


class Hello(_Tagged, frozen=True):
    """A shipper's first message on a connection."""

    sensor: str
    origin: str  # names the shipper's outbox, and so tells two machines of one name apart
    local_nets: tuple[str, ...]


class Request(_Tagged, frozen=True):
    """Each later message of a shipper. The server answers it with an Ack."""

    number: Count  # counts the requests of this connection
    stored: Count  # how many of the notices sent on this connection the outbox has


class Batch(Request, frozen=True):
    """Comes with flows."""

    place: str  # how far the logs have been read, these flows included


class Tick(Request, frozen=True):
    """The logs have been read to their ends, and have given nothing for a while."""

    place: str
    idle: Seconds


class Ping(Request, frozen=True):
    """Asks for waiting notices, and says nothing about the logs."""


class Welcome(_Tagged, frozen=True):
    """The answer to Hello."""

    place: str  # where to read on from; empty if the server does not know this sensor
    run_id: str  # new each time that the sensor's detector starts from a checkpoint
    damage: str = ""  # why the sensor's checkpoint could not be used


class Ack(_Tagged, frozen=True):
    number: Count
    saved: str  # the place in the newest checkpoint
    fault: str
    engine: str
    notices: list[Notice]


class Restart(_Tagged, frozen=True):
    """The server does not know this connection: begin again with Hello."""


class Refused(_Tagged, frozen=True):
    cause: str


Message = Hello | Batch | Tick | Ping | Welcome | Ack | Restart | Refused


class _Head(msgspec.Struct):
    message: Message
    shape: buffers.Shape | None = None  # of the flows that follow the JSON


_HEAD_DECODER = msgspec.json.Decoder(_Head)


def encode(message: Message, flows: Flows | None = None) -> bytes:
    """One frame. `flows` goes with a Batch."""
    shape, body = (None, []) if flows is None else buffers.pack(flows)
    head = msgspec.json.encode(_Head(message, shape))
    head += b" " * buffers.padding(_PREFIX.size + len(head))
    return b"".join([_PREFIX.pack(_MAGIC, VERSION, len(head)), head, *body])


def decode(frame: bytes) -> tuple[Message, Flows | None]:
    """The message in a frame and, for a Batch, its flows. Anything else is a NidsError."""
    if not _PREFIX.size <= len(frame) <= MAX_BYTES or not frame.startswith(_MAGIC):
        raise NidsError("not a message of nids-plugin")
    _, version, size = _PREFIX.unpack_from(frame)
    if version != VERSION:
        raise NidsError(
            f"the peer speaks version {version} of the protocol, not {VERSION}:"
            " run the same release on both"
        )
    try:
        return _contents(memoryview(frame)[_PREFIX.size :], size)
    except (msgspec.MsgspecError, ValueError, RecursionError) as error:
        raise NidsError(f"a damaged message: {error}") from error


def _contents(rest: memoryview, head_size: int) -> tuple[Message, Flows | None]:
    if head_size > MAX_JSON_BYTES:
        raise ValueError("its JSON is too long")
    head = _HEAD_DECODER.decode(rest[:head_size])
    if not isinstance(head.message, Batch):
        return head.message, None
    if head.shape is None:
        raise ValueError("a batch without flows")
    return head.message, buffers.unpack(head.shape, rest[head_size:])
