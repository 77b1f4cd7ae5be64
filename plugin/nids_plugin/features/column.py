"""What there is to say about a column, and the units that columns are stored in."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from nids_plugin.kernels import Number, kernel

SPREAD_STEPS = 32  # a spread is stored in 1/32 of a doubling, so that a few percent still show


@kernel(inline="always")
def log2p(x: Number) -> Number:
    """log2(1 + x), straight between powers of two: quick, and the same on every CPU."""
    # A float's exponent and mantissa, read as one integer, are that line.
    bits = np.float32(np.float32(x) + np.float32(1)).view(np.int32)
    return np.float32(bits - (127 << 23)) * np.float32(2.0**-23)


def undo_log2p(y: float) -> float:
    """The x that gave y."""
    return 2 ** (y // 1) * (1 + y % 1) - 1


class Unit(NamedTuple):
    """How an amount is stored."""

    name: str
    amount: Callable[[float], float]  # from the stored value


FLAG = Unit("1 or 0", float)
SHARE = Unit("from 0 to 1", float)
COUNT = Unit("log2(1 + count)", undo_log2p)
BYTES = Unit("log2(1 + bytes)", undo_log2p)
SECONDS = Unit("log2(1 + milliseconds)", lambda value: undo_log2p(value) / 1000)
SPREAD = Unit(
    "log2(1 + 32 times the mean deviation of a logarithm)",
    lambda value: 2 ** (undo_log2p(value) / SPREAD_STEPS) - 1,
)


class Column(NamedTuple):
    """Bundles ask for columns by name, so a column's meaning never changes.

    A new meaning, even a new cap or unit, takes a new name.
    """

    name: str
    unit: Unit
    meaning: str
    # An amount, as a reason in a notice. Nothing, if that amount would tell a reader nothing.
    wording: Callable[[float], str]

    def in_words(self, value: float) -> str:
        return self.wording(self.unit.amount(value))


def record_of(names: Iterable[str], width: int = 0) -> np.dtype:
    """The type through which a kernel writes these columns by name, at the start of a row."""
    names = list(names)
    size = np.dtype(np.float32).itemsize * max(width, len(names))
    return np.dtype({"names": names, "formats": [np.float32] * len(names), "itemsize": size})
