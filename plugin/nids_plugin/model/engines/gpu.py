"""The few CUDA calls that the runner needs, with error codes turned into exceptions."""

from __future__ import annotations

import ctypes
import importlib
import sys
from typing import Any

import numpy as np

from nids_plugin.errors import NidsError

_DRIVER = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
_OLDEST_CUDA = 12  # that an extra is made for


class NoGpuError(NidsError):
    """There is no GPU, as against one that cannot be used."""

    def __init__(self, cause: str = "no NVIDIA GPU was found") -> None:
        super().__init__(cause)


class Gpu:
    """The first visible GPU. `runtime` is cuda.bindings.runtime."""

    def __init__(self, runtime: Any) -> None:
        self._runtime = runtime
        status = runtime.cudaGetDeviceCount()[0]
        if status == runtime.cudaError_t.cudaErrorNoDevice:
            raise NoGpuError
        if status == runtime.cudaError_t.cudaErrorInsufficientDriver:
            raise _driver_fault(self.call("cudaDriverGetVersion"))
        self.name = self.call("cudaGetDeviceProperties", 0).name.decode().rstrip("\0")

    def call(self, function: str, *args: Any) -> Any:
        """A CUDA function's result, if it has one."""
        status, *results = getattr(self._runtime, function)(*args)
        if status != self._runtime.cudaError_t.cudaSuccess:
            raise NidsError(f"{function} failed with {status.name}")
        return results[0] if results else None

    def release(self, function: str, handle: Any) -> None:
        """Give something back. After a fault this fails too, and nothing can be done about it."""
        getattr(self._runtime, function)(handle)

    def copy(self, to: int, source: int, size: int, stream: Any, *, upload: bool) -> None:
        """Queue a copy to or from the device."""
        kinds = self._runtime.cudaMemcpyKind
        kind = kinds.cudaMemcpyHostToDevice if upload else kinds.cudaMemcpyDeviceToHost
        self.call("cudaMemcpyAsync", to, source, size, kind, stream)


def _driver_fault(version: int) -> NidsError:
    """`version` is the newest CUDA that the driver runs, as 12040 for 12.4, or 0 for no driver."""
    if not version:
        return NoGpuError()
    major, minor = version // 1000, version % 1000 // 10
    remedy = "update the driver (CUDA 13 needs r580 or later)"
    if major == _OLDEST_CUDA:
        remedy += ", or install the `gpu-cu12` or `rtx-cu12` extra in a new environment"
    return NidsError(
        f"the NVIDIA driver is too old for the installed CUDA packages, as it runs only up to "
        f"CUDA {major}.{minor}: {remedy}"
    )


def floats_at(address: int, shape: tuple[int, ...]) -> np.ndarray:
    """An array over memory that CUDA allocated on the host."""
    return np.ctypeslib.as_array(ctypes.cast(address, ctypes.POINTER(ctypes.c_float)), shape)


def find_gpu() -> Gpu:
    """The GPU, or a NidsError that says why there is none to use."""
    try:
        ctypes.CDLL(_DRIVER)  # much quicker than importing the bindings
    except OSError:
        raise NoGpuError from None
    try:
        return Gpu(importlib.import_module("cuda.bindings.runtime"))
    except (ImportError, RuntimeError) as error:
        raise NidsError(f"CUDA cannot be loaded, so install the `gpu` extra: {error}") from error
