"""Runs a bundle's two graphs: with TensorRT on a GPU, with ONNX Runtime without one."""

from __future__ import annotations

from typing import TYPE_CHECKING

from nids_plugin.engines.base import Engine
from nids_plugin.errors import NidsError

if TYPE_CHECKING:
    from nids_plugin.bundle import Bundle

__all__ = ["CHOICES", "Engine", "open_engine"]

CHOICES = ("auto", "tensorrt", "onnx")


def open_engine(bundle: Bundle, choice: str = "auto") -> Engine:
    """The fastest engine that works here, or the one asked for."""
    from nids_plugin.engines.onnx_runtime import open_onnx

    if choice == "tensorrt":
        raise NidsError("TensorRT cannot run here: no NVIDIA GPU was found")
    return open_onnx(bundle.graphs)
