"""The runner, the guard and the choice of engine file, against the test double."""

import gc
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from nids_plugin.errors import NidsError
from nids_plugin.model.bundle import load_bundle
from nids_plugin.model.engines import library, store, tensor_rt
from nids_plugin.model.engines.choice import build_engines, open_engine
from nids_plugin.model.engines.gpu import Gpu
from nids_plugin.model.engines.library import Library, find_library
from tests.plugin.model.engines import double

LIBRARY = "TensorRT 11.0.0"


@pytest.fixture
def trt(monkeypatch):
    fake = double.TensorRtDouble()
    fake.builds = []

    def build(library, graph, precision, has_gpu):
        fake.builds.append(precision)
        return graph

    monkeypatch.setattr(tensor_rt, "find_gpu", lambda: Gpu(fake.cuda))
    monkeypatch.setattr(tensor_rt, "find_library", lambda has_gpu: Library(fake))
    monkeypatch.setattr(tensor_rt, "build_plan", build)
    return fake


def inputs(bundle, stage, rows):
    return {k: np.resize(v, (rows, *v.shape[1:])) for k, v in bundle.probe_inputs(stage).items()}


@pytest.mark.parametrize("rows", [1, 301])
def test_the_runner_gives_onnx_runtimes_answers(trt, bundle, rows):
    engine, reference = open_engine(bundle), open_engine(bundle, "onnx")
    assert engine.name == f"{LIBRARY} on a test double (FP32)"
    for stage in bundle.graphs:
        given = inputs(bundle, stage, rows)
        got, expected = (getattr(e, stage)(**given) for e in (engine, reference))
        np.testing.assert_allclose(got, expected, atol=1e-5)


def test_threads_share_an_engine_and_keep_their_results(trt, bundle):
    engine = open_engine(bundle)
    windows = np.split(inputs(bundle, "stage2", 64)["window"], 16)
    with ThreadPoolExecutor(4) as pool:
        got = np.concatenate(list(pool.map(engine.stage2, windows)))
    expected = open_engine(bundle, "onnx").stage2(np.concatenate(windows))
    np.testing.assert_allclose(got, expected, atol=1e-5)


def test_buffers_are_allocated_once_and_freed(trt, bundle):
    engine = open_engine(bundle)
    held = set(trt.cuda.device)
    engine.stage2(**inputs(bundle, "stage2", 5))
    assert set(trt.cuda.device) == held and len(held) == 5
    del engine
    gc.collect()
    assert not (trt.cuda.device or trt.cuda.host or trt.cuda.streams)


