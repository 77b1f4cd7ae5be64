"""Picks the engine that runs a bundle."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from nids_plugin.errors import NidsError
from nids_plugin.model.engines.base import Engine

if TYPE_CHECKING:
    from nids_plugin.model.bundle import Bundle

CHOICES = ("auto", "tensorrt", "onnx")


def open_engine(bundle: Bundle, choice: str = "auto") -> Engine:
    """The fastest engine that works here, or the one asked for."""
    from nids_plugin.model.engines.onnx_runtime import open_onnx
    from nids_plugin.model.engines.tensor_rt import open_tensorrt

    if choice not in CHOICES:
        raise NidsError(f"there is no engine '{choice}': choose from {', '.join(CHOICES)}")
    if choice == "onnx":
        return open_onnx(bundle.graphs)
    try:
        return open_tensorrt(bundle)
    except NidsError as error:
        if choice == "tensorrt":
            raise NidsError(f"TensorRT cannot run here: {error}") from error
        return open_onnx(bundle.graphs, why=str(error))


def build_engines(bundle_dir: str | Path, fp16: bool = False) -> list[Path]:
    """Build both stages' TensorRT engines into a bundle's folder."""
    from nids_plugin.model.bundle import load_bundle
    from nids_plugin.model.engines.tensor_rt import export

    return export(load_bundle(Path(bundle_dir)), "FP16" if fp16 else "FP32")
