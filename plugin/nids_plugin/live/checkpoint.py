"""One sensor's detector state and its place in the log, saved together or not at all."""

from __future__ import annotations

import json
import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nids_plugin.errors import NidsError
from nids_plugin.live.messages import notice_fields, notice_from
from nids_plugin.live.state import replacing
from nids_plugin.notices import Notice

VERSION = 1
_HEAD = "checkpoint.json"


class Checkpoint(NamedTuple):
    place: str
    unconfirmed: list[Notice]
    snapshot: dict[str, np.ndarray]


def save(path: Path, checkpoint: Checkpoint) -> None:
    """Replace the checkpoint at `path`. If that fails, the old one stands."""
    notices = [notice_fields(notice) for notice in checkpoint.unconfirmed]
    head = json.dumps({"version": VERSION, "place": checkpoint.place, "unconfirmed": notices})
    arrays = {**checkpoint.snapshot, _HEAD: np.frombuffer(head.encode(), np.uint8)}
    with replacing(path) as out:
        np.savez(out, **arrays)  # type: ignore[arg-type]


def load(path: Path) -> Checkpoint:
    """The checkpoint at `path`; a NidsError if it is damaged."""
    try:
        with open(path, "rb") as file, np.load(file, allow_pickle=False) as stored:
            arrays = dict(stored)
        head = json.loads(arrays.pop(_HEAD).tobytes())
        if head["version"] != VERSION:
            raise ValueError("a later release wrote it")
        return Checkpoint(head["place"], [notice_from(n) for n in head["unconfirmed"]], arrays)
    except (ValueError, LookupError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise NidsError(f"{path} cannot be read: {error}") from error
