"""One sensor's detector state and its place in the log, saved together or not at all.

A checkpoint is an .npz file: the detector's snapshot, any arrays `beside` it, and a head of JSON.
"""

from __future__ import annotations

import shutil
import zipfile
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from nids_plugin.detector import Detector
from nids_plugin.detector.snapshot import fill_by_name, packed, unpacked
from nids_plugin.errors import NidsError
from nids_plugin.files import OWNER_ONLY, replacing
from nids_plugin.notices import Notice, notice_fields, notice_from
from nids_plugin.state.migrations import (
    CHECKPOINT_HEAD,
    CHECKPOINT_VERSION,
    Arrays,
    current_checkpoint,
)


def save(
    path: Path,
    detector: Detector,
    place: str,
    unconfirmed: list[Notice],
    beside: Arrays | None = None,
) -> None:
    """Replace the checkpoint at `path`. If that fails, the old one stands."""
    notices = [notice_fields(notice) for notice in unconfirmed]
    head = {"version": CHECKPOINT_VERSION, "place": place, "unconfirmed": notices}
    arrays = {**detector.snapshot(), **(beside or {}), CHECKPOINT_HEAD: packed(head)}
    size = sum(array.nbytes for array in arrays.values())
    if shutil.disk_usage(path.parent).free < size:  # trying would take the sensor's last room too
        raise NidsError(f"cannot write {path}: the disk has less than {size / 1e6:.0f} MB free")
    # As np.savez would, but without its copies: they would be the process's peak of memory.
    with replacing(path, OWNER_ONLY) as out, zipfile.ZipFile(out, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as member:
                npy.write_array_header_1_0(member, npy.header_data_from_array_1_0(array))
                member.write(array.reshape(-1).view(np.uint8).data)


def restore(
    path: Path, detector: Detector, beside: Arrays | None = None
) -> tuple[str, list[Notice]]:
    """Fill the detector, an array at a time, and return the place and the unconfirmed notices."""
    try:
        with open(path, "rb") as file, np.load(file, allow_pickle=False) as stored:
            _check_names(stored.zip)
            arrays = current_checkpoint(stored)
            head = unpacked(arrays[CHECKPOINT_HEAD])
            detector.restore(arrays)
            fill_by_name(beside or {}, arrays)
        return head["place"], [notice_from(fields) for fields in head["unconfirmed"]]
    except Exception as error:  # zipfile and NumPy meet damage with errors of a dozen kinds
        raise NidsError(f"{path} cannot be read: {error}") from error


def _check_names(archive: zipfile.ZipFile) -> None:
    """A damaged name would pass for an array that an earlier release did not have."""
    for member in archive.infolist():
        archive.open(member).close()  # this compares the two copies of the name
