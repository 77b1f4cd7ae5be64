"""CURVE keys: one folder for the detector, and one for each sensor that it lets in."""

from __future__ import annotations

import contextlib
import os
import pwd
import re
import stat
from collections.abc import Iterable
from pathlib import Path

import zmq
from zmq.auth import load_certificate

from nids_plugin.errors import NidsError, printable
from nids_plugin.files import OWNER_ONLY, replacing

DETECTOR = "detector"
SERVICE_USER = "nids"  # as in deploy/nids-plugin.service
LONGEST_NAME = 64
KEY_LENGTH = 40  # 32 bytes in Z85


def checked_name(sensor: str) -> str:
    """A sensor's name is also a file's name and a metric's label."""
    if len(sensor) > LONGEST_NAME or not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]*", sensor):
        raise NidsError(
            f"a sensor's name is 1 to {LONGEST_NAME} letters, digits and .-_,"
            f" not {printable(sensor, LONGEST_NAME)!r}"
        )
    return sensor


def make_keys(folder: Path, sensors: Iterable[str]) -> list[Path]:
    """Make the keys that are not there yet, and return the new folders."""
    names = [checked_name(sensor) for sensor in sensors]
    if DETECTOR in names:
        raise NidsError(f"a sensor cannot be called {DETECTOR}")
    detector, made = folder / DETECTOR, []
    if not (detector / "secret.key").exists():
        _make_pair(detector)
        made.append(detector)
    (detector / "sensors").mkdir(exist_ok=True)
    for name in names:
        # A sensor's folder may have been moved to its machine: being listed is what counts.
        listing = detector / "sensors" / f"{name}.key"
        if not listing.exists():
            public = _make_pair(folder / name)
            _write(folder / name / "detector.key", own_keys(detector)[0])
            _write(listing, public)
            made.append(folder / name)
    if os.geteuid() == 0:
        _hand_over([detector, *made])
    return made


def own_keys(folder: Path) -> tuple[bytes, bytes]:
    """This half's public and secret key."""
    path = folder / "secret.key"
    public, secret = _read(path)
    if secret is None:
        raise NidsError(f"{path} holds no secret key")
    if path.stat().st_mode & stat.S_IRWXO:
        raise NidsError(f"anyone can read {path}: run chmod 600 on it")
    return public, secret


def detector_key(folder: Path) -> bytes:
    """The key by which a sensor knows its detector."""
    return _read(folder / "detector.key")[0]


def allowed_sensors(folder: Path) -> dict[str, str]:
    """Each listed sensor's name, by its public key."""
    if not (folder / "sensors").is_dir():
        raise NidsError(f"{folder} lists no sensors: give the folder called {DETECTOR}")
    paths = sorted(folder.glob("sensors/*.key"))
    return {_read(path)[0].decode(): checked_name(path.stem) for path in paths}


def _make_pair(folder: Path) -> bytes:
    """Put a new secret key into a new folder, and return its public key."""
    public, secret = zmq.curve_keypair()
    folder.mkdir(0o700, parents=True, exist_ok=True)
    _write(folder / "secret.key", public, secret)
    return public


def _hand_over(folders: Iterable[Path]) -> None:
    """Only their owner can read keys, so root's go to the service's user, if there is one."""
    with contextlib.suppress(KeyError):
        user = pwd.getpwnam(SERVICE_USER)
        for folder in folders:
            for path in (folder, *folder.rglob("*")):
                if path.lstat().st_uid == 0:
                    os.lchown(path, user.pw_uid, user.pw_gid)


def _write(path: Path, public: bytes, secret: bytes = b"") -> None:
    with replacing(path, OWNER_ONLY) as out:  # ZeroMQ's certificate format
        out.write(b'curve\n    public-key = "%s"\n' % public)
        if secret:
            out.write(b'    secret-key = "%s"\n' % secret)


def _read(path: Path) -> tuple[bytes, bytes | None]:
    try:
        path.stat()  # load_certificate takes a closed folder for a missing file
        public, secret = load_certificate(path)
    except PermissionError as error:
        raise NidsError(f"cannot read {path}: chown -R its folder to this user") from error
    except (OSError, ValueError) as error:
        raise NidsError(f"cannot read a key ({error}); `nids-plugin keys` makes them") from error
    if len(public) != KEY_LENGTH or len(secret or public) != KEY_LENGTH:
        raise NidsError(f"{path} is not a CURVE key")
    return public, secret
