"""Between Arrow and NumPy through their buffers: Arrow's own converters would import pandas."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nids_plugin.kernels import Number, kernel

# Such columns as proto, conn_state and local_orig: so many values at most, of so many bytes.
_FEW, _SHORT = 64, 7
_SLOTS = 251  # a prime, well above _FEW


def strings(values: Sequence[str]) -> pa.Array:
    """An Arrow array of the strings."""
    encoded = [value.encode(errors="backslashreplace") for value in values]
    offsets = np.zeros(len(encoded) + 1, np.int32)
    np.cumsum(np.fromiter(map(len, encoded), np.int32, len(encoded)), out=offsets[1:])
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(encoded), buffers)


def blanks(count: int) -> pa.Array:
    """An Arrow array of empty strings."""
    buffers = [None, pa.py_buffer(np.zeros(count + 1, np.int32)), pa.py_buffer(b"")]
    return pa.Array.from_buffers(pa.string(), count, buffers)


def joined(lists: pa.Array) -> pa.Array:
    """Lists as text with commas, as in Zeek's tables. Null items are left out."""
    lists = lists.cast(pa.list_(pa.string()))
    if lists.values.null_count:
        kept = np.append(0, np.cumsum(truths(lists.values.is_valid())))
        offsets = kept[values(lists.offsets, np.int32, 0)].astype(np.int32)
        buffers = [None, pa.py_buffer(offsets)]
        items = [lists.values.drop_null()]
        lists = pa.Array.from_buffers(lists.type, len(lists), buffers, children=items)
    return pc.binary_join(lists, strings([","])[0])


def truths(array: pa.Array) -> np.ndarray:
    """A boolean array's values. Null is false."""
    return values(array.cast(pa.uint8()), np.uint8, 0).astype(bool)


def choose(where: np.ndarray, these: pa.Array, others: pa.Array) -> pa.Array:
    """The values of `these` where the mask is true, and elsewhere those of `others`."""
    buffers = [None, pa.py_buffer(np.packbits(where, bitorder="little"))]
    return pc.if_else(pa.Array.from_buffers(pa.bool_(), len(where), buffers), these, others)


def lengths(array: pa.Array) -> np.ndarray:
    """The bytes in each string."""
    return np.diff(text_buffers(array)[0])


def rewrite(array: pa.Array, change: Callable[[str], str]) -> pa.Array:
    """Change a column's texts, calling the function once for each different one."""
    texts, index = distinct(array)
    return take(strings([change(text) for text in texts]), index)


def join_records(parts: Sequence[np.ndarray]) -> np.ndarray:
    """A copy of record arrays, end to end. As plain bytes it is several times quicker."""
    dtype = parts[0].dtype
    return np.concatenate([part.view(f"V{dtype.itemsize}") for part in parts]).view(dtype)


def take(array: pa.Array, index: np.ndarray) -> pa.Array:
    """The values at the given places."""
    buffers = [None, pa.py_buffer(np.ascontiguousarray(index, np.int64))]
    return array.take(pa.Array.from_buffers(pa.int64(), len(index), buffers))


def values(array: pa.Array, dtype: type, null: float) -> np.ndarray:
    """A fixed-width array's values, with `null` where there is none."""
    validity, data = array.buffers()
    part = slice(array.offset, array.offset + len(array))
    found: np.ndarray = np.frombuffer(data or b"", dtype, part.stop)[part]
    if not array.null_count:
        return found
    return np.where(
        np.unpackbits(np.frombuffer(validity, np.uint8), bitorder="little")[part], found, null
    )


def text_buffers(array: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """A string array's offsets and bytes, read-only so that one compiled kernel serves all."""
    _, offsets, data = array.buffers()
    parts = (
        np.frombuffer(offsets, np.int32, len(array) + 1, 4 * array.offset),
        np.frombuffer(data or b"", np.uint8),
    )
    for part in parts:
        part.flags.writeable = False
    return parts


def distinct(array: pa.Array) -> tuple[list[str], np.ndarray]:
    """The different values as text, and which one each row has. Null is the empty string."""
    if array.type == pa.string():
        found, index = np.empty(_FEW, np.uint64), np.empty(len(array), np.int32)
        if (count := _distinct_short(*text_buffers(array), found, index)) >= 0:
            if array.null_count:
                index[truths(array.is_null())] = count
            words = (word.to_bytes(8, "big").lstrip(b"\0")[1:] for word in found[:count].tolist())
            return [*(word.decode(errors="replace").strip() for word in words), ""], index
    encoded = array.dictionary_encode()
    texts = [value.strip() for value in encoded.dictionary.cast(pa.string()).to_pylist()]
    return [*texts, ""], values(encoded.indices, np.int32, len(texts))


@kernel()
def _distinct_short(
    offsets: np.ndarray, text: np.ndarray, found: np.ndarray, index: np.ndarray
) -> int:
    """How many different strings there are, or -1 unless they are few and short.

    Each becomes one number, a 1 followed by its bytes, which is twice as quick as Arrow's way.
    """
    places = np.full(_SLOTS, -1, np.int32)
    count = 0
    for row in range(len(index)):
        if offsets[row + 1] - offsets[row] > _SHORT:
            return -1
        word: Number = np.uint64(1)
        for at in range(offsets[row], offsets[row + 1]):
            word = word << np.uint64(8) | np.uint64(text[np.uint32(at)])
        slot = word % np.uint64(_SLOTS)
        while places[slot] >= 0 and found[places[slot]] != word:
            slot = (slot + np.uint64(1)) % np.uint64(_SLOTS)
        if places[slot] < 0:
            if count == _FEW:
                return -1
            places[slot], found[count] = count, word
            count += 1
        index[row] = places[slot]
    return count


def translate(array: pa.Array, meaning: Callable[[str], float]) -> np.ndarray:
    """Apply a function to a column, calling it once for each different value."""
    texts, index = distinct(array)
    return np.array([meaning(text) for text in texts])[index]
