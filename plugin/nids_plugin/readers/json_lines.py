"""One JSON object a line: Zeek's JSON logs and Suricata's EVE."""

from __future__ import annotations

import json
from functools import lru_cache
from typing import Any

import pyarrow as pa
import pyarrow.json

from nids_plugin.errors import NidsError
from nids_plugin.flows import Flows
from nids_plugin.readers import suricata, zeek
from nids_plugin.readers.columns import Columns, plain_name

# JSON leaves out what is unset, so a column is missing only once this many rows have lacked it.
ROWS_TO_SHOW_A_COLUMN = 1000

_plain_key = lru_cache(maxsize=1024)(plain_name)


def parse_object(line: str | bytes) -> dict[str, Any]:
    """The object on a line. Raises ValueError with the cause."""
    try:
        record = json.loads(line, strict=False)
    except (ValueError, RecursionError):
        raise ValueError("broken JSON") from None
    if not isinstance(record, dict):
        raise ValueError("not a JSON object")
    return record


def flatten(record: dict[str, Any]) -> dict[str, Any]:
    """The values under their plain names, with those of inner objects as outer_inner."""
    flat = {}
    for key, value in record.items():
        if isinstance(value, dict):
            flat.update({_plain_key(f"{key}.{inner}"): item for inner, item in value.items()})
        else:
            flat[_plain_key(key)] = value
    return flat


class _JsonLines:
    header = b""  # every line describes itself

    def __init__(self, schema: pa.Schema, required: tuple[str, ...]) -> None:
        self.names = [plain_name(part.name) for field in schema for part in field.flatten()]
        self._options = pyarrow.json.ParseOptions(
            explicit_schema=schema, unexpected_field_behavior="ignore"
        )
        self._unseen = list(required)
        self._rows = 0

    def table(self, block: bytes) -> pa.Table | None:
        if not block.startswith(b"{"):
            return None  # Arrow crashes on a block that starts with null
        reading = pyarrow.json.ReadOptions(use_threads=False, block_size=len(block) + 1)
        table = pyarrow.json.read_json(pa.BufferReader(block), reading, self._options)
        table.validate(full=True)  # the JSON reader lets bad UTF-8 through
        return table.flatten().rename_columns(self.names)

    def split(self, line: str) -> list[str] | None:
        flat = flatten(parse_object(line))
        return ["" if (value := flat.get(name)) is None else str(value) for name in self.names]

    def finish(self) -> None:
        if self._rows:
            zeek.require((), self._unseen)

    def _note_columns(self, columns: Columns) -> None:
        self._unseen = [name for name in self._unseen if not columns.coded(name, bool).any()]
        self._rows += len(columns)
        if self._rows >= ROWS_TO_SHOW_A_COLUMN:
            zeek.require((), self._unseen)


class ZeekJson(_JsonLines):
    """Arrow is told the spelling and the types of the first record."""

    def __init__(self, first: dict[str, Any], labels: bool) -> None:
        flat = flatten(first)
        self._labels = labels
        self._stream = next((name for name in zeek.STREAMS if name in flat), None)
        self._other_log = ""
        needed = [name for name in zeek.required(flat, labels) if name != "duration"]
        if not self._stream and "conn_state" not in flat and not zeek.measure_fields(flat):
            zeek.require(flat, needed)
        types = {
            **dict.fromkeys(zeek.NUMBERS + zeek.measure_fields(flat), pa.float64()),
            **dict.fromkeys(zeek.FLAGS, pa.bool_()),
            **dict.fromkeys(zeek.TEXTS + zeek.LABELS * labels, pa.string()),
            **dict.fromkeys([self._stream] if self._stream else [], pa.string()),
        }
        types.update({name: pa.string() for name in types if isinstance(flat.get(name), str)})
        keys = {plain_name(key): key for key in first}
        self._lower_case = "ts" in first
        schema = pa.schema({keys.get(name, name): kind for name, kind in types.items()})
        super().__init__(schema, tuple(needed))

    def table(self, block: bytes) -> pa.Table | None:
        table = super().table(block) if self._lower_case else None
        # A row with no address may only spell its keys in another way.
        return None if table is None or table["id_orig_h"].null_count else table

    def select(self, columns: Columns) -> Columns:
        if self._stream and len(columns):
            self._other_log = columns.text(self._stream)[0].as_py()
            ours = columns.coded(
                self._stream, lambda path: path.removesuffix("_red") in ("", *zeek.PATHS)
            )
            return columns.where(ours)
        return columns

    def flows(self, columns: Columns) -> Flows:
        self._note_columns(columns)
        return zeek.to_flows(columns, self._labels)

    def finish(self) -> None:
        if not self._rows and self._other_log:
            zeek.require((), zeek.required((), False), self._other_log)
        super().finish()


class Eve(_JsonLines):
    """Only flow events are read; alerts and the rest are passed over."""

    def __init__(self, labels: bool) -> None:
        if labels:
            raise NidsError("Suricata's events carry no labels")
        super().__init__(suricata.SCHEMA, suricata.REQUIRED)

    def select(self, columns: Columns) -> Columns:
        # A record of no type is kept, to be counted as bad.
        return columns.where(columns.coded("event_type", lambda kind: kind.lower() in ("flow", "")))

    def flows(self, columns: Columns) -> Flows:
        self._note_columns(columns)
        return suricata.to_flows(columns)

    def finish(self) -> None:
        if not self._rows:
            raise NidsError("no flow events: add `flow` to the types of eve-log in suricata.yaml")
        super().finish()
