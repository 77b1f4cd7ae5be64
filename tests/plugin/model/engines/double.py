"""A TEST DOUBLE of TensorRT and CUDA. No GPU is involved: ONNX Runtime does the arithmetic.

It is as strict as the real pair where a runner could go wrong: device memory is apart from the
host's, nothing happens before the stream is synchronised, and failures are return values.
"""

import ctypes
import enum
import itertools
from types import SimpleNamespace

import numpy as np
import onnxruntime


class Status(enum.Enum):
    cudaSuccess = 0
    cudaErrorMemoryAllocation = 2
    cudaErrorInsufficientDriver = 35
    cudaErrorNoDevice = 100


OK = Status.cudaSuccess


class CudaDouble:
    cudaError_t = Status
    cudaMemcpyKind = SimpleNamespace(cudaMemcpyHostToDevice="up", cudaMemcpyDeviceToHost="down")

    def __init__(self):
        self.host, self.device, self.streams = {}, {}, {}
        self.handles = itertools.count(1)
        self.full = False
        self.driver = 13000

    def cudaGetDeviceCount(self):
        return (OK, 1) if self.driver >= 13000 else (Status.cudaErrorInsufficientDriver, None)

    def cudaDriverGetVersion(self):
        return OK, self.driver

    def cudaGetDeviceProperties(self, device):
        return OK, SimpleNamespace(name=b"a test double")

    def cudaMallocHost(self, size):
        memory = np.full(size // 4, np.nan, np.float32)
        self.host[memory.ctypes.data] = memory
        return OK, memory.ctypes.data

    def cudaMalloc(self, size):
        if self.full:
            return Status.cudaErrorMemoryAllocation, None
        handle = next(self.handles)
        self.device[handle] = np.full(size // 4, np.nan, np.float32)
        return OK, handle

    def cudaStreamCreate(self):
        handle = next(self.handles)
        self.streams[handle] = []
        return OK, handle

    def cudaFreeHost(self, address):
        del self.host[address]
        return (OK,)

    def cudaFree(self, handle):
        del self.device[handle]
        return (OK,)

    def cudaStreamDestroy(self, stream):
        del self.streams[stream]
        return (OK,)

    def cudaMemcpyAsync(self, to, source, size, kind, stream):
        if kind == "up":
            to, source = self.device[to], self.host[source]
        else:
            to, source = self.host[to], self.device[source]
        assert size <= min(to.nbytes, source.nbytes)
        self.streams[stream].append(lambda: ctypes.memmove(to.ctypes, source.ctypes, size))
        return (OK,)

    def cudaStreamSynchronize(self, stream):
        while self.streams[stream]:
            self.streams[stream].pop(0)()
        return (OK,)


class EngineDouble:
    """Stands for ICudaEngine. Its plan is the ONNX graph itself."""

    largest = 300

    def __init__(self, trt, plan):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.trt, self.session = trt, onnxruntime.InferenceSession(plan, options)
        self.inputs = {t.name: tuple(t.shape[1:]) for t in self.session.get_inputs()}
        self.output = self.session.get_outputs()[0]
        self.num_io_tensors = len(self.inputs) + 1

    def get_tensor_name(self, index):
        return [self.output.name, *self.inputs][index]

    def get_tensor_mode(self, name):
        return "input" if name in self.inputs else "output"

    def get_tensor_dtype(self, name):
        return "float32"

    def get_tensor_profile_shape(self, name, profile):
        return [(rows, *self.inputs[name]) for rows in (1, 8, self.largest)]

    def create_execution_context(self):
        return ContextDouble(self)


class ContextDouble:
    """Stands for IExecutionContext."""

    def __init__(self, engine):
        self.engine, self.shapes, self.addresses = engine, {}, {}

    def set_input_shape(self, name, shape):
        self.shapes[name] = shape
        return 1 <= shape[0] <= self.engine.largest and shape[1:] == self.engine.inputs[name]

    def get_tensor_shape(self, name):
        rows = self.shapes["window"][0] if len(self.shapes) == len(self.engine.inputs) else -1
        return (rows, *self.engine.output.shape[1:])

    def set_tensor_address(self, name, address):
        self.addresses[name] = address
        return True

    def execute_async_v3(self, stream):
        trt, shapes = self.engine.trt, dict(self.shapes)
        memory = {name: trt.cuda.device[at] for name, at in self.addresses.items()}

        def run():
            inputs = {n: memory[n][: np.prod(s)].reshape(s) for n, s in shapes.items()}
            result = trt.fault(self.engine.session.run(None, inputs)[0]).ravel()
            memory[self.engine.output.name][: len(result)] = result

        trt.cuda.streams[stream].append(run)
        return trt.runs


class TensorRtDouble:
    """Stands for the `tensorrt` module, as far as running an engine goes."""

    __name__ = "tensorrt"
    __version__ = "11.0.0"
    float32 = "float32"
    TensorIOMode = SimpleNamespace(INPUT="input")

    class ILogger:
        Severity = SimpleNamespace(ERROR=1)

    def __init__(self):
        self.cuda = CudaDouble()
        self.fault = lambda output: output
        self.runs = True
        self.loaded = []

    def Runtime(self, logger):
        def deserialize(plan):
            self.loaded.append(plan)
            if plan == b"for another GPU":
                logger.log(1, "the engine plan file is generated on an incompatible device")
                return None
            return EngineDouble(self, plan)

        return SimpleNamespace(deserialize_cuda_engine=deserialize)
