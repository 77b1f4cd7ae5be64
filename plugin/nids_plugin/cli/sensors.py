"""What `scan` and `hunt` share: which logs are one sensor's, and scanning each sensor."""

from __future__ import annotations

import functools
import os
import re
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from nids_plugin.errors import NidsError

if TYPE_CHECKING:
    from nids_plugin.api import ScanResult
    from nids_plugin.readers import Problems
    from nids_plugin.settings import Settings

# zeekctl's 2026-03-01, and its link to the logs that are being written.
_DAY_FOLDER = re.compile(r"\d{4}-\d\d-\d\d|(19|20)\d\d[01]\d[0-3]\d|current")


def sensors_of(logs: Sequence[str]) -> dict[str | None, list[str]]:
    """Folders by name, or by path where two have one name; loose files under None.

    The folders of single days belong to the sensor whose folder holds them.
    """
    homes: dict[str, list[str]] = {}
    for folder in dict.fromkeys(os.path.abspath(log) for log in logs if os.path.isdir(log)):
        home = folder
        while _DAY_FOLDER.fullmatch(os.path.basename(home)):
            home = os.path.dirname(home)
        homes.setdefault(home, []).append(folder)
    names = [os.path.basename(home) for home in homes]
    sensors: dict[str | None, list[str]] = {
        name if names.count(name) == 1 else home: folders
        for name, (home, folders) in zip(names, homes.items(), strict=True)
    }
    if files := [log for log in logs if not os.path.isdir(log)]:
        sensors[None] = files
    return sensors


def scanner(settings: Settings, model_flag: str | None, leads: bool = False) -> Callable[..., Any]:
    """`scan_sensor` with these settings. Unless a model is named, the kind of log picks it."""
    return functools.partial(
        scan_sensor,
        model=None if settings.model == "conn" and not model_flag else settings.model,
        engine=settings.engine,
        local_nets=settings.local_nets,
        allow=settings.allow,
        leads=leads,
    )


def scan_sensor(
    sensor: str | None, paths: Sequence[str], **settings: Any
) -> tuple[ScanResult | None, Problems]:
    """One sensor's bad files do not cost the others their notices."""
    from nids_plugin.api import scan_logs
    from nids_plugin.readers import Problems

    problems = Problems()
    try:
        return scan_logs(paths, sensor=sensor, problems=problems, **settings), problems
    except NidsError as error:
        problems.refused = [str(error)]
        return None, problems


def scan_here(sensors: dict[str | None, list[str]], scan: Callable[..., Any]) -> list[Any]:
    if not sys.stderr.isatty():
        return [scan(name, paths) for name, paths in sensors.items()]
    from tqdm import tqdm

    with tqdm(desc="Reading", unit="B", unit_scale=True, leave=False, delay=1) as bar:
        return [scan(name, paths, progress=bar.update) for name, paths in sensors.items()]


def results_of(scanned: Sequence[tuple[ScanResult | None, Problems]]) -> list[ScanResult]:
    """Those of the sensors that could be read. It is an error if none could."""
    results = [result for result, _ in scanned if result]
    if not results:
        raise NidsError("; ".join(str(e) for _, problems in scanned for e in problems.refused))
    return results
