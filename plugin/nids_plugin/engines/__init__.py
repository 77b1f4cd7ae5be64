"""Runs a bundle's two graphs: with TensorRT on a GPU, with ONNX Runtime without one.

`library` finds TensorRT and `gpu` the device. `builder` makes an engine, `store` keeps it,
`runner` runs it, and `guard` lets none be used that differs from ONNX Runtime.
"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from nids_plugin.engines.base import Engine
from nids_plugin.errors import NidsError

if TYPE_CHECKING:
    from nids_plugin.bundle import Bundle

__all__ = ["CHOICES", "Engine", "build_engines", "open_engine"]

CHOICES = ("auto", "tensorrt", "onnx")


def open_engine(bundle: Bundle, choice: str = "auto") -> Engine:
    """The fastest engine that works here, or the one asked for."""
    from nids_plugin.engines.onnx_runtime import open_onnx
    from nids_plugin.engines.tensor_rt import open_tensorrt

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
    from nids_plugin.bundle import load_bundle
    from nids_plugin.engines.tensor_rt import export

    return export(load_bundle(Path(bundle_dir)), "FP16" if fp16 else "FP32")
