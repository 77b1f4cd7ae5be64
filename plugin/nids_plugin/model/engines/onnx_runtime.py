"""Both stages on the CPU, and the reference that a TensorRT engine has to match."""

from __future__ import annotations

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime

from nids_plugin.errors import NidsError
from nids_plugin.model.engines.base import Engine

_SHARED_FROM = 32  # rows: a smaller batch is not worth a second core
_second_core = ThreadPoolExecutor(1)


class OnnxGraph:
    """One graph in ONNX Runtime."""

    # ONNX Runtime keeps the memory of its largest batch, and larger batches are no faster.
    max_batch = 256

    def __init__(self, graph: bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.inter_op_num_threads = 1
        # By default idle threads spin, and take a core from the sensor.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.enable_mem_pattern = False  # it would keep a plan for every batch size
        options.log_severity_level = 4  # failures are raised; do not print them as well
        try:
            self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        except Exception as error:  # its errors share no narrower base
            raise NidsError(f"ONNX Runtime cannot load the model's graph: {error}") from error

    def __call__(self, inputs: Mapping[str, np.ndarray]) -> np.ndarray:
        # The layers are too small for ONNX Runtime's own threads to help; half a batch each does.
        rows = len(inputs["window"])
        if rows < _SHARED_FROM:
            return self._run(inputs, slice(None))
        later = _second_core.submit(self._run, inputs, slice(rows // 2, None))
        return np.concatenate([self._run(inputs, slice(rows // 2)), later.result()])

    def _run(self, inputs: Mapping[str, np.ndarray], part: slice) -> np.ndarray:
        return self._session.run(None, {name: rows[part] for name, rows in inputs.items()})[0]


def open_onnx(graphs: Mapping[str, bytes], why: str = "") -> Engine:
    """The CPU engine. `why` tells people why it is not TensorRT."""
    name = f"ONNX Runtime {onnxruntime.__version__} on the CPU" + (f" ({why})" if why else "")
    return Engine(name, {stage: OnnxGraph(graph) for stage, graph in graphs.items()})
