"""A block of a log as named columns, whose values are checked as they are taken out."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nids_plugin import arrays
from nids_plugin.events import Events
from nids_plugin.flows import Flows
from nids_plugin.readers import spellings
from nids_plugin.readers.addresses import parse_addresses

LAST_TIME = 7_258_118_400  # the year 2200
LARGEST_COUNT = 2.0**64
LAST_VLAN = 4095

Table = TypeVar("Table", Flows, Events)


def plain_name(name: str) -> str:
    """The one spelling of a column's name: 'ID.Orig_H' is id_orig_h."""
    return name.strip(" \"'\ufeff").lower().replace(".", "_").replace("-", "_")


class Columns:
    """Arrow arrays under their plain names. A column that is absent reads as unset."""

    def __init__(self, found: dict[str, pa.Array], lines: np.ndarray) -> None:
        self.found = found
        self.lines = lines  # each row's line in the file
        self._shown: dict[str, str] = {}  # the file's own names, for messages
        self._bad = np.zeros(len(lines), bool)
        self._faults: list[tuple[str, str, np.ndarray]] = []

    @staticmethod
    def of_table(table: pa.Table, lines: np.ndarray) -> Columns:
        found = {
            name: column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
            for name, column in zip(table.column_names, table.columns, strict=True)
        }
        return Columns(found, lines)

    @staticmethod
    def of_records(records: Mapping[int, Mapping[str, Any]], names: Iterable[str]) -> Columns:
        """As text, from the values on each line."""
        present = set().union(*records.values())
        found = {
            name: arrays.strings([_as_text(record.get(name)) for record in records.values()])
            for name in names
            if name in present
        }
        return Columns(found, np.array(list(records)))

    def __len__(self) -> int:
        return len(self.lines)

    def where(self, wanted: np.ndarray) -> Columns:
        """Some of the rows, for use before any value is taken out."""
        if wanted.all():
            return self
        index = np.flatnonzero(wanted)
        some = Columns({n: arrays.take(a, index) for n, a in self.found.items()}, self.lines[index])
        some._shown = self._shown
        return some

    def renamed(self, names: Mapping[str, Sequence[str]]) -> Columns:
        """Each new column holds the first of its old columns that is set in the row."""
        new = Columns({}, self.lines)
        for name, choices in names.items():
            new._shown[name] = choices[0]
            present = [choice for choice in choices if choice in self.found]
            if present:
                new.found[name] = self.first_set(*present)
        return new

    def first_set(self, *names: str) -> pa.Array:
        if len(names) == 1:
            return self.found[names[0]]
        found = self.text(names[-1])
        for name in reversed(names[:-1]):
            found = arrays.choose(self.is_set(name), self.text(name), found)
        return found

    def reject(self, bad: np.ndarray, name: str, expected: str) -> None:
        """Mark rows as bad because of one column. A row keeps its first fault."""
        if bad.any():
            self._faults.append((name, expected, np.flatnonzero(bad & ~self._bad)))
            self._bad |= bad

    def faults(self) -> Iterator[tuple[int, str]]:
        """The line and the cause of each bad row."""
        for column, expected, index in self._faults:
            name = self._shown.get(column, column)
            shown = arrays.take(self._text(column), index).to_pylist()
            for line, value in zip(self.lines[index].tolist(), shown, strict=True):
                yield line, f"{name} is '{value[:60]}', not {expected}" if value else f"no {name}"

    def good(self, table: Table) -> Table:
        """The flows or events made from these columns, less the bad rows."""
        return table.take(np.flatnonzero(~self._bad)) if self._faults else table

    @property
    def is_good(self) -> np.ndarray:
        return ~self._bad

    def is_set(self, *names: str) -> np.ndarray:
        """The rows that have a value in any of these columns."""
        found = np.zeros(len(self), bool)
        for name in self.found.keys() & names:
            if self.found[name].type == pa.string():
                found |= arrays.lengths(self.text(name)) > 0
            else:
                found |= arrays.truths(self.found[name].is_valid())
        return found

    def text(self, name: str) -> pa.Array:
        """Strings, empty where unset."""
        array = self._text(name)
        return pc.coalesce(array, arrays.blanks(1)[0]) if array.null_count else array

    def coded(self, name: str, meaning: Callable[[str], float]) -> np.ndarray:
        """What each value means, for a column that has few different ones."""
        if name not in self.found:
            return np.full(len(self), meaning(""))
        return arrays.translate(self.found[name], meaning)

    def number(
        self,
        name: str,
        low: float = 0,
        high: float = LARGEST_COUNT,
        spelling: Callable[[str], float] = spellings.number,
    ) -> np.ndarray:
        """Numbers within bounds; 0 where unset."""
        found = self._floats(name, spelling)
        if len(found) and low <= found.min() and found.max() <= high:
            return found  # may be Arrow's own memory, which cannot be written to
        self.reject((found < low) | (found > high), name, "a possible number")
        return np.where((found >= low) & (found <= high), found, 0)

    def time(self, name: str) -> np.ndarray:
        """Seconds since 1970, from dates or from seconds, milli-, micro- or nanoseconds."""
        found = self._dates(name)
        if found is None:
            found = self._floats(name, spellings.moment)
            # As seconds, 1e11 is the year 5138; as milliseconds, 1973.
            if (found >= 1e11).any():
                found = found / np.select(
                    [found < 1e11, found < 1e14, found < 1e17], [1, 1e3, 1e6], 1e9
                )
        possible = (found >= 0) & (found < LAST_TIME)
        self.reject(~possible, name, "a possible time in epoch seconds or as YYYY-MM-DD hh:mm:ss")
        return np.where(possible, found, 0)

    def address(self, name: str, *, optional: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """The two halves of each address; both 0 for an optional one that is unset."""
        hi, lo = np.zeros((2, len(self)), np.int64)
        bad = np.zeros(len(self), bool)
        parse_addresses(*arrays.text_buffers(self.text(name)), hi, lo, bad)
        self.reject(bad & self.is_set(name) if optional else bad, name, "an address")
        return hi.view(np.uint64), lo.view(np.uint64)

    def _text(self, name: str) -> pa.Array:
        array = self.found[name] if name in self.found else pa.nulls(len(self), pa.string())
        return array if array.type == pa.string() else array.cast(pa.string())

    def _dates(self, name: str) -> np.ndarray | None:
        """The times, if all of them are ISO 8601."""
        array = self.found.get(name)
        if array is not None and array.type == pa.string():
            for zone in ("UTC", None):
                try:
                    array[:1].cast(pa.timestamp("us", zone))  # a failure costs time for every row
                    return arrays.values(array.cast(pa.timestamp("us", zone)), np.int64, -1) / 1e6
                except pa.ArrowInvalid:
                    continue
        return None

    def _floats(self, name: str, spelling: Callable[[str], float]) -> np.ndarray:
        array = self.found.get(name)
        if array is not None and array.type == pa.float64():
            return arrays.values(array, np.float64, np.nan)
        return self.coded(name, spelling)


def _as_text(value: Any) -> str:
    """A list is joined with commas, as in Zeek's tables."""
    if isinstance(value, list):
        return ",".join(str(item) for item in value if item is not None)
    return "" if value is None else str(value)
