"""A sensor's JSON records, out of what syslog and the log shippers put around them."""

from __future__ import annotations

import json
import re
from typing import Any, NamedTuple

import msgspec

# The keys under which a record is kept, as an object or as text.
_WRAPPING_KEYS = (
    "_source",  # Elasticsearch
    "result",  # Splunk's export, which has the line in _raw
    "_raw",
    "payload",  # Kafka, as kcat prints it
    "value",  # Kafka's REST proxy
    "message",  # Filebeat and Logstash
    "json",  # Filebeat, when it parses the line
    "event",  # Splunk's collector, and ECS's event.original
    "original",
    "log",  # Docker and Fluent Bit
)
_OWN_KEYS = frozenset(("ts", "event_type", "TS"))  # only the sensor's own record has one
_DEEPEST = 4
_PREFIXES = re.compile(rb"^[^{\n]*", re.MULTILINE)
_MEMBERS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_TEXT = msgspec.json.Decoder(str)


class Wrapping(NamedTuple):
    """What lay around a record."""

    prefixed: bool = False  # text before the first {, as syslog writes it
    keys: tuple[str, ...] = ()  # that lead to the record

    def strip(self, block: bytes) -> bytes | None:
        """Lines that are all wrapped in this way, bare. None if one of them is not."""
        if self.prefixed:
            block = _PREFIXES.sub(b"", block)
        if not self.keys:
            return block
        try:
            return b"".join([self._inner(line) + b"\n" for line in block.splitlines()])
        except (msgspec.MsgspecError, KeyError, ValueError, RecursionError):
            return None

    def _inner(self, line: bytes) -> bytes:
        for key in self.keys:
            line = bytes(_MEMBERS.decode(line)[key])
            if line.startswith(b'"'):
                line = _TEXT.decode(line).encode().rstrip()
        return line


def unwrap(line: str) -> tuple[dict[str, Any], Wrapping]:
    """The record on a line, and what lay around it. Raises ValueError with the cause."""
    prefix, brace, rest = line.partition("{")
    record = _parse(brace + rest)
    inner, keys = _search(record, _DEEPEST) or (record, ())
    return inner, Wrapping(bool(prefix.strip()), keys)


def _parse(text: str) -> dict[str, Any]:
    try:
        record = json.loads(text, strict=False)
    except (ValueError, RecursionError):
        raise ValueError("broken JSON" if text else "not a JSON object") from None
    if not isinstance(record, dict):
        raise ValueError("not a JSON object")
    return record


def _search(record: dict[str, Any], depth: int) -> tuple[dict[str, Any], tuple[str, ...]] | None:
    """The sensor's record in this one, and the keys that lead to it."""
    # kcat's envelope has a ts too, beside its topic.
    if not _OWN_KEYS.isdisjoint(record) and "topic" not in record:
        return record, ()
    # Zeek's Kafka writer puts each record under the name of its log.
    keys = list(record) if len(record) == 1 else [key for key in _WRAPPING_KEYS if key in record]
    for key in keys if depth else ():
        inner = record[key]
        if isinstance(inner, str) and "{" in inner:
            try:
                inner = _parse(inner[inner.index("{") :])
            except ValueError:
                continue
        if isinstance(inner, dict) and (found := _search(inner, depth - 1)):
            return found[0], (key, *found[1])
    return (record, ()) if "@timestamp" in record else None  # ECS, with no copy of the line
