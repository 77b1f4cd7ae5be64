"""How one kind of row is declared: which of a sensor's columns are read, and under what names."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, NamedTuple

import pyarrow as pa

from nids_plugin.errors import NidsError
from nids_plugin.readers.columns import Columns, plain_name


class Field(NamedTuple):
    """A sensor's column. In JSON, `a.b` lies inside a, and `a[]` is a list."""

    path: str
    type: pa.DataType

    @property
    def name(self) -> str:
        return _name_of(self.path)


@cache
def _name_of(path: str) -> str:
    return plain_name(path.replace("[]", ""))


# Where several paths are given, a row's value is the first of them that is set.
Fields = tuple[Field, ...]


def text(*paths: str) -> Fields:
    return tuple(Field(path, pa.string()) for path in paths)


def number(*paths: str) -> Fields:
    return tuple(Field(path, pa.float64()) for path in paths)


def flag(*paths: str) -> Fields:
    return tuple(Field(path, pa.bool_()) for path in paths)


@dataclass(frozen=True, eq=False)
class Source:
    """One log as one sensor writes it. No column but these is ever taken from the file."""

    log: str  # conn, flow or one of events.LOGS
    fields: Mapping[str, Fields]  # by our name for each
    marks: tuple[str, ...] = ()  # a row in which one of these is set belongs to this log
    required: tuple[str, ...] = ()
    event_types: tuple[str, ...] = ()  # Suricata's
    # Mends what is peculiar to the sensor. Its dict lasts from one block of a file to the next.
    prepare: Callable[[Columns, dict[str, Any]], Columns] | None = None

    @cached_property
    def columns(self) -> dict[str, list[str]]:
        """The plain names of the sensor's columns, for each of our names."""
        return {name: [field.name for field in fields] for name, fields in self.fields.items()}

    @cached_property
    def marking_columns(self) -> list[str]:
        return [column for mark in self.marks for column in self.columns[mark]]

    def with_fields(self, fields: Mapping[str, Fields], *required: str) -> Source:
        return replace(self, fields={**self.fields, **fields}, required=self.required + required)

    def lacking(self, present: Collection[str]) -> list[str]:
        """Those of the required fields that are not among a file's columns."""
        return [name for name in self.required if set(self.columns[name]).isdisjoint(present)]

    def refuse_without(self, lacking: Collection[str]) -> None:
        """Raise the error for a log that lacks these fields, if there are any."""
        missing = [self.fields[name][0].path for name in lacking]
        if "conn_state" in missing and len(missing) > 4:
            raise NidsError(f"not a conn.log: it has no {', '.join(missing)}")
        if missing:
            noun = "column" if len(missing) == 1 else "columns"
            raise NidsError(f"missing {noun}: {', '.join(missing)}")
