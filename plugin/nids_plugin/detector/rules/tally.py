"""Counts for each key over a span of the log's time, in a table of a fixed size."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from nids_plugin.features.slots import ABSENT, WAYS, claim, find, mix, new_buckets, set_worth
from nids_plugin.kernels import Number, kernel
from nids_plugin.units import DAY

# Every record starts with these fields, and goes on with the tally's own columns.
_HEAD = ("opened", "last", "began", "entries", "bits_set")
_OPENED, _LAST, _BEGAN, _ENTRIES, _BITS_SET = range(len(_HEAD))
_COLUMNS = len(_HEAD)

# A key's items are remembered in a bitmap of its own, so that no other traffic can disturb them.
# It is emptied when it is half full, after some 350 items: by then its guesses are poor.
_WORDS, _WORD_BITS = 8, 64
_BITS = _WORDS * _WORD_BITS

# When the table is full, a key with this many entries outlasts a key with one by a whole span.
_ENTRIES_THAT_LAST = 16


class Tally:
    """Adds up columns for each key, and gives each entry the totals so far in its key's window.

    A window opens at a key's first entry and lasts for `span` seconds or, with `until_silent`,
    until the key has had no entry for that long. A column in `sums` adds every entry. One in
    `distinct` adds only entries whose item is new to the window: an estimate, within about 5%.
    """

    def __init__(
        self,
        slots: int,
        span: float,
        sums: Sequence[str] = (),
        distinct: Sequence[str] = (),
        until_silent: bool = False,
    ) -> None:
        self._span, self._until_silent = float(span), until_silent
        self._columns, self._sums = (*sums, *distinct), len(sums)
        self._record = np.dtype([(name, "f8") for name in (*_HEAD, *self._columns)])
        self.state = {
            "buckets": new_buckets(slots),
            "records": np.zeros(slots, self._record),
            "items": np.zeros((slots, _WORDS if distinct else 0), np.uint64),
        }

    def add(
        self,
        keys: np.ndarray,
        ts: np.ndarray,
        *,
        items: np.ndarray | None = None,
        opens: np.ndarray | bool = True,
        closes: np.ndarray | bool = False,
        **columns: np.ndarray | float,
    ) -> np.ndarray:
        """Take entries in the stream's order, and return each one's record as it then stood.

        Beside the columns a record has `entries`, `opened` and `began`: the time of the first entry
        that added to the first column. An entry that finds no window and `opens` none gets zeros.
        One that `closes` its window is the last in it.
        """
        count, width = len(keys), _COLUMNS + len(self._columns)
        found = np.zeros(count, self._record)
        if not count:
            return found
        amounts = np.empty((count, len(self._columns)))
        for at, name in enumerate(self._columns):
            amounts[:, at] = columns[name]
        _add(
            self.state["buckets"],
            self.state["records"].view(np.float64).reshape(-1, width),
            self.state["items"],
            self._span,
            self._until_silent,
            self._sums,
            keys,
            np.ascontiguousarray(ts),
            keys if items is None else items,
            np.full(count, opens),
            np.full(count, closes),
            amounts,
            found.view(np.float64).reshape(-1, width),
        )
        return found


@kernel(inline="always")
def take_slot(buckets: np.ndarray, key: Number, now: float, most_ahead: float) -> Number:
    """As `claim`, but a key dated far ahead, by a wrong row or clock, is the first to make room."""
    worth = buckets[np.int64(key & np.uint64(len(buckets) - 1))]["worth"]
    for way in range(WAYS):
        if worth[way] > now + most_ahead + DAY:
            worth[way] = 0.0
    return claim(buckets, key)


@kernel(inline="always")
def _novelty(record: np.ndarray, bitmap: np.ndarray, item: Number) -> float:
    """0 for an item seen before. For a new one, 1 and its share of those that looked old."""
    bit = mix(item, np.uint64(0)) % np.uint64(_BITS)
    word, mask = bit // np.uint64(_WORD_BITS), np.uint64(1) << bit % np.uint64(_WORD_BITS)
    if bitmap[word] & mask:
        return 0.0
    novelty = _BITS / (_BITS - record[_BITS_SET])
    if 2 * record[_BITS_SET] >= _BITS:
        bitmap[:], record[_BITS_SET] = 0, 0
    bitmap[word] |= mask
    record[_BITS_SET] += 1
    return novelty


@kernel(error_model="numpy")
def _add(
    buckets: np.ndarray,
    records: np.ndarray,
    bitmaps: np.ndarray,
    span: float,
    until_silent: bool,
    sums: int,
    keys: np.ndarray,
    ts: np.ndarray,
    items: np.ndarray,
    opens: np.ndarray,
    closes: np.ndarray,
    amounts: np.ndarray,
    found: np.ndarray,
) -> None:
    for i in range(len(keys)):
        if not opens[i] and find(buckets, keys[i]) == ABSENT:
            continue
        now = ts[i]
        slot, new = take_slot(buckets, keys[i], now, span)
        record = records[slot]
        since = record[_LAST] if until_silent else record[_OPENED]
        if new or not record[_ENTRIES] or abs(now - since) > span:
            if not opens[i]:
                continue
            record[:], bitmaps[slot] = 0.0, 0
            record[_OPENED] = record[_LAST] = now

        record[_LAST] = max(record[_LAST], now)
        record[_ENTRIES] += 1
        if not amounts.shape[1] or not record[_COLUMNS]:
            record[_BEGAN] = now
        novelty = _novelty(record, bitmaps[slot], items[i]) if bitmaps.shape[1] else 0.0
        for column in range(amounts.shape[1]):
            record[_COLUMNS + column] += amounts[i, column] * (1.0 if column < sums else novelty)
        for field in range(len(record)):
            found[i, field] = record[field]

        set_worth(buckets, slot, 1 + now + span * min(record[_ENTRIES] / _ENTRIES_THAT_LAST, 1.0))
        if closes[i]:
            record[_ENTRIES] = 0
