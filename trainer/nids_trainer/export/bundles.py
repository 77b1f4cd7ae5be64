"""Writes a run as a bundle, once its graphs are shown to match it."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from nids_plugin.errors import NidsError
from nids_plugin.model.bundle import Bundle, bundle_path, load_bundle, probe_inputs, write_bundle
from nids_plugin.model.engines.choice import build_engines
from nids_plugin.model.engines.onnx_runtime import open_onnx
from nids_trainer.stack.run import RUN, Run
from nids_trainer.store import load_arrays

_TOLERANCE = 2e-3  # on a probability


def export_bundle(
    model: str | Path,
    out: str | Path,
    engine: str = "onnx",
    fp16: bool = False,
    say: Callable[[str], None] = lambda line: None,
) -> Bundle:
    """Write a run or a bundle to `out`; then build engines, unless `engine` is onnx."""
    if is_run(model):
        bundle = _write_run(Run.load(model), out)
        say("The ONNX graphs match the trained models.")
    else:
        old = load_bundle(model)
        bundle = write_bundle(out, old.manifest, old.graphs, old.forest, old.boost, old.probes)
    say(f"Wrote the bundle {bundle.path}")
    if engine != "onnx":
        try:
            for file in build_engines(bundle.path, fp16=fp16):
                say(f"Built {file}")
        except NidsError as error:
            if engine == "tensorrt" or fp16:
                raise
            say(f"Built no TensorRT engines, so ONNX Runtime will run it: {error}")
    return bundle


@contextmanager
def as_bundle(model: str | Path) -> Iterator[Bundle]:
    """A bundle as it is, or a run as it would be exported."""
    if not is_run(model):
        yield load_bundle(model)
        return
    with tempfile.TemporaryDirectory() as folder:
        yield export_bundle(model, folder)


def is_run(model: str | Path) -> bool:
    """Whether this names a run, finished or not, rather than a bundle."""
    folder = bundle_path(model)
    return (folder / RUN).exists() or any(folder.glob("*-????????????.npz"))


def _write_run(run: Run, out: str | Path) -> Bundle:
    from nids_trainer.export.graphs import stage1_graph, stage2_graph

    graphs = {"stage1": stage1_graph(run), "stage2": stage2_graph(run)}
    probes = load_arrays(run.file("probes"))
    exported = open_onnx(graphs)
    for stage in graphs:
        for rows in (1, len(probes["window"])):
            inputs = {name: x[:rows] for name, x in probe_inputs(probes, stage).items()}
            gap = np.abs(getattr(exported, stage)(**inputs) - getattr(run, stage)(**inputs)).max()
            if not gap <= _TOLERANCE:
                raise NidsError(
                    f"the ONNX graph of {stage} is {gap:.2g} away from the trained model, "
                    "so nothing was exported"
                )
    return write_bundle(out, run.manifest, graphs, run.forest, run.boost, probes)
