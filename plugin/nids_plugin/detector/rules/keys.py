"""Whole columns of addresses and texts as keys for the rules' tables."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from nids_plugin import arrays
from nids_plugin.features.domains import text_key
from nids_plugin.features.slots import mix
from nids_plugin.kernels import kernel


def key_of(first: np.ndarray, *others: np.ndarray) -> np.ndarray:
    """One key for each row, from two or more columns of whole numbers."""
    keys = first.astype(np.uint64)
    for column in others:
        _mix_in(keys, column.astype(np.uint64))
    return keys


def text_keys(texts: pa.Array) -> np.ndarray:
    keys = np.empty(len(texts), np.uint64)
    _fill_text_keys(*arrays.text_buffers(texts), keys)
    return keys


@kernel()
def _mix_in(keys: np.ndarray, column: np.ndarray) -> None:
    for i in range(len(keys)):
        keys[i] = mix(keys[i], column[i])


@kernel()
def _fill_text_keys(offsets: np.ndarray, data: np.ndarray, keys: np.ndarray) -> None:
    for i in range(len(keys)):
        keys[i] = text_key(data, np.int64(offsets[i]), np.int64(offsets[i + 1]))
