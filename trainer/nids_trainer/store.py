"""The files of a run, each named for what it depends on."""

from __future__ import annotations

import hashlib
import io
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from nids_plugin.files import replacing


def save(path: Path, data: bytes) -> None:
    """Replace a file in one step."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path, durable=False) as out:
        out.write(data)


def save_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    file = io.BytesIO()
    np.savez(file, **arrays)
    save(path, file.getvalue())


def load_arrays(path: Path) -> dict[str, np.ndarray]:
    with np.load(path) as file:
        return dict(file)


def key_of(*causes: Any) -> str:
    """A short name for a result, made from all that it depends on."""
    return hashlib.sha256(json.dumps(causes, sort_keys=True).encode()).hexdigest()[:12]
