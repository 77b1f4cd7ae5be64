"""Finds TensorRT or TensorRT-RTX. Their Python interfaces agree in all that we use."""

from __future__ import annotations

import functools
import importlib
from collections import deque
from typing import Any

from nids_plugin.errors import NidsError

OLDEST = (10, 3)


class Library:
    """An imported TensorRT, with the logger that holds the causes of its failures."""

    def __init__(self, trt: Any) -> None:
        self.trt = trt
        self.rtx = trt.__name__ == "tensorrt_rtx"
        self.name = f"{'TensorRT-RTX' if self.rtx else 'TensorRT'} {trt.__version__}"
        if not self.rtx and tuple(map(int, trt.__version__.split(".")[:2])) < OLDEST:
            raise NidsError(f"{self.name} is older than {OLDEST[0]}.{OLDEST[1]}")
        errors: deque[str] = deque(maxlen=3)

        class Logger(trt.ILogger):  # type: ignore[name-defined]
            def log(self, severity: Any, message: str) -> None:
                if int(severity) <= int(trt.ILogger.Severity.ERROR):
                    errors.append(" ".join(message.split()))

        self.errors = errors
        self.logger = Logger()

    def failure(self, what: str) -> NidsError:
        """The error for a call that returned None or False, with what TensorRT logged."""
        causes = "; ".join(self.errors)
        self.errors.clear()
        return NidsError(f"{self.name} cannot {what}" + (f": {causes}" if causes else ""))


@functools.cache  # TensorRT keeps the first logger that it is given
def _load(module: str) -> Library:
    return Library(importlib.import_module(module))


def find_library(has_gpu: bool) -> Library:
    """TensorRT where it can work, or else TensorRT-RTX, which builds without a GPU."""
    faults = []
    for module in ("tensorrt", "tensorrt_rtx") if has_gpu else ("tensorrt_rtx",):
        try:
            return _load(module)
        except (ImportError, OSError, NidsError) as error:
            if not (isinstance(error, ModuleNotFoundError) and error.name == module):
                faults.append(f"{module} cannot be used: {error}")
    if has_gpu:
        advice = "TensorRT is not installed: install the `gpu` or `rtx` extra"
    else:
        advice = "without a GPU only TensorRT-RTX builds engines: install the `rtx` extra"
    raise NidsError("; ".join(faults) or advice)
