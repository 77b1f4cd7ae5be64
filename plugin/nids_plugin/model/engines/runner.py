"""One stage on the GPU: a stream of its own, and pinned buffers that are allocated once."""

from __future__ import annotations

import math
import threading
import weakref
from collections.abc import Mapping
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from nids_plugin.errors import NidsError
from nids_plugin.model.engines.gpu import Gpu, floats_at
from nids_plugin.model.engines.library import Library


class _Buffer(NamedTuple):
    host: np.ndarray  # pinned, with room for the largest batch
    device: int


class TensorRtGraph:
    """A loaded engine. Its GPU memory is freed when it is dropped."""

    def __init__(self, library: Library, gpu: Gpu, plan: bytes) -> None:
        self._library, self._gpu, trt = library, gpu, library.trt
        self._lock = threading.Lock()  # a context runs one batch at a time
        self._held = ExitStack()
        weakref.finalize(self, self._held.close).atexit = False

        # The runtime has to outlive the engine, and the engine its context.
        self._runtime = trt.Runtime(library.logger)
        self._engine = engine = self._runtime.deserialize_cuda_engine(plan)
        if engine is None:
            raise library.failure("load the engine")
        self._context = engine.create_execution_context()
        if self._context is None:
            raise library.failure("prepare the engine")

        names = [engine.get_tensor_name(i) for i in range(engine.num_io_tensors)]
        inputs = [n for n in names if engine.get_tensor_mode(n) == trt.TensorIOMode.INPUT]
        outputs = [n for n in names if n not in inputs]
        if len(outputs) != 1 or any(engine.get_tensor_dtype(n) != trt.float32 for n in names):
            raise NidsError("the engine does not have float32 inputs and one float32 output")
        largest = {n: tuple(engine.get_tensor_profile_shape(n, 0)[2]) for n in inputs}
        self.max_batch: int = min(shape[0] for shape in largest.values())

        self._stream = gpu.call("cudaStreamCreate")
        self._held.callback(gpu.release, "cudaStreamDestroy", self._stream)
        self._inputs = {n: self._bind(n, (self.max_batch, *largest[n][1:])) for n in inputs}
        self._set_batch(self.max_batch)
        self._output = self._bind(outputs[0], tuple(self._context.get_tensor_shape(outputs[0])))

    def _bind(self, name: str, shape: tuple[int, ...]) -> _Buffer:
        if min(shape, default=0) < 1 or shape[0] != self.max_batch:
            raise NidsError(f"the engine's tensor {name} has the shape {shape}")
        size = 4 * math.prod(shape)
        host = self._gpu.call("cudaMallocHost", size)
        self._held.callback(self._gpu.release, "cudaFreeHost", host)
        device = self._gpu.call("cudaMalloc", size)
        self._held.callback(self._gpu.release, "cudaFree", device)
        if not self._context.set_tensor_address(name, int(device)):
            raise self._library.failure(f"bind {name}")
        return _Buffer(floats_at(int(host), shape), int(device))

    def _set_batch(self, rows: int) -> None:
        for name, buffer in self._inputs.items():
            if not self._context.set_input_shape(name, (rows, *buffer.host.shape[1:])):
                raise self._library.failure(f"take a batch of {rows}")

    def __call__(self, inputs: Mapping[str, np.ndarray]) -> np.ndarray:
        rows, gpu, stream = len(inputs["window"]), self._gpu, self._stream
        shapes = {name: buffer.host[:rows].shape for name, buffer in self._inputs.items()}
        if shapes != {name: values.shape for name, values in inputs.items()}:
            raise NidsError(f"the engine was built for other inputs: {shapes}")
        with self._lock:
            self._set_batch(rows)
            for name, (host, device) in self._inputs.items():
                host[:rows] = inputs[name]
                gpu.copy(device, host.ctypes.data, host[:rows].nbytes, stream, upload=True)
            if not self._context.execute_async_v3(int(stream)):
                raise self._library.failure("run the engine")
            result = self._output.host[:rows]
            gpu.copy(result.ctypes.data, self._output.device, result.nbytes, stream, upload=False)
            gpu.call("cudaStreamSynchronize", stream)
            return result.copy()
