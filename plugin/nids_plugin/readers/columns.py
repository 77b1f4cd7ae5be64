"""A block of a log as named columns, whose values are checked as they are taken out."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa

from nids_plugin import arrays
from nids_plugin.flows import Flows
from nids_plugin.readers import spellings
from nids_plugin.readers.addresses import parse_addresses

LAST_TIME = 7_258_118_400  # the year 2200
LARGEST_COUNT = 2.0**64
LAST_VLAN = 4095


def plain_name(name: str) -> str:
    """The one spelling of a column's name: 'ID.Orig_H' is id_orig_h."""
    return name.strip(" \"'\ufeff").lower().replace(".", "_").replace("-", "_")


class Columns:
    """Arrow arrays under their plain names. A column that is absent reads as unset."""

    def __init__(self, found: dict[str, pa.Array], lines: np.ndarray) -> None:
        self.found = {name: arrays.joined(array) for name, array in found.items()}
        self.lines = lines  # each row's line in the file
        self._bad = np.zeros(len(lines), bool)
        self._faults: list[tuple[str, str, np.ndarray]] = []

    def __len__(self) -> int:
        return len(self.lines)

    def where(self, wanted: np.ndarray) -> Columns:
        if wanted.all():
            return self
        index = np.flatnonzero(wanted)
        return Columns({n: arrays.take(a, index) for n, a in self.found.items()}, self.lines[index])

    def reject(self, bad: np.ndarray, name: str, expected: str) -> None:
        """Mark rows as bad because of one column. A row keeps its first fault."""
        if bad.any():
            self._faults.append((name, expected, np.flatnonzero(bad & ~self._bad)))
            self._bad |= bad

    def faults(self) -> Iterator[tuple[int, str]]:
        """The line and the cause of each bad row."""
        for name, expected, index in self._faults:
            shown = arrays.take(self._text(name), index).to_pylist()
            for line, value in zip(self.lines[index].tolist(), shown, strict=True):
                yield line, f"{name} is '{value[:60]}', not {expected}" if value else f"no {name}"

    def good(self, flows: Flows) -> Flows:
        """The flows made from these columns, less the bad rows."""
        return flows.take(np.flatnonzero(~self._bad)) if self._faults else flows

    def text(self, name: str) -> pa.Array:
        """Strings, empty where unset."""
        array = self._text(name)
        if not array.null_count:
            return array
        return arrays.strings([value or "" for value in array.to_pylist()])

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

    def address(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """The two halves of each address."""
        hi, lo = np.zeros((2, len(self)), np.int64)
        bad = np.zeros(len(self), bool)
        parse_addresses(*arrays.text_buffers(self.text(name)), hi, lo, bad)
        self.reject(bad, name, "an address")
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
