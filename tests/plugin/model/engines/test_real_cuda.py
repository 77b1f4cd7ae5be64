"""The runner on a real GPU, with a TEST DOUBLE of TensorRT: ONNX Runtime does the arithmetic.

Streams, pinned buffers, device memory and copies are CUDA's own. All skip without a GPU.
"""

import gc
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from nids_plugin.errors import NidsError
from nids_plugin.model.engines import tensor_rt
from nids_plugin.model.engines.builder import MAX_BATCH
from nids_plugin.model.engines.choice import open_engine
from nids_plugin.model.engines.gpu import find_gpu
from nids_plugin.model.engines.library import Library
from tests.plugin.model.engines import double
from tests.plugin.model.engines.test_real_libraries import needs_gpu
from tests.plugin.model.engines.test_with_double import inputs

pytestmark = needs_gpu
SCRATCH = 1 << 28  # bytes: filling them keeps a stream busy, as an engine would


@pytest.fixture
def gpu():
    return find_gpu()


@pytest.fixture
def trt(gpu, monkeypatch):
    from cuda.bindings.runtime import cudaMemcpyKind

    fake, scratch = double.TensorRtDouble(), {}

    def execute(context, stream):
        """Takes its inputs from the device, and leaves its output there only after it returns."""
        given = {name: np.empty(shape, np.float32) for name, shape in context.shapes.items()}
        for name, rows in given.items():
            gpu.copy(rows.ctypes.data, context.addresses[name], rows.nbytes, stream, upload=False)
        gpu.call("cudaStreamSynchronize", stream)
        result = fake.fault(context.engine.session.run(None, given)[0])
        if stream not in scratch:
            scratch[stream] = gpu.call("cudaMalloc", SCRATCH)
        for _ in range(20):
            gpu.call("cudaMemsetAsync", scratch[stream] + SCRATCH // 2, 0, SCRATCH // 2, stream)
        gpu.copy(scratch[stream], result.ctypes.data, result.nbytes, stream, upload=True)
        output = context.addresses[context.engine.output.name]
        on_device = cudaMemcpyKind.cudaMemcpyDeviceToDevice
        gpu.call("cudaMemcpyAsync", output, scratch[stream], result.nbytes, on_device, stream)
        return True

    monkeypatch.setattr(double.ContextDouble, "execute_async_v3", execute)
    monkeypatch.setattr(double.EngineDouble, "largest", MAX_BATCH)
    monkeypatch.setattr(tensor_rt, "find_library", lambda has_gpu: Library(fake))
    monkeypatch.setattr(tensor_rt, "build_plan", lambda library, graph, *_, **__: graph)
    yield fake
    for address in scratch.values():
        gpu.release("cudaFree", address)


def test_answers_come_back_through_device_memory(trt, gpu, bundle):
    engine, reference = open_engine(bundle, "tensorrt"), open_engine(bundle, "onnx")
    assert gpu.name.isprintable() and engine.name.endswith(f"on {gpu.name} (FP32)")
    for stage in bundle.graphs:
        for rows in (1, 33, MAX_BATCH + 5):
            given = inputs(bundle, stage, rows)
            got, expected = (getattr(e, stage)(**given) for e in (engine, reference))
            np.testing.assert_allclose(got, expected, atol=1e-5)


def test_threads_share_the_stream_and_keep_their_results(trt, bundle):
    engine = open_engine(bundle, "tensorrt")
    windows = np.split(inputs(bundle, "stage2", 64)["window"], 16)
    with ThreadPoolExecutor(4) as pool:
        got = np.concatenate(list(pool.map(engine.stage2, windows)))
    expected = open_engine(bundle, "onnx").stage2(np.concatenate(windows))
    np.testing.assert_allclose(got, expected, atol=1e-5)


def test_buffers_are_pinned_and_are_freed(trt, gpu, bundle):
    engine = open_engine(bundle, "tensorrt")
    host, device = engine.graphs["stage2"]._output
    addresses = host.ctypes.data, device

    def kinds():
        return [gpu.call("cudaPointerGetAttributes", at).type.name for at in addresses]

    assert kinds() == ["cudaMemoryTypeHost", "cudaMemoryTypeDevice"]
    del engine, host
    gc.collect()
    assert kinds() == ["cudaMemoryTypeUnregistered"] * 2


def test_a_wrong_engine_gives_way_to_the_cpu(trt, bundle):
    trt.fault = lambda output: output + np.float32(0.01)
    assert "on the CPU (its FP32 engine differs" in open_engine(bundle).name


def test_an_error_code_is_named(gpu):
    with pytest.raises(NidsError, match="cudaMalloc failed with cudaErrorMemoryAllocation"):
        gpu.call("cudaMalloc", 1 << 50)


def test_a_hidden_gpu_is_no_gpu():
    code = "from nids_plugin.model.engines.gpu import find_gpu; find_gpu()"
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run([sys.executable, "-c", code], env=hidden, capture_output=True, text=True)
    assert "no NVIDIA GPU was found" in done.stderr
