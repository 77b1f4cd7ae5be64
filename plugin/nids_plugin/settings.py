"""Settings: a flag beats a NIDS_* variable, which beats the TOML file."""

from __future__ import annotations

import difflib
import ipaddress
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nids_plugin.detector.allowlist import AllowList
from nids_plugin.errors import NidsError
from nids_plugin.model.engines.choice import CHOICES

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

VERSION = 1


@dataclass(frozen=True)
class Settings:
    """Everything that can be set. docs/deployment.md explains each."""

    model: str = "conn"
    engine: str = "auto"
    local_nets: tuple[str, ...] = ()
    allow: AllowList = field(default_factory=AllowList)
    # The rest is for the live commands.
    follow: tuple[Path, ...] = ()
    archive: tuple[Path, ...] = ()
    state_dir: Path = Path("/var/lib/nids")
    sensor: str | None = None
    eve: Path | None = None
    endpoint: str | None = None
    keys: Path | None = None
    metrics: str | None = None
    checkpoint_seconds: float = 3600.0


def load_settings(path: str | Path | None = None, **flags: Any) -> Settings:
    """Read the file (by default $NIDS_CONFIG), then the environment, then the flags given."""
    path = path or os.environ.get("NIDS_CONFIG")
    values = _from_file(Path(path)) if path else {}
    for name in _PARSERS:
        variable = f"NIDS_{name.upper()}"
        if os.environ.get(variable):
            values[name] = _parse(name, os.environ[variable], Path(), variable)
    for name, value in flags.items():
        if value not in (None, (), []):
            values[name] = _parse(name, value, Path(), "--" + name.replace("_", "-"))
    return Settings(**values)


def _from_file(path: Path) -> dict[str, Any]:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise NidsError(f"cannot read the settings in {path}: {error}") from error
    if table.pop("version", VERSION) != VERSION:
        raise NidsError(f"{path}: this release reads settings of version {VERSION}")
    entries = table.pop("allow", [])
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise NidsError(f"{path}: start each allow-list entry with [[allow]]")
    values = {"allow": AllowList.from_settings(entries)}
    for key, value in table.items():
        name = key.lower().replace("-", "_")
        if name not in _PARSERS:
            close = difflib.get_close_matches(name, [*_PARSERS, "allow"], n=1)
            hint = f"; did you mean {close[0]}?" if close else ""
            raise NidsError(f"{path}: there is no setting called {key}{hint}")
        values[name] = _parse(name, value, path.parent, f"{path}: {key}")
    return values


def _parse(name: str, value: Any, folder: Path, origin: str) -> Any:
    try:
        return _PARSERS[name](value, folder)
    except (TypeError, ValueError) as error:
        raise NidsError(f"{origin}: {error}") from error


def _text(value: Any, _folder: Path | None = None) -> str:
    if not isinstance(value, (str, Path)):
        raise ValueError(f"expected text, not {value!r}")
    return str(value).strip()


def _path(value: Any, folder: Path) -> Path:
    # Never resolved: zeekctl points logs/current somewhere new when it restarts.
    return Path(os.path.abspath(folder / os.path.expanduser(_text(value))))


def _items(value: Any) -> list[str]:
    """A list, or text with commas."""
    given = value if isinstance(value, (list, tuple)) else [value]
    return [part.strip() for item in given for part in _text(item).split(",") if part.strip()]


def _paths(value: Any, folder: Path) -> tuple[Path, ...]:
    return tuple(dict.fromkeys(_path(item, folder) for item in _items(value)))


def _networks(value: Any, _folder: Path) -> tuple[str, ...]:
    return tuple(str(ipaddress.ip_network(item, strict=False)) for item in _items(value))


def _model(value: Any, folder: Path) -> str:
    return _text(value) if _text(value) in ("conn", "flow") else str(_path(value, folder))


def _engine(value: Any, _folder: Path) -> str:
    if _text(value).lower() not in CHOICES:
        raise ValueError(f"{value!r} is not one of {', '.join(CHOICES)}")
    return _text(value).lower()


def _listen_address(value: Any, _folder: Path) -> str:
    """PORT or HOST:PORT. A bare port listens on loopback."""
    host, _, port = str(value).rpartition(":")
    if not port.isdecimal() or not 0 < int(port) < 65536:
        raise ValueError(f"expected PORT or HOST:PORT, not {value!r}")
    return f"{host or '127.0.0.1'}:{port}"


def _seconds(value: Any, _folder: Path) -> float:
    if not float(value) > 0:
        raise ValueError(f"expected a positive number of seconds, not {value!r}")
    return float(value)


_PARSERS: dict[str, Callable[[Any, Path], Any]] = {
    "model": _model,
    "engine": _engine,
    "local_nets": _networks,
    "follow": _paths,
    "archive": _paths,
    "state_dir": _path,
    "sensor": _text,
    "eve": _path,
    "endpoint": _text,
    "keys": _path,
    "metrics": _listen_address,
    "checkpoint_seconds": _seconds,
}
