"""Engine files. They are compiled code, so only those that this user built here are loaded.

A stamp beside each says what it was built from. Whoever wrote a bundle can write a stamp too, so
building an engine also leaves a receipt for its stamp in the user's cache, outside any bundle.
"""

from __future__ import annotations

import hashlib
import json
import os
import stat
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from nids_plugin.errors import NidsError
from nids_plugin.files import OWNER_ONLY, replacing
from nids_plugin.model.engines.guard import TOLERANCE


class Plan(NamedTuple):
    data: bytes  # a serialised engine
    precision: str


def save(path: Path, plan: Plan, graph: bytes, library: str) -> None:
    """Write an engine that was just built, its stamp and its receipt."""
    stamp = _stamp(plan, graph, library)
    path.parent.mkdir(parents=True, exist_ok=True)
    for file, data in ((path, plan.data), (_stamp_path(path), stamp)):
        with replacing(file, durable=False) as out:
            out.write(data)
    with suppress(OSError, NidsError):  # without a receipt it is built again, no more
        receipt = _receipt_path(stamp)
        receipt.parent.mkdir(parents=True, exist_ok=True)
        with replacing(receipt, OWNER_ONLY, durable=False) as out:
            out.write(stamp)


def load(path: Path, graph: bytes, library: str) -> Plan | None:
    """The engine at `path`, if it is whole and was built here, by this library from this graph."""
    precision = recorded_precision(path, graph)
    if precision is None or not path.is_file():
        return None
    try:
        plan = Plan(path.read_bytes(), precision)
        receipt = _receipt_path(_stamp(plan, graph, library)).lstat()
    except OSError:
        return None
    # In a cache that others can write to, their receipts count for nothing.
    return plan if stat.S_ISREG(receipt.st_mode) and receipt.st_uid == os.geteuid() else None


def recorded_precision(path: Path, graph: bytes) -> str | None:
    """The precision in the stamp of an engine of this graph, whoever built it."""
    if not _stamp_path(path).is_file():
        return None
    with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
        stamp = json.loads(_stamp_path(path).read_bytes())
        if stamp["graph"] == _checksum(graph) and stamp["precision"] in TOLERANCE:
            return stamp["precision"]
    return None


def cache_path(graph: bytes, library: str, gpu: str, precision: str) -> Path:
    """Where an engine that was built at start-up is kept. A bundle's folder may be read-only."""
    key = _checksum(graph + f"{library} {gpu} {precision}".encode())[:32]
    return _cache() / f"{key}.engine"


def _cache() -> Path:
    # Never a relative path, which could lead into a bundle.
    for root in (os.environ.get("XDG_CACHE_HOME", ""), os.path.expanduser("~/.cache")):
        if os.path.isabs(root):
            return Path(root, "nids")
    return Path("/var/cache/nids")


def _stamp(plan: Plan, graph: bytes, library: str) -> bytes:
    stamp = {
        "version": 1,
        "library": library,
        "precision": plan.precision,
        "graph": _checksum(graph),
        "engine": _checksum(plan.data),
    }
    return (json.dumps(stamp, indent=1) + "\n").encode()


def _stamp_path(path: Path) -> Path:
    return Path(f"{path}.json")


def _receipt_path(stamp: bytes) -> Path:
    return _cache() / "built" / _checksum(stamp)


def _checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
