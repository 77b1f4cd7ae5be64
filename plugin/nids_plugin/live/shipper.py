"""The sensor's half: sends the log's flows to the server, and delivers the notices that return."""

from __future__ import annotations

import logging
import os
import re
import socket
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import zmq

from nids_plugin.errors import NidsError, printable
from nids_plugin.flows import Flows
from nids_plugin.live import transport
from nids_plugin.live.follower import Follower
from nids_plugin.live.keys import checked_name
from nids_plugin.live.messages import Message, decode, encode
from nids_plugin.notices import Notice
from nids_plugin.output.to_eve import ToEve
from nids_plugin.output.to_zeek import ToZeek
from nids_plugin.settings import Settings
from nids_plugin.state.folder import private_folder
from nids_plugin.state.outbox import Outbox

log = logging.getLogger(__name__)

WINDOW = 3  # unanswered messages. With that many out, the log waits on disk.

# In seconds.
POLL = 0.02
TICK = 0.5
RETRY = 3.0
SILENCE = 5.0  # without a reply, before it counts as a fault
RECONNECT = 30.0  # ZeroMQ does not try again by itself once a key has been refused
NO_LOG = 600.0  # Zeek makes a log only when it has a row for it
DRAIN_READING = 5.0
DRAINED_IDLE = 30.0  # the pause that we claim when stopping, to bring out pending verdicts


