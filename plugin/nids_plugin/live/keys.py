"""CURVE keys: one folder for the detector, and one for each sensor that it lets in."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

import zmq
from zmq.auth import load_certificate

from nids_plugin.errors import NidsError
from nids_plugin.files import OWNER_ONLY, replacing

DETECTOR = "detector"


def checked_name(sensor: str) -> str:
    """A sensor's name is also a file's name and a metric's label."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}", sensor):
        raise NidsError(f"a sensor's name is 1 to 64 letters, digits and .-_, not {sensor[:80]!r}")
    return sensor


def make_keys(folder: Path, sensors: Iterable[str]) -> list[Path]:
    """Make the keys that are not there yet, and return the new folders."""
    names = [checked_name(sensor) for sensor in sensors]
    if DETECTOR in names:
        raise NidsError(f"a sensor cannot be called {DETECTOR}")
    listed = folder / DETECTOR / "sensors"
    made = []
    for name in (DETECTOR, *names):
        # A sensor's folder may have been moved to its machine: being listed is what counts.
        if not (
            folder / DETECTOR / "secret.key" if name == DETECTOR else listed / f"{name}.key"
        ).exists():
            public, secret = zmq.curve_keypair()
            (folder / name).mkdir(0o700, parents=True, exist_ok=True)
            _write(folder / name / "secret.key", public, secret)
            if name != DETECTOR:
                _write(folder / name / "detector.key", own_keys(folder / DETECTOR)[0])
                listed.mkdir(exist_ok=True)
                _write(listed / f"{name}.key", public)
            made.append(folder / name)
    return made


def own_keys(folder: Path) -> tuple[bytes, bytes]:
    """This half's public and secret key."""
    path = folder / "secret.key"
    public, secret = _read(path)
    if secret is None:
        raise NidsError(f"{path} holds no secret key")
    if path.stat().st_mode & 0o007:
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


def _write(path: Path, public: bytes, secret: bytes = b"") -> None:
    with replacing(path, OWNER_ONLY) as out:  # ZeroMQ's certificate format
        out.write(b'curve\n    public-key = "%s"\n' % public)
        out.write(b'    secret-key = "%s"\n' % secret if secret else b"")


def _read(path: Path) -> tuple[bytes, bytes | None]:
    try:
        public, secret = load_certificate(path)
    except (OSError, ValueError) as error:
        raise NidsError(f"cannot read a key ({error}); `nids-plugin keys` makes them") from error
    if len(public) != 40 or len(secret or public) != 40:
        raise NidsError(f"{path} is not a CURVE key")
    return public, secret
