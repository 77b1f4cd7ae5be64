"""An engine is trusted only after it has matched ONNX Runtime on the bundle's probe rows."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from nids_plugin.errors import NidsError
from nids_plugin.model.engines.base import Graph, run_in_batches

# The outputs are probabilities, so the differences are absolute.
TOLERANCE = {"FP32": 1e-3, "FP16": 2e-2}


def check(graph: Graph, reference: Graph, probes: Mapping[str, np.ndarray], precision: str) -> None:
    """Raise unless `graph` gives the reference's answers at small, odd and full batch sizes."""
    expected = run_in_batches(reference, probes)
    # Large before small and other rows each time, so that output left in a buffer cannot pass.
    sizes = (graph.max_batch, 1, 257, 2, 64, 7)
    for turn, size in enumerate(min(size, graph.max_batch) for size in sizes):
        rows = np.random.default_rng(turn).permutation(max(size, len(expected)))[:size]
        rows %= len(expected)
        got = graph({name: values[rows] for name, values in probes.items()})
        same_shape = got.shape == expected[rows].shape
        worst = np.abs(got - expected[rows]).max() if same_shape else np.inf
        if not worst <= TOLERANCE[precision]:  # written so that NaN fails
            raise NidsError(
                f"its {precision} engine differs from ONNX Runtime by {worst:.2g} "
                f"in a batch of {size}"
            )
