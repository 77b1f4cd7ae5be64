"""One sensor's detector state and its place in the log, saved together or not at all."""

from __future__ import annotations

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from nids_plugin.detector import Detector
from nids_plugin.errors import NidsError
from nids_plugin.files import OWNER_ONLY, replacing
from nids_plugin.notices import Notice, notice_fields, notice_from

VERSION = 1
_HEAD = "checkpoint.json"


def save(path: Path, detector: Detector, place: str, unconfirmed: list[Notice]) -> None:
    """Replace the checkpoint at `path`. If that fails, the old one stands."""
    notices = [notice_fields(notice) for notice in unconfirmed]
    head = json.dumps({"version": VERSION, "place": place, "unconfirmed": notices})
    arrays = {**detector.snapshot(), _HEAD: np.frombuffer(head.encode(), np.uint8)}
    size = sum(array.nbytes for array in arrays.values())
    if shutil.disk_usage(path.parent).free < size:  # trying would take the sensor's last room too
        raise NidsError(f"cannot write {path}: the disk has less than {size / 1e6:.0f} MB free")
    # As np.savez would, but without its copies: they would be the process's peak of memory.
    with replacing(path, OWNER_ONLY) as out, zipfile.ZipFile(out, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as member:
                npy.write_array_header_1_0(member, npy.header_data_from_array_1_0(array))
                member.write(array.reshape(-1).view(np.uint8).data)


def restore(path: Path, detector: Detector) -> tuple[str, list[Notice]]:
    """Fill the detector, an array at a time, and return the place and the unconfirmed notices."""
    try:
        with open(path, "rb") as file, np.load(file, allow_pickle=False) as arrays:
            head = json.loads(arrays[_HEAD].tobytes())
            if head["version"] != VERSION:
                raise ValueError("a later release wrote it")
            detector.restore(arrays)
        return head["place"], [notice_from(fields) for fields in head["unconfirmed"]]
    except (ValueError, LookupError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise NidsError(f"{path} cannot be read: {error}") from error
