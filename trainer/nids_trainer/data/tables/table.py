"""Labelled rows of features, and the account of what cleaning did to them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np

from nids_plugin.errors import printable
from nids_plugin.phrases import count
from nids_trainer.data.labels import LabelCounts


@dataclass
class Cleaning:
    """Counts rows by what was done to them and why, and keeps the place of the first."""

    dropped: Counter[str] = field(default_factory=Counter)
    changed: Counter[str] = field(default_factory=Counter)
    first: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    labels: LabelCounts = field(default_factory=Counter)

    def drop(self, cause: str, file: str, lines: Collection[int]) -> None:
        if len(lines):
            self.dropped[cause] += len(lines)
            self.first.setdefault(cause, f"{file}:{min(lines)}")

    def summary(self) -> list[str]:
        """Lines for a terminal."""
        lines = [
            f"Dropped {count(rows, 'row')}: {cause} (first at {self.first[cause]})"
            for cause, rows in self.dropped.items()
        ]
        lines += [f"Changed {count(n, 'row')}: {cause}" for cause, n in self.changed.items() if n]
        return [printable(line) for line in lines + self.notes]


@dataclass(frozen=True)
class Table:
    """Rows in the order of their files."""

    features: np.ndarray  # f32 [rows, columns], finite
    columns: tuple[str, ...]
    labels: np.ndarray  # int [rows] into classes
    classes: tuple[str, ...]  # lower case; benign first, then in alphabetical order
    files: np.ndarray  # int [rows] into sources
    originators: np.ndarray | None  # u64 [rows], equal for equal source addresses
    source_kind: str  # cic-corrected, cic-original or nsl-kdd
    sources: tuple[str, ...]
    cleaning: Cleaning

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def profile(self) -> str:
        return "nsl-kdd" if self.source_kind == "nsl-kdd" else "flow"

    def select(self, columns: Collection[str]) -> Table:
        """The same rows with only these columns, in this order."""
        if tuple(columns) == self.columns:
            return self
        places = [self.columns.index(name) for name in columns]
        return replace(self, features=self.features.take(places, axis=1), columns=tuple(columns))
