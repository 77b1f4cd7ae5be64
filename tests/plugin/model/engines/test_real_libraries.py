"""Real TensorRT. RTX builds anywhere; running an engine needs a GPU, and skips without one."""

import json

import numpy as np
import pytest

from nids_plugin.errors import NidsError
from nids_plugin.model.engines import gpu, guard
from nids_plugin.model.engines.builder import MAX_BATCH, build_plan, to_half
from nids_plugin.model.engines.choice import build_engines, open_engine
from nids_plugin.model.engines.gpu import find_gpu
from nids_plugin.model.engines.library import find_library
from nids_plugin.model.engines.onnx_runtime import OnnxGraph


def found(find, *args):
    try:
        return find(*args)
    except NidsError:
        return None


HAS_GPU = found(find_gpu) is not None
needs_gpu = pytest.mark.skipif(not HAS_GPU, reason="needs an NVIDIA GPU")
needs_no_gpu = pytest.mark.skipif(HAS_GPU, reason="is about machines without a GPU")


@pytest.fixture
def library():
    return found(find_library, HAS_GPU) or pytest.skip("needs the `rtx` or `gpu` extra")


@pytest.mark.parametrize("precision", ["FP32", "FP16"])
def test_both_stages_build(library, bundle, precision):
    paths = build_engines(bundle.path, fp16=precision == "FP16")
    assert [path.name for path in paths] == ["stage1.engine", "stage2.engine"]
    for path in paths:
        stamp = json.loads(path.with_suffix(".engine.json").read_text())
        assert (stamp["library"], stamp["precision"]) == (library.name, precision)
        assert stamp["graph"] == bundle.manifest.checksums[f"{path.stem}.onnx"]
        assert path.stat().st_size > 10_000


def test_a_graph_that_does_not_parse_is_one_line(library):
    with pytest.raises(NidsError, match=r"cannot read the model's graph: [^\n]+$"):
        build_plan(library, b"not a graph", "FP32", HAS_GPU)


def test_the_half_precision_graphs_pass_the_guard(bundle):
    pytest.importorskip("onnx")
    for stage, graph in bundle.graphs.items():
        half = to_half(graph)
        assert len(half) < len(graph)
        probes = bundle.probe_inputs(stage)
        probes["window"][0, :, 0] = 1e7  # beyond FP16
        guard.check(OnnxGraph(half), OnnxGraph(graph), probes, "FP16")


@needs_no_gpu
def test_without_a_gpu_auto_says_why_and_tensorrt_is_an_error(bundle):
    assert "on the CPU (no NVIDIA GPU" in open_engine(bundle).name
    with pytest.raises(NidsError, match="TensorRT cannot run here"):
        open_engine(bundle, "tensorrt")


@needs_no_gpu
def test_the_real_bindings_without_a_driver_give_a_clear_error(monkeypatch):
    pytest.importorskip("cuda.bindings.runtime")
    monkeypatch.setattr(gpu, "_DRIVER", None)  # loads the program itself, so the first look passes
    # Bindings before 12.9 raise, and later ones return an error code.
    with pytest.raises(NidsError, match=r"no NVIDIA GPU|CUDA cannot be loaded"):
        find_gpu()


@needs_gpu
@pytest.mark.parametrize("precision", ["FP32", "FP16"])
def test_on_a_gpu_engines_match_onnx_runtime(library, bundle, precision):
    build_engines(bundle.path, fp16=precision == "FP16")
    engine, reference = open_engine(bundle, "tensorrt"), open_engine(bundle, "onnx")
    assert engine.name.endswith(f"({precision})")
    for stage in bundle.graphs:
        for rows in (1, 33, MAX_BATCH + 5):
            probes = bundle.probe_inputs(stage).items()
            given = {name: np.resize(v, (rows, *v.shape[1:])) for name, v in probes}
            got, expected = (getattr(e, stage)(**given) for e in (engine, reference))
            np.testing.assert_allclose(got, expected, atol=guard.TOLERANCE[precision])


@needs_gpu
def test_on_a_gpu_missing_engines_are_built_and_cached(library, bundle, tmp_path):
    assert open_engine(bundle).name.startswith(library.name)
    assert len(list((tmp_path / "cache").rglob("*.engine"))) == 2
