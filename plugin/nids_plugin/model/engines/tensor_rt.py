"""A bundle on TensorRT: which engine file to use, when to build one, and the check of each."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from nids_plugin.errors import NidsError
from nids_plugin.model.engines import guard, store
from nids_plugin.model.engines.base import Engine, Graph
from nids_plugin.model.engines.builder import build_plan
from nids_plugin.model.engines.gpu import Gpu, NoGpuError, find_gpu
from nids_plugin.model.engines.library import Library, find_library
from nids_plugin.model.engines.onnx_runtime import OnnxGraph
from nids_plugin.model.engines.runner import TensorRtGraph

if TYPE_CHECKING:
    from nids_plugin.model.bundle import Bundle


def open_tensorrt(bundle: Bundle) -> Engine:
    """Both stages on the GPU, checked."""
    gpu = find_gpu()
    library = find_library(has_gpu=True)
    opened = {stage: _open_stage(bundle, stage, library, gpu) for stage in bundle.graphs}
    how = " and ".join(sorted({how for _, how in opened.values()}))
    graphs = {stage: graph for stage, (graph, _) in opened.items()}
    return Engine(f"{library.name} on {gpu.name} ({how})", graphs)


def export(bundle: Bundle, precision: str) -> list[Path]:
    """Build the bundle's engines, check them if there is a GPU, and only then write them."""
    gpu, library = _find_builder()
    plans = {}
    for stage, graph in bundle.graphs.items():
        plans[stage] = store.Plan(build_plan(library, graph, precision, bool(gpu)), precision)
        if gpu:
            _checked(bundle, stage, library, gpu, plans[stage])
    for stage, plan in plans.items():
        store.save(_exported(bundle, stage), plan, bundle.graphs[stage], library.name)
    return [_exported(bundle, stage) for stage in plans]


def _find_builder() -> tuple[Gpu | None, Library]:
    """TensorRT-RTX builds without a GPU, and so also with one that cannot be used."""
    try:
        gpu = find_gpu()
    except NoGpuError:
        return None, find_library(has_gpu=False)
    except NidsError:
        with suppress(NidsError):
            return None, find_library(has_gpu=False)
        raise
    return gpu, find_library(has_gpu=True)


def _exported(bundle: Bundle, stage: str) -> Path:
    return bundle.path / f"{stage}.engine"


def _checked(bundle: Bundle, stage: str, library: Library, gpu: Gpu, plan: store.Plan) -> Graph:
    graph = TensorRtGraph(library, gpu, plan.data)
    guard.check(graph, OnnxGraph(bundle.graphs[stage]), bundle.probe_inputs(stage), plan.precision)
    return graph


def _open_stage(bundle: Bundle, stage: str, library: Library, gpu: Gpu) -> tuple[Graph, str]:
    """The stage on the GPU, and for people, its precision and where it came from."""
    source, exported = bundle.graphs[stage], _exported(bundle, stage)
    if plan := store.load(exported, source, library.name):
        with suppress(NidsError):  # built for another GPU, or wrong on this one
            return _checked(bundle, stage, library, gpu, plan), plan.precision
    why = ", in place of a foreign, stale or wrong engine" if exported.exists() else ""
    recorded = store.recorded_precision(exported, source) or "FP32"
    if recorded != "FP32":
        try:
            return _cached_or_built(bundle, stage, library, gpu, recorded), recorded + why
        except NidsError as error:
            why = f", as {recorded} failed: {error}"
    return _cached_or_built(bundle, stage, library, gpu, "FP32"), "FP32" + why


def _cached_or_built(
    bundle: Bundle, stage: str, library: Library, gpu: Gpu, precision: str
) -> Graph:
    source = bundle.graphs[stage]
    cached = store.cache_path(source, library.name, gpu.name, precision)
    if plan := store.load(cached, source, library.name):
        with suppress(NidsError):
            return _checked(bundle, stage, library, gpu, plan)
    plan = store.Plan(build_plan(library, source, precision, has_gpu=True), precision)
    graph = _checked(bundle, stage, library, gpu, plan)
    with suppress(OSError, NidsError):  # without a cache the next start builds again, no more
        store.save(cached, plan, source, library.name)
    return graph
