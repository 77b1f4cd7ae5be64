"""Engine files. A stamp beside each says what it was built from, so a stale one is never loaded."""

from __future__ import annotations

import hashlib
import json
import os
from pathlib import Path
from typing import NamedTuple

from nids_plugin.model.engines.guard import TOLERANCE


class Plan(NamedTuple):
    data: bytes  # a serialised engine
    precision: str


def _stamp(plan: Plan, graph: bytes, library: str) -> dict[str, object]:
    return {
        "version": 1,
        "library": library,
        "precision": plan.precision,
        "graph": hashlib.sha256(graph).hexdigest(),
        "engine": hashlib.sha256(plan.data).hexdigest(),
    }


def save(path: Path, plan: Plan, graph: bytes, library: str) -> None:
    """Write an engine and its stamp. Half of the pair is as good as none."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(plan.data)
    Path(f"{path}.json").write_text(json.dumps(_stamp(plan, graph, library), indent=1) + "\n")


def load(path: Path, graph: bytes, library: str) -> Plan | None:
    """The engine at `path`, if it is whole and this library built it from this graph."""
    try:
        stamp = json.loads(Path(f"{path}.json").read_bytes())
        plan = Plan(path.read_bytes(), stamp["precision"])
        fresh = plan.precision in TOLERANCE and stamp == _stamp(plan, graph, library)
    except (OSError, ValueError, LookupError, TypeError):
        return None
    return plan if fresh else None


def cache_path(graph: bytes, library: str, gpu: str) -> Path:
    """Where an engine that was built at start-up is kept. A bundle's folder may be read-only."""
    root = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    key = hashlib.sha256(graph + f"{library} {gpu}".encode()).hexdigest()[:32]
    return Path(root, "nids", f"{key}.engine")
