"""What a running half says about itself, in a file that `nids-plugin status` reads."""

from __future__ import annotations

import contextlib
import json
import os
import time
from collections import deque
from pathlib import Path
from typing import Any

from nids_plugin.errors import NidsError, printable
from nids_plugin.files import replacing

# In seconds.
FIRST_PAUSE, LONGEST_PAUSE = 0.25, 10.0  # just after a start, someone is watching
STALE = 60.0
MOST_LAG = 60.0
MOST_UNDELIVERED = 60.0

PAUSE_GROWTH = 0.05  # seconds of pause between reports for each second of running
RATE_REPORTS = 3  # a rate is taken over this many reports


class Reporter:
    """Adds rates to a half's status, and publishes it."""

    def __init__(self, state_dir: Path, half: str) -> None:
        self.latest: dict[str, Any] = {}
        self.fault = ""  # of the half as a whole, beside those of its sensors
        self.due_at = self._started_at = time.monotonic()
        self._path = state_dir / f"status-{half}.json"
        self._counts: deque[tuple[float, dict[str, int]]] = deque(maxlen=RATE_REPORTS)

    def publish(self, status: dict[str, Any], *, running: bool = True) -> None:
        now = time.monotonic()
        sensors = status["sensors"]
        self._counts.append((now, {name: sensor["flows"] for name, sensor in sensors.items()}))
        then, before = self._counts[0]
        for name, sensor in sensors.items():
            added = max(sensor["flows"] - before.get(name, sensor["flows"]), 0)
            sensor["flows_per_second"] = round(added / (now - then or 1), 1)
        times = {"time": time.time(), "started": time.time() - (now - self._started_at)}
        process = {"pid": os.getpid(), "running": running, "fault": self.fault}
        self.latest = {**status, **times, **process}
        pause = FIRST_PAUSE + PAUSE_GROWTH * (now - self._started_at)
        self.due_at = now + min(pause, LONGEST_PAUSE)
        text = json.dumps(self.latest).encode()
        try:
            with replacing(self._path, 0o640, durable=False) as out:
                out.write(text)
        except (NidsError, OSError):  # a full disk still has room in the block that the file holds
            with contextlib.suppress(OSError), open(self._path, "r+b") as out:
                out.truncate(out.write(text))


def read_status(state_dir: Path) -> dict[str, dict[str, Any]]:
    """Each half's last report, with a list of its `troubles`."""
    reports = {}
    for half in ("ship", "serve"):
        with contextlib.suppress(FileNotFoundError, ValueError):
            report = json.loads((state_dir / f"status-{half}.json").read_bytes())
            reports[half] = {**report, "troubles": _troubles(report)}
    if not reports:
        raise NidsError(f"nids-plugin has not run in {state_dir}: is --state-dir right?")
    # A half that ended before the other began is no longer used here, as after `run`, then `ship`.
    began = max(report["started"] for report in reports.values())
    return {half: r for half, r in reports.items() if r["running"] or r["time"] >= began}


def _troubles(report: dict[str, Any]) -> list[str]:
    age = time.time() - report["time"]
    if not report["running"]:
        return [f"stopped {age:,.0f} s ago"]
    if age > STALE or not _alive(report["pid"]):
        return [f"no report for {age:,.0f} s: it has died, hangs or cannot write"]
    troubles = [report["fault"]] if report.get("fault") else []
    for name, sensor in report["sensors"].items():
        if sensor["fault"]:
            troubles.append(f"{name}: {printable(sensor['fault'])}")
        elif sensor.get("lag_seconds", 0) > MOST_LAG:
            troubles.append(f"{name} has been behind its log for {sensor['lag_seconds']:,.0f} s")
        elif sensor.get("silent_seconds", 0) > MOST_LAG:
            troubles.append(f"{name} has been silent for {sensor['silent_seconds']:,.0f} s")
        if sensor.get("undelivered_seconds", 0) > MOST_UNDELIVERED:
            troubles.append("Zeek takes no notices: is the package loaded, with this state_dir?")
    return troubles


def _alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, PermissionError)  # it is there, under another user
    return True
