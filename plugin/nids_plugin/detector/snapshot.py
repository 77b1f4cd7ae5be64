"""Saved arrays are taken up by name, so that a release may add or drop an array or a field."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

import numpy as np


def packed(values: Any) -> np.ndarray:
    """Plain values as an array of JSON, to be stored beside the other arrays."""
    return np.frombuffer(json.dumps(values).encode(), np.uint8)


def unpacked(array: np.ndarray) -> Any:
    return json.loads(array.tobytes())


def fill_by_name(arrays: Mapping[str, np.ndarray], saved: Mapping[str, np.ndarray]) -> None:
    """Copy in each array and field that was saved. The others keep their starting values."""
    for name, array in arrays.items():
        if name in saved:
            _fill(array, saved[name])


def _fill(array: np.ndarray, saved: np.ndarray) -> None:
    if array.shape != saved.shape:
        raise ValueError(f"a table of {saved.shape} cannot fill one of {array.shape}")
    if array.dtype == saved.dtype or not array.dtype.names:
        array[...] = saved
        return
    for field in array.dtype.names:
        if field in (saved.dtype.names or ()):
            _fill(array[field], saved[field])
