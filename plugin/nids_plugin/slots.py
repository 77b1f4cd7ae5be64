"""Hash tables of a fixed size, so that no traffic can make the detector's state grow."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import njit

Number = Any  # in a kernel, where Numba and not Python decides the type

WAYS = 4
# One cache line. When it is full, the key of the lowest worth makes room.
BUCKET = np.dtype([("key", "u8", WAYS), ("worth", "f8", WAYS)])


def new_buckets(slots: int) -> np.ndarray:
    """An empty index over `slots` records, a power of two."""
    return np.zeros(slots // WAYS, BUCKET)


@njit(cache=True, nogil=True)
def mix(a: Number, b: Number) -> Number:
    """One well-spread key from two, never 0."""
    x = np.uint64(a) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(29))) + np.uint64(b)
    x = (x ^ (x >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    x = (x ^ (x >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return (x ^ (x >> np.uint64(32))) | np.uint64(1 << 63)


@njit(cache=True, nogil=True, inline="always")
def claim(buckets: np.ndarray, key: int) -> tuple[Number, bool]:
    """The slot of a key, and whether it is new there: then its record is another key's."""
    at = np.int64(key & np.uint64(len(buckets) - 1))
    bucket = buckets[at]
    weakest = 0
    for way in range(WAYS):
        if bucket["key"][way] == key:
            return at * WAYS + way, False
        if bucket["worth"][way] < bucket["worth"][weakest]:
            weakest = way
    bucket["key"][weakest] = key
    return at * WAYS + weakest, True


@njit(cache=True, nogil=True, inline="always")
def value(buckets: np.ndarray, slot: int, worth: float) -> None:
    """Say how much a slot is worth keeping: more than 0, which marks an empty one."""
    buckets[slot // WAYS]["worth"][slot % WAYS] = worth