FAULTS = {
    "right only in a batch of one": lambda out: np.repeat(out[:1], len(out), axis=0),
    "wrong only in a full batch": lambda out: out + 0.01 * (len(out) == 300),
    "writes nothing for small batches": lambda out: out if len(out) > 100 else out[:0],
    "not a number": lambda out: out * np.nan,
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_wrong_engine_is_never_used_or_kept(trt, bundle, tmp_path, fault):
    trt.fault = FAULTS[fault]
    assert open_engine(bundle).name.startswith("ONNX Runtime")
    with pytest.raises(NidsError, match="differs from ONNX Runtime"):
        open_engine(bundle, "tensorrt")
    with pytest.raises(NidsError, match="differs from ONNX Runtime"):
        build_engines(bundle.path)
    assert not list(tmp_path.rglob("*.engine"))


def test_exported_engines_are_used_without_a_build(trt, bundle):
    build_engines(bundle.path, fp16=True)
    trt.builds.clear()
    assert open_engine(bundle).name.endswith("(FP16)")
    assert trt.builds == []


def test_an_engine_built_at_start_is_cached(trt, bundle):
    open_engine(bundle)
    open_engine(bundle)
    assert trt.builds == ["FP32", "FP32"]  # one for each stage


def test_a_cache_that_cannot_be_written_is_no_obstacle(trt, bundle, tmp_path):
    (tmp_path / "cache").write_text("a file, where a folder should be")
    assert open_engine(bundle, "tensorrt").name.startswith(LIBRARY)


@pytest.mark.parametrize("change", ["graph", "library", "engine", "stamp"])
def test_a_stale_engine_is_not_even_loaded(trt, bundle, change):
    path = bundle.path / "stage2.engine"
    graph = b"an older graph" if change == "graph" else bundle.graphs["stage2"]
    built_by = "TensorRT 10.3.0" if change == "library" else LIBRARY
    store.save(path, store.Plan(b"stale", "FP32"), graph, built_by)
    if change == "engine":
        path.write_bytes(b"stal")
    if change == "stamp":
        (bundle.path / "stage2.engine.json").write_text("[]")
    assert "in place of a foreign, stale or wrong engine" in open_engine(bundle, "tensorrt").name
    assert set(trt.loaded) == set(bundle.graphs.values())


@pytest.mark.parametrize("plan", ["for another GPU", "stage1"])
def test_a_stamped_engine_that_does_not_work_is_replaced(trt, bundle, plan):
    wrong = store.Plan(bundle.graphs.get(plan, plan.encode()), "FP32")
    store.save(bundle.path / "stage2.engine", wrong, bundle.graphs["stage2"], LIBRARY)
    assert "in place of" in open_engine(bundle, "tensorrt").name
    assert trt.loaded[-2:] == [wrong.data, bundle.graphs["stage2"]]


def as_from_another_machine(bundle, monkeypatch, cache):
    """Well-stamped FP16 engines, and the cache of the machine that made them."""
    with monkeypatch.context() as there:
        there.setenv("XDG_CACHE_HOME", str(cache))
        for stage, graph in bundle.graphs.items():
            plan = store.Plan(b"someone's code", "FP16")
            store.save(bundle.path / f"{stage}.engine", plan, graph, LIBRARY)


def test_a_foreign_engine_is_rebuilt_once_at_its_precision(trt, bundle, tmp_path, monkeypatch):
    as_from_another_machine(bundle, monkeypatch, tmp_path / "elsewhere")
    for _ in range(2):
        assert "(FP16, in place of a foreign" in open_engine(bundle).name
    assert set(trt.loaded) == set(bundle.graphs.values())
    assert trt.builds == ["FP16", "FP16"]


def test_receipts_inside_a_bundle_count_for_nothing(trt, bundle, tmp_path, monkeypatch):
    as_from_another_machine(bundle, monkeypatch, bundle.path / "cache")
    monkeypatch.chdir(bundle.path)
    monkeypatch.setenv("XDG_CACHE_HOME", "cache")
    monkeypatch.setenv("HOME", str(tmp_path))
    open_engine(bundle, "tensorrt")
    assert set(trt.loaded) == set(bundle.graphs.values())


def test_another_users_receipts_count_for_nothing(trt, bundle, tmp_path, monkeypatch):
    as_from_another_machine(bundle, monkeypatch, tmp_path / "cache")
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    open_engine(bundle, "tensorrt")
    assert set(trt.loaded) == set(bundle.graphs.values())


def test_a_bundle_that_is_moved_keeps_its_engines(trt, bundle, tmp_path):
    build_engines(bundle.path)
    trt.builds.clear()
    assert open_engine(load_bundle(shutil.move(bundle.path, tmp_path / "moved")), "tensorrt")
    assert trt.builds == []


def test_fp32_steps_in_where_fp16_is_not_right(trt, bundle, tmp_path, monkeypatch):
    as_from_another_machine(bundle, monkeypatch, tmp_path / "elsewhere")
    trt.fault = lambda output: output + (trt.builds[-1] == "FP16")
    assert "(FP32, as FP16 failed: its FP16 engine differs" in open_engine(bundle).name


def test_an_old_driver_is_named_with_the_cuda_12_install(trt, bundle, monkeypatch):
    trt.cuda.driver = 12040
    monkeypatch.setattr(tensor_rt, "find_library", find_library)
    monkeypatch.setattr(library, "_load", lambda module: __import__("no_such_library"))
    cause = r"driver is too old.*CUDA 12\.4.*r580.*gpu-cu12"
    with pytest.raises(NidsError, match=cause):
        build_engines(bundle.path)
    with pytest.raises(NidsError, match=cause):
        open_engine(bundle, "tensorrt")


def test_failures_that_come_back_as_values_are_errors(trt, bundle):
    engine = open_engine(bundle)
    trt.runs = False
    with pytest.raises(NidsError, match="cannot run the engine"):
        engine.stage2(**inputs(bundle, "stage2", 3))
    trt.cuda.full = True
    assert "cudaErrorMemoryAllocation" in open_engine(bundle).name


def test_an_old_tensorrt_is_refused():
    old = double.TensorRtDouble()
    old.__version__ = "8.6.1"
    with pytest.raises(NidsError, match=r"older than 10\.3"):
        Library(old)


def test_the_double_has_no_call_that_the_real_libraries_lack():
    real = pytest.importorskip("tensorrt_rtx")
    cuda = pytest.importorskip("cuda.bindings.runtime")
    pairs = {
        double.CudaDouble: cuda,
        double.TensorRtDouble: real,
        double.EngineDouble: real.ICudaEngine,
        double.ContextDouble: real.IExecutionContext,
    }
    for fake, original in pairs.items():
        names = {name for name in vars(fake) if not name.startswith("_")} - {"largest"}
        assert names <= set(dir(original))