class Shipper:
    """Does a little at each `step`, and never blocks for long."""

    name = "ship"
    settings: Settings
    follower: Follower

    def __init__(self, context: zmq.Context, settings: Settings, once: bool = False) -> None:
        self.drained = False
        self._once = once
        self.fault = ""
        self._context = context
        self._socket: zmq.Socket | None = None
        self._configure(settings)
        self._outbox = Outbox(private_folder(settings.state_dir) / "outbox.sqlite")
        if not self._outbox.fact("place"):  # so that nothing is skipped while no detector answers
            self.follower.seek("")
            self._outbox.keep("place", self.follower.place)
        self._flows = 0
        self._engine = self._detector_fault = self._delivery_fault = ""
        self._stop_reading_at: float | None = None
        self._flow_at = self._heard_at = self._caught_up_at = time.monotonic()
        self._delivered_at = time.monotonic()
        self._retry_at = self._deliver_at = 0.0
        self._connect()
        for path in settings.follow:
            log.info("following %s", _described(path))

    def step(self) -> None:
        try:
            if self._socket is None and time.monotonic() >= self._retry_at:
                self._connect()
            if self._socket is None:
                time.sleep(POLL)
            else:
                self._receive(self._socket, wait=not self._send(self._socket))
        except (NidsError, OSError) as error:
            if self._once:
                raise
            # The server keeps each notice until we confirm it, and the log keeps the flows.
            self.fault = _logged(self.fault, error)
            self._disconnect(RETRY)
        if time.monotonic() >= self._deliver_at:
            self._deliver()

    def reload(self, settings: Settings) -> None:
        before = self.settings
        follower = self.follower
        self._configure(settings)
        if (settings.follow, settings.archive) == (before.follow, before.archive):
            self.follower = follower  # its open files may have no name any more
        else:
            follower.close()
        self._disconnect(0)

    def drain(self) -> None:
        """Read to the log's end if that is near, bring out pending verdicts, and set `drained`."""
        self._stop_reading_at = time.monotonic() + DRAIN_READING
        self.drained = time.monotonic() - self._heard_at > SILENCE  # no one to drain to

    def status(self) -> dict[str, Any]:
        now = time.monotonic()
        silent = f"no answer from the detector at {self._endpoint}: is it running, with our key?"
        faults = [self.fault, self._log_fault(), self._delivery_fault, self._detector_fault]
        sensor = {
            "follow": [_described(path) for path in self.settings.follow],
            "flows": self._flows,
            "bad_rows": self.follower.problems.count,
            "lag_seconds": round(now - self._caught_up_at, 1),
            "lag_bytes": self.follower.backlog,
            "idle_seconds": round(now - self._flow_at, 1),
            "notices": self._outbox.newest,
            "undelivered": self._outbox.newest - self._outbox.delivered,
            "undelivered_seconds": round(now - self._delivered_at, 1),
            "deliver_to": self._sink.name,
            "fault": next(filter(None, faults), silent * (now - self._heard_at > SILENCE)),
        }
        return {"engine": self._engine, "sensors": {self._sensor: sensor}}

    def close(self) -> None:
        self._deliver()
        self._disconnect(0)
        self.follower.close()
        self._outbox.close()

    def _configure(self, settings: Settings) -> None:
        if not settings.follow:
            raise NidsError("name the log to read with --follow")
        for path in settings.follow:
            if os.path.isdir(path):
                raise NidsError(f"{path} is a folder: name the conn.log or eve.json in it")
        eve = settings.eve
        if eve is None and re.match(r"eve\b", settings.follow[0].name):
            eve = settings.state_dir / "alerts.json"
        if eve in settings.follow:
            raise NidsError(f"Suricata writes {eve}: give --eve a file of its own")
        self._endpoint = transport.endpoint_of(settings)
        self._sensor = checked_name(settings.sensor or socket.gethostname()[:64])
        self._sink = ToEve(eve) if eve else ToZeek(settings.state_dir)
        self.settings, self.follower = settings, Follower(settings.follow, settings.archive)

    def _log_fault(self, patience: float = NO_LOG) -> str:
        logs, idle = self.settings.follow, time.monotonic() - self._flow_at
        absent = self.follower.caught_up and idle >= patience and not any(map(os.path.exists, logs))
        return self.follower.fault or f"there is no {logs[0]}" * absent

    def _connect(self) -> None:
        self._socket = transport.connect(self._context, self.settings)
        self._life = ""  # set once the server has welcomed us
        self._sent = self._answered = self._stored = self._last_tick = 0
        self._sent_at = self._connected_at = time.monotonic()
        self._rows_in: dict[int, int] = {}
        origin, nets = self._outbox.fact("origin"), self.settings.local_nets
        self._socket.send(encode("hello", sensor=self._sensor, origin=origin, local_nets=nets))

    def _disconnect(self, pause: float) -> None:
        if self._socket is not None:
            self._socket.close()
        self._socket, self._retry_at = None, time.monotonic() + pause

    def _send(self, link: zmq.Socket) -> bool:
        """Send what is due. True if there may be more to send at once."""
        now = time.monotonic()
        if not link.poll(0, zmq.POLLOUT):
            return False
        if not self._life or self._sent - self._answered >= WINDOW or self._last_tick:
            if now - self._sent_at > 1:  # a server that has restarted answers this with "restart"
                self._request(link, "ping")
            return False
        out_of_time = self._stop_reading_at is not None and now > self._stop_reading_at
        flows = None if out_of_time else self.follower.read()
        if self.follower.gaps:
            self._store(self.follower.gaps, life="")
            self.follower.gaps.clear()
        if flows is not None:
            self._request(link, "batch", flows)
            self._flow_at, self._rows_in[self._sent] = now, len(flows)
            return True
        if self.follower.caught_up:
            self._caught_up_at = now
        idle = now - self._flow_at
        stopping = self._once or self._stop_reading_at is not None
        if self._once and (fault := self._log_fault(patience=0)):
            raise NidsError(fault)
        if out_of_time or (stopping and self.follower.caught_up):
            self._request(link, "tick", idle=idle + DRAINED_IDLE)
            self._last_tick = self._sent
        elif now - self._sent_at > TICK:
            self._request(link, "tick" if self.follower.caught_up else "ping", idle=idle)
        return not self.follower.resting

    def _request(
        self, link: zmq.Socket, kind: str, flows: Flows | None = None, **more: Any
    ) -> None:
        self._sent, self._sent_at = self._sent + 1, time.monotonic()
        if kind != "ping":
            more["place"] = self.follower.place
        link.send(encode(kind, flows, number=self._sent, stored=self._stored, **more), copy=False)

    def _receive(self, link: zmq.Socket, wait: bool) -> None:
        if link.poll(int(POLL * 1000) * wait):
            self._handle(decode(link.recv()))
        elif time.monotonic() - max(self._heard_at, self._connected_at) > RECONNECT:
            self._disconnect(0)

    def _handle(self, reply: Message) -> None:
        fields = reply.fields
        if reply.kind == "refused":
            raise NidsError(f"the detector refused: {fields['cause']}")
        self._heard_at = time.monotonic()
        if reply.kind == "welcome":
            self.follower.seek(fields["place"] or self._outbox.fact("place"))
            self._life = fields["life"]
        elif reply.kind == "ack" and fields["number"] == self._answered + 1:
            self._store(fields["notices"], self._life)
            self._stored += len(fields["notices"])
            self._outbox.keep("place", fields["saved"] or self._outbox.fact("place"))
            self._answered += 1
            self._flows += self._rows_in.pop(self._answered, 0)
            self._engine, self._detector_fault = fields["engine"], fields["fault"]
            self.fault = ""
            if 0 < self._last_tick <= self._answered:
                self.drained = not fields["notices"]
        else:
            self._disconnect(0)

    def _store(self, notices: Sequence[Notice], life: str) -> None:
        for notice in self._outbox.store(notices, life):
            log.info("%s %s", notice.note, printable(notice.msg))
            self._deliver_at = 0.0

    def _deliver(self) -> None:
        now = time.monotonic()
        self._deliver_at = now + 0.25
        try:
            before = self._outbox.delivered
            if self._outbox.newest > before:
                self._sink.deliver(self._outbox)
            if self._outbox.delivered > before or self._outbox.newest == before:
                self._delivered_at = now
            if now - self._heard_at < SILENCE and not (self.fault or self._log_fault()):
                self._sink.pulse()
            self._delivery_fault = ""
        except (NidsError, OSError) as error:
            self._delivery_fault = _logged(self._delivery_fault, error)


def _described(path: Path) -> str:
    return f"{path}{'' if os.path.exists(path) else ' (not there yet)'}"


def _logged(known: str, error: Exception) -> str:
    """The fault's text. It is logged when it first appears, not at every retry."""
    fault = printable(error)
    if fault != known:
        log.error("%s; waiting, and losing nothing", fault)
    return fault
