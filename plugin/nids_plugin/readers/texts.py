"""Makes the text of a log, which an attacker may have written, fit to keep."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from nids_plugin import arrays
from nids_plugin.kernels import kernel

_BACKSLASH, _STAND_IN, _SPACE, _DELETE = ord("\\"), ord("?"), ord(" "), 0x7F
_TOP_BITS, _CONTINUATION = 0xC0, 0x80  # of a byte that is not the first of its character


def tidy(array: pa.Array, limit: int, leading: int = 1) -> pa.Array:
    """At most `limit` bytes of each string, with ? for each ASCII control character.

    Zeek's tables double every backslash and its JSON does not, so a run of them is cut to one,
    or at the start to `leading`.
    """
    offsets, text = arrays.text_buffers(array)
    new_offsets = np.zeros(len(offsets), np.int32)
    new_text = np.empty(np.minimum(np.diff(offsets), limit).sum(), np.uint8)
    _tidy(offsets, text, limit, leading, new_offsets, new_text)
    buffers = [None, pa.py_buffer(new_offsets), pa.py_buffer(new_text)]
    return pa.Array.from_buffers(pa.string(), len(array), buffers)


@kernel()
def _tidy(
    offsets: np.ndarray,
    text: np.ndarray,
    limit: int,
    leading: int,
    new_offsets: np.ndarray,
    new_text: np.ndarray,
) -> None:
    written = 0
    for row in range(len(offsets) - 1):
        at, end, start = offsets[row], offsets[row + 1], written
        while at < end and written - start < limit:
            char = text[at]
            if char != _BACKSLASH or written - start < leading or text[at - 1] != _BACKSLASH:
                new_text[written] = _STAND_IN if char < _SPACE or char == _DELETE else char
                written += 1
            at += 1
        while at < end and written > start and text[at] & _TOP_BITS == _CONTINUATION:
            at, written = at - 1, written - 1  # the limit fell inside a character
        new_offsets[row + 1] = written
