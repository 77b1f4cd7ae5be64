"""What the detector sees of an engine, whichever library runs it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np


class Graph(Protocol):
    """One stage: contiguous float32 inputs of 1 to `max_batch` rows in, its one output back."""

    @property
    def max_batch(self) -> int: ...

    def __call__(self, inputs: Mapping[str, np.ndarray]) -> np.ndarray: ...


def run_in_batches(graph: Graph, inputs: Mapping[str, np.ndarray]) -> np.ndarray:
    """Run any number of rows, of any layout and float type, through a graph."""
    rows, size = len(inputs["window"]), graph.max_batch
    outputs = [
        graph({k: np.ascontiguousarray(v[at : at + size], np.float32) for k, v in inputs.items()})
        for at in range(0, rows, size)
    ]
    return np.concatenate(outputs)


@dataclass(frozen=True)
class Engine:
    """Both stages of one bundle. Threads may share it."""

    name: str  # for people: what runs the model, and where
    graphs: Mapping[str, Graph]

    def stage1(self, window: np.ndarray, screen: np.ndarray) -> np.ndarray:
        """How likely each window's last flow is abnormal: [rows]."""
        return run_in_batches(self.graphs["stage1"], {"window": window, "screen": screen})[:, 0]

    def stage2(self, window: np.ndarray) -> np.ndarray:
        """The probability of each class for each window's middle flow: [rows, classes]."""
        return run_in_batches(self.graphs["stage2"], {"window": window})
