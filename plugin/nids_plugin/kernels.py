"""How the per-flow loops are compiled."""

from __future__ import annotations

import contextlib
import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba import njit
from numba.core.caching import FunctionCache

Number = Any  # in a kernel, where Numba and not Python decides the type


# The packages from which a kernel can take a constant or a function, beside the top-level modules.
_CORE = ("families", "readers", "features", "model", "detector")


@functools.cache
def _core_digest() -> str:
    """Changes with any source file that a kernel can depend on."""
    package = Path(__file__).parent
    sources = list(package.glob("*.py"))
    for name in _CORE:
        sources += (package / name).rglob("*.py")
    digest = hashlib.sha256()
    for source in sorted(sources):
        digest.update(source.read_bytes())
    return digest.hexdigest()


class _CoreCache(FunctionCache):
    """Numba renews a cached kernel only when the kernel's own file changes.

    But it has compiled in constants and inlined functions from other files, so this cache goes
    stale when any of those changes too.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = (self._cache_file._source_stamp, _core_digest())


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compile without the GIL, and keep the result on disk if this user can write anywhere."""

    def compiled(function: Callable[..., Any]) -> Any:
        dispatcher = njit(nogil=True, **options)(function)
        # A service account without a home has no place for it, and compiles at every start.
        with contextlib.suppress(RuntimeError):
            dispatcher._cache = _CoreCache(function)
        return dispatcher

    return compiled


# For a function that only kernels call. It needs no way in from Python, which halves its compiling.
inner = kernel(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)
