"""The server's watch over one sensor: its detector, its place, and the notices on their way."""

from __future__ import annotations

import logging
import secrets
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nids_plugin.detector import Detector
from nids_plugin.errors import NidsError, printable
from nids_plugin.flows import Flows
from nids_plugin.live.messages import Ack, Batch, Request, Restart, Tick, Welcome
from nids_plugin.model.bundle import Bundle, load_bundle
from nids_plugin.model.engines.base import Engine
from nids_plugin.model.engines.choice import open_engine
from nids_plugin.notices import Notice
from nids_plugin.readers import merge
from nids_plugin.readers.doubles import Doubles
from nids_plugin.settings import Settings
from nids_plugin.state import checkpoint

log = logging.getLogger(__name__)

NOTICES_PER_REPLY = 100
CHECKPOINT_FLOWS = 5_000_000  # so that catching up after a crash takes well under a minute
RETRY_SECONDS = 30.0  # after a checkpoint has failed


class Model(NamedTuple):
    """What all sensors share, and what a reload replaces."""

    settings: Settings
    bundle: Bundle
    engine: Engine

    @staticmethod
    def load(settings: Settings) -> Model:
        bundle = load_bundle(settings.model)
        return Model(settings, bundle, open_engine(bundle, settings.engine))


class _Intake:
    """Drops doubled rows. Here, unlike in the shipper, its memory is saved with the place."""

    def __init__(self) -> None:
        self._doubles = Doubles()
        self.counts = np.zeros(1, [("events", "i8"), ("doubled", "i8")])

    @property
    def state(self) -> dict[str, np.ndarray]:
        return {**self._doubles.state, "intake.counts": self.counts}

    def take(self, flows: Flows) -> Flows:
        new = self._doubles.drop(flows)
        self.counts["events"] += len(new.events or ())
        self.counts["doubled"] += merge.items(flows) - merge.items(new)
        return new


class Watch:
    """Takes one sensor's messages in order. It starts from the sensor's checkpoint, if any."""

    def __init__(self, name: str, path: Path, model: Model, local_nets: Sequence[str]) -> None:
        self.name, self.path, self.model = name, path, model
        self.peer, self.origin = b"", ""
        self.heard_at = 0.0
        self.fault = ""
        self._run_id = secrets.token_hex(8)
        self._own_nets = tuple(local_nets)
        self._place = self._saved = self._damage = ""
        self._unconfirmed: list[Notice] = []
        self._number = self._sent = self._stored = 0
        self._changed, self._unsaved = False, 0
        self._save_at = time.monotonic() + model.settings.checkpoint_seconds
        self._intake = _Intake()
        self.detector = self._new_detector()
        if path.exists():
            self._restore()

    def greet(self, peer: bytes, origin: str, local_nets: Sequence[str]) -> Welcome:
        """Start a new connection: say where to read from, and send unconfirmed notices again."""
        self.use(self.model, tuple(local_nets))
        self.peer, self.origin, self.heard_at = peer, origin, time.monotonic()
        self._number = self._sent = self._stored = 0
        return Welcome(self._place, self._run_id, self._damage)

    def answer(self, request: Request, flows: Flows | None) -> Ack | Restart:
        """Act on a batch, a tick or a ping."""
        if request.number != self._number + 1 or not self._stored <= request.stored <= self._sent:
            self.peer = b""
            return Restart()
        self._number, self.heard_at = request.number, time.monotonic()
        del self._unconfirmed[: request.stored - self._stored]
        self._stored = request.stored
        if isinstance(request, Batch | Tick):
            self._detect(request, flows)
        new = self._unconfirmed[self._sent - self._stored :][:NOTICES_PER_REPLY]
        self._sent += len(new)
        return Ack(self._number, self._saved, self.fault, self.model.engine.name, new)

    def use(self, model: Model, own_nets: tuple[str, ...] | None = None) -> None:
        """Go on with another model or other settings, keeping host context and open incidents."""
        if model is not self.model:
            self.detector.swap(model.bundle, model.engine)
            self.detector.allow = model.settings.allow
            self._save_at = min(self._save_at, time.monotonic() + model.settings.checkpoint_seconds)
        self.model, self._own_nets = model, self._own_nets if own_nets is None else own_nets
        self.detector.name_home_networks(self._local_nets())

    def save(self, *, when_due: bool = False) -> None:
        """Write a checkpoint. A failure loses nothing: the older one and the log still stand."""
        if not self._changed or (when_due and time.monotonic() < self._save_at):
            return
        try:
            checkpoint.save(
                self.path, self.detector, self._place, self._unconfirmed, self._intake.state
            )
        except NidsError as error:
            if printable(error) != self.fault:
                log.error("%s; detection goes on, and a restart would read the log again", error)
            self.fault, wait = printable(error), RETRY_SECONDS
        else:
            self._saved, self._changed = self._place, False
            self.fault = self._damage = ""
            wait = self.model.settings.checkpoint_seconds
        self._save_at, self._unsaved = time.monotonic() + wait, 0

    def mend(self) -> None:
        """Write the checkpoint again if it was deleted."""
        if self._saved and not self.fault and not self.path.exists():
            self._changed = True
            self.save()

    def status(self) -> dict[str, Any]:
        counts = {name: int(count) for name, count in self.detector.counts.items()}
        counts |= {name: int(self._intake.counts[name][0]) for name in ("events", "doubled")}
        silent = time.monotonic() - self.heard_at
        home = {"local_nets": self._local_nets(), "home_networks": self.detector.home_networks}
        return {**counts, **home, "silent_seconds": round(silent, 1), "fault": self.fault}

    def _detect(self, request: Batch | Tick, flows: Flows | None) -> None:
        notices = []
        if isinstance(request, Tick):
            notices = self.detector.tick(request.idle)
        elif flows is not None:
            notices = self.detector.feed(self._intake.take(flows))
            self._unsaved += merge.items(flows)
        if self._unsaved > CHECKPOINT_FLOWS:
            self._save_at = 0.0
        if notices or request.place != self._place:
            self._changed = True
        self._place = request.place
        self._unconfirmed += notices

    def _local_nets(self) -> tuple[str, ...]:
        return self._own_nets or self.model.settings.local_nets

    def _new_detector(self) -> Detector:
        settings, bundle, engine = self.model
        nets = self._local_nets()
        return Detector(bundle, engine, local_nets=nets, allow=settings.allow, sensor=self.name)

    def _restore(self) -> None:
        try:
            self._place, self._unconfirmed = checkpoint.restore(
                self.path, self.detector, self._intake.state
            )
            self._saved = self._place
        except NidsError as error:
            aside = self.path.replace(self.path.with_suffix(".unreadable"))
            log.error("%s; %s starts without host history (kept: %s)", error, self.name, aside)
            self.detector, self._damage = self._new_detector(), printable(error)
            self._intake = _Intake()
