"""The last step on the sensor: notices go into the outbox, and from there to Zeek or a file."""

from __future__ import annotations

import logging
import secrets
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from nids_plugin.errors import NidsError, printable
from nids_plugin.notices import Notice
from nids_plugin.output.to_eve import ToEve
from nids_plugin.output.to_zeek import ToZeek
from nids_plugin.state import losses
from nids_plugin.state.folder import private_folder
from nids_plugin.state.outbox import DamagedOutbox, Outbox
from nids_plugin.state.salvage import salvage

log = logging.getLogger(__name__)

EVERY = 0.25  # seconds


class Delivery:
    """Keeps the outbox usable, whatever happens to its file."""

    def __init__(self, state_dir: Path) -> None:
        self.fault = ""
        self.due_at = 0.0
        self._state_dir = state_dir
        self._delivered_at = time.monotonic()
        self._sink: ToEve | ToZeek | None = None
        self._eve: Path | None = None
        self._path = private_folder(state_dir) / "outbox.sqlite"
        try:
            self.outbox = Outbox(self._path)
        except DamagedOutbox as error:
            self._salvage(str(error))

    def send_to(self, eve: Path | None) -> None:
        """Choose an EVE file, or without one, Zeek."""
        if self._sink is None or eve != self._eve:
            self._sink, self._eve = ToEve(eve) if eve else ToZeek(self._state_dir), eve

    def store(self, notices: Sequence[Notice], run_id: str = "") -> None:
        for notice in self.outbox.store(notices, run_id):
            log.info("%s %s", notice.note, printable(notice.msg))
            self.due_at = 0.0

    def deliver(self, *, at_work: bool) -> None:
        """Pass on what waits. `at_work` tells Zeek that traffic is being judged."""
        assert self._sink
        now = time.monotonic()
        self.due_at = now + EVERY
        try:
            self._mend()
            before = self.outbox.delivered
            if self.outbox.newest > before:
                self._sink.deliver(self.outbox)
            if self.outbox.delivered > before or self.outbox.newest == before:
                self._delivered_at = now
            if at_work:
                self._sink.pulse()
            self.fault = ""
        except (NidsError, OSError) as error:
            self.fault = logged(self.fault, error)

    def status(self) -> dict[str, Any]:
        assert self._sink
        return {
            "notices": self.outbox.newest,
            "undelivered": self.outbox.newest - self.outbox.delivered,
            "undelivered_seconds": round(time.monotonic() - self._delivered_at, 1),
            "deliver_to": self._sink.name,
        }

    def _mend(self) -> None:
        if self.outbox.damage:
            self.outbox.close()
            self._salvage(self.outbox.damage)
        elif not self._path.exists() and self._path.parent.exists():
            self.outbox.write_again()
            lost = self._eve if self._eve and not self._eve.exists() else None
            self.store([losses.deleted_state(self._state_dir, lost, secrets.token_hex(8))])

    def _salvage(self, cause: str) -> None:
        self.outbox = salvage(self._path, cause)
        log.error("%s is damaged (%s): saved what it held", self._path, printable(cause))


def logged(known: str, error: Exception) -> str:
    """The fault's text. It is logged when it first appears, not at every retry."""
    fault = printable(error)
    if fault != known:
        log.error("%s; waiting, and losing nothing", fault)
    return fault
