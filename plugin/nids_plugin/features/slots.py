"""Hash tables of a fixed size, so that no traffic can make the detector's state grow."""

from __future__ import annotations

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from nids_plugin.kernels import Number, kernel

WAYS = 4
ABSENT = -1
# When a bucket is full, the key of the lowest worth makes room.
BUCKET = np.dtype([("key", "u8", WAYS), ("worth", "f8", WAYS)])
# In keys. A record is fetched later than its bucket, because the bucket says where it is.
_BUCKET_AHEAD, _RECORD_AHEAD = 16, 8


def new_buckets(slots: int) -> np.ndarray:
    """An empty index over `slots` records, a power of two."""
    return np.zeros(slots // WAYS, BUCKET)


@kernel()
def mix(a: Number, b: Number) -> Number:
    """One well-spread key from two, never 0."""
    x = np.uint64(a) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(29))) + np.uint64(b)
    x = (x ^ (x >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    x = (x ^ (x >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return (x ^ (x >> np.uint64(32))) | np.uint64(1 << 63)


@kernel(inline="always")
def _place(buckets: np.ndarray, key: int) -> tuple[Number, Number]:
    """The bucket and the way where a key is, or would go."""
    at = np.int64(key & np.uint64(len(buckets) - 1))
    bucket = buckets[at]
    found, weakest, least = -1, 0, np.inf
    for way in range(WAYS):  # no early exit: a mispredicted branch costs more than the rest
        found = way if bucket["key"][way] == key else found
        weakest = way if bucket["worth"][way] < least else weakest
        least = min(least, bucket["worth"][way])
    return at, found if found >= 0 else weakest


@kernel(inline="always")
def claim(buckets: np.ndarray, key: int) -> tuple[Number, bool]:
    """The slot of a key, and whether it is new there: then its record is another key's."""
    at, way = _place(buckets, key)
    new = buckets[at]["key"][way] != key
    buckets[at]["key"][way] = key
    return at * WAYS + way, new


@kernel(inline="always")
def find(buckets: np.ndarray, key: int) -> Number:
    """The slot of a key, or ABSENT."""
    at, way = _place(buckets, key)
    return at * WAYS + way if buckets[at]["key"][way] == key else ABSENT


def _typed_prefetch(_context: Any, _address: Any) -> Any:
    def build(_context: Any, builder: Any, _signature: Any, args: Any) -> None:
        pointer, word = cgutils.voidptr_t, cgutils.int32_t
        kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        fetch = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        builder.call(fetch, [builder.inttoptr(args[0], pointer), word(1), word(3), word(1)])

    return types.void(types.intp), build


_prefetch: Any = intrinsic(_typed_prefetch)


@kernel(inline="always")
def look_ahead(buckets: np.ndarray, records: np.ndarray, keys: np.ndarray, i: int) -> None:
    """Start fetching what later keys will need. Waiting for memory takes ten times the work."""
    if i + _BUCKET_AHEAD < len(keys):
        at = np.int64(keys[i + _BUCKET_AHEAD] & np.uint64(len(buckets) - 1))
        _prefetch(np.int64(buckets.ctypes.data) + at * buckets.itemsize)
        _prefetch(np.int64(buckets.ctypes.data) + (at + 1) * buckets.itemsize - 1)
        at, way = _place(buckets, keys[i + _RECORD_AHEAD])
        record = np.int64(records.ctypes.data) + (at * WAYS + way) * records.itemsize
        for offset in (0, records.itemsize // 2, records.itemsize - 1):
            _prefetch(record + offset)


@kernel(inline="always")
def set_worth(buckets: np.ndarray, slot: int, worth: float) -> None:
    """Say how much a slot is worth keeping: more than 0, which marks an empty one."""
    buckets[slot // WAYS]["worth"][slot % WAYS] = worth
