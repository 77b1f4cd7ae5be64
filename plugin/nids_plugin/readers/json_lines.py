"""One JSON object a line: Zeek's JSON logs and Suricata's EVE, bare or wrapped."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from nids_plugin import arrays
from nids_plugin.readers.columns import Columns, plain_name
from nids_plugin.readers.sources import Field
from nids_plugin.readers.wrappers import Wrapping, unwrap

_DEEPEST = 5  # no field that is read lies deeper
_NESTS = ("id", "certificate", "flow", "zeek", "suricata")  # objects that show a nested spelling

_plain_key = lru_cache(maxsize=4096)(plain_name)


def flatten(record: dict[str, Any], outer: str = "", depth: int = _DEEPEST) -> dict[str, Any]:
    """The values under their plain names, with those of inner objects as outer_inner.

    A list of objects gives a list for each of their keys.
    """
    flat: dict[str, Any] = {}
    for key, value in record.items():
        name = _plain_key(outer + key[:100])
        if depth and isinstance(value, dict):
            flat.update(flatten(value, f"{name}_", depth - 1))
        elif depth and isinstance(value, list) and value and isinstance(value[0], dict):
            for item in value:
                inner = flatten(item, f"{name}_", 0) if isinstance(item, dict) else {}
                for inner_name, inner_value in inner.items():
                    if isinstance(flat.setdefault(inner_name, []), list):
                        flat[inner_name].append(inner_value)
        else:
            flat[name] = value
    return flat


class JsonLines:
    """Arrow is told to expect the wrapping, the spelling and the types of the first record."""

    header = b""  # every line describes itself

    def __init__(self, line: str) -> None:
        """Raises ValueError if the line holds no JSON object."""
        self._first, self._wrapping = unwrap(line)
        self.first = flatten(self._first)
        self.bears_text = self._wrapping.prefixed  # syslog has other programs' lines too
        self.wrapped = self._wrapping != Wrapping()
        self._steps: dict[str, list[str]] = {}
        self._options: pyarrow.json.ParseOptions | None = None

    def select(self, fields: Iterable[Field]) -> None:
        """Say which fields `columns` is to give."""
        tree: dict[str, Any] = {}
        self._steps = {}
        for field in fields:
            steps = self._steps[field.name] = self._spelt(field)
            branch = tree
            for step in steps[:-1]:
                branch = branch.setdefault(step, {})
            as_text = isinstance(self.first.get(field.name), str)
            branch.setdefault(steps[-1], pa.string() if as_text else field.type)
        self._options = pyarrow.json.ParseOptions(
            explicit_schema=pa.schema(_members(tree)), unexpected_field_behavior="ignore"
        )

    def _spelt(self, field: Field) -> list[str]:
        """The keys that lead to a field: Zeek's id.orig_h is one key, and EVE's flow.end two."""
        first = self._first
        if "event_type" in first or any(isinstance(first.get(key), dict) for key in _NESTS):
            return field.path.split(".")
        if "id_orig_h" in first or field.name in first:
            return [field.path.replace(".", "_")]
        return [field.path]

    def columns(self, block: bytes, lines: np.ndarray) -> Columns | None:
        bare = self._wrapping.strip(block)
        if bare is None or not bare.startswith(b"{"):
            return None  # Arrow crashes on a block that starts with null
        reading = pyarrow.json.ReadOptions(use_threads=False, block_size=len(bare) + 1)
        table = pyarrow.json.read_json(pa.BufferReader(bare), reading, self._options)
        if len(table) != len(lines):
            return None
        table.validate(full=True)  # the JSON reader lets bad UTF-8 through
        outer = Columns.of_table(table, lines).found
        found = {name: _follow(outer, steps) for name, steps in self._steps.items()}
        return Columns({n: a for n, a in found.items() if a.null_count < len(a)}, lines)

    def record(self, line: str) -> dict[str, Any] | None:
        if self.bears_text and '{"' not in line:
            return None
        return flatten(unwrap(line)[0])


def _members(tree: dict[str, Any]) -> list[pa.Field]:
    members = []
    for step, branch in tree.items():
        kind = pa.struct(_members(branch)) if isinstance(branch, dict) else branch
        is_list = step.endswith("[]")
        members.append(pa.field(step.removesuffix("[]"), pa.list_(kind) if is_list else kind))
    return members


def _follow(outer: dict[str, pa.Array], steps: list[str]) -> pa.Array:
    """The values at the end of a path. Those in a list are joined with commas."""
    first, *inner = (step.removesuffix("[]") for step in steps)
    array = outer[first]
    for key in inner:
        if pa.types.is_list(array.type):
            array = pa.ListArray.from_arrays(array.offsets, _member(array.values, key))
        else:
            array = _member(array, key)
    return arrays.joined(array) if pa.types.is_list(array.type) else array


def _member(objects: pa.StructArray, key: str) -> pa.Array:
    return pc.struct_field(objects, [objects.type.get_field_index(key)])
