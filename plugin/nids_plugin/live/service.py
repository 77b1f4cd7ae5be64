"""Runs one half or both until told to stop: threads, signals and reloading."""

from __future__ import annotations

import contextlib
import logging
import math
import os
import signal
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from typing import Any, Protocol

import zmq

from nids_plugin.errors import NidsError, printable
from nids_plugin.live import status, transport
from nids_plugin.settings import Settings
from nids_plugin.state import folder

log = logging.getLogger(__name__)

DRAIN_SECONDS = 20.0  # well inside the unit's TimeoutStopSec, which must also cover a checkpoint
SIGNAL_SECONDS = 0.2  # Python runs signal handlers only between waits
MEND_SECONDS = 1.0  # between looks at whether the state folder is still whole
FIXED = ("state_dir", "endpoint", "keys", "metrics", "sensor")  # a reload cannot change these


class Half(Protocol):
    name: str
    drained: bool

    def step(self) -> None: ...
    def reload(self, settings: Settings) -> None: ...
    def mend(self) -> None: ...
    def drain(self) -> None: ...
    def status(self) -> dict[str, Any]: ...
    def close(self) -> None: ...


class Service:
    """`halves` holds "serve", "ship" or both. With `once`, it stops at the end of the log."""

    def __init__(self, halves: Sequence[str], load: Callable[[], Settings], once: bool) -> None:
        self._names, self._load, self._once = halves, load, once
        self._settings = self._read_settings()
        self._reloads = 0
        self._stop_by = math.inf
        self._locks: dict[str, folder.Lock] = {}
        self._shipping = "ship" in halves

    def run(self) -> None:
        with contextlib.ExitStack() as stack:
            stack.callback(os.umask, os.umask(0o027))
            for number in (signal.SIGHUP, signal.SIGTERM, signal.SIGINT):
                stack.callback(signal.signal, number, signal.signal(number, self._on_signal))
            for name in self._names:
                self._locks[name] = folder.Lock(self._settings.state_dir, name)
                stack.callback(self._locks[name].close)
            context = zmq.Context()
            stack.callback(context.destroy, linger=0)
            reporters = [status.Reporter(self._settings.state_dir, name) for name in self._names]
            if self._settings.metrics:
                from nids_plugin.live.metrics import serve_metrics

                stack.callback(serve_metrics(self._settings.metrics, reporters))
            halves = []
            for name in self._names:
                halves.append(self._open(name, context))
                stack.callback(halves[-1].close)
            with ThreadPoolExecutor() as pool:
                loops = [
                    pool.submit(self._loop, *pair) for pair in zip(halves, reporters, strict=True)
                ]
                while wait(loops, timeout=SIGNAL_SECONDS).not_done:
                    pass
            for loop in loops:
                loop.result()

    def _on_signal(self, number: int, _frame: object) -> None:
        if number == signal.SIGHUP:
            self._reloads += 1
        elif self._stop_by == math.inf:
            self._stop_by = time.monotonic() + DRAIN_SECONDS
        else:  # asked twice, end without draining
            self._stop_by = time.monotonic()

    def _read_settings(self) -> Settings:
        settings = self._load()
        if settings.model == "conn" and any(path.stem == "flow" for path in settings.follow):
            settings = replace(settings, model="flow")
        if "serve" not in self._names and len(settings.allow):
            log.warning("the allow-list has no effect here: put it in the settings of `serve`")
        if len(self._names) > 1:
            settings = replace(settings, endpoint=transport.IN_PROCESS)
        return settings

    def _open(self, name: str, context: zmq.Context) -> Half:
        if name == "serve":  # imported here, so that a sensor does not load the engines
            from nids_plugin.live.server import Server

            return Server(context, self._settings)
        from nids_plugin.live.shipper import Shipper

        return Shipper(context, self._settings, once=self._once)

    def _loop(self, half: Half, reporter: status.Reporter) -> None:
        reloads, draining, mend_at = 0, False, 0.0
        try:
            while time.monotonic() < self._stop_by:
                if reloads != self._reloads:
                    reloads = self._reloads
                    reporter.fault = self._reload(half)
                    reporter.due_at = 0.0
                if time.monotonic() >= mend_at:
                    mend_at = time.monotonic() + MEND_SECONDS
                    # If the folder cannot be made again, we end, and systemd makes a new one.
                    self._locks[half.name].renew()
                    half.mend()
                if self._stop_by < math.inf and not draining:
                    draining = True
                    half.drain()
                half.step()
                if time.monotonic() >= reporter.due_at:
                    reporter.publish(half.status())
                # In `run`, the server answers until the shipper has drained.
                if half.drained and (half.name == "ship" or not self._shipping):
                    break
        finally:
            self._stop_by = 0.0  # neither half goes on alone
            reporter.publish(half.status(), running=False)

    def _reload(self, half: Half) -> str:
        """Returns what was refused. That stays a fault until a reload takes everything up."""
        try:
            settings = self._read_settings()
            fixed = {name: getattr(self._settings, name) for name in FIXED}
            half.reload(replace(settings, **fixed))
        except (NidsError, OSError) as error:
            fault = f"not reloaded, and going on as before: {printable(error)}"
        else:
            changed = [name for name in FIXED if getattr(settings, name) != fixed[name]]
            if not changed:
                return ""
            fault = f"a change of {', '.join(changed)} needs a restart"
        log.error("%s", fault)
        return fault
