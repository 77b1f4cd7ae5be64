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
from nids_plugin.live.keys import LONGEST_NAME, checked_name
from nids_plugin.live.messages import (
    Ack,
    Batch,
    Hello,
    Message,
    Ping,
    Refused,
    Tick,
    Welcome,
    decode,
    encode,
)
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
PING = 1.0
DELIVERY = 0.25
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
        faults = [self.fault, self._log_fault(), self._delivery_fault, self._detector_fault]
        if now - self._heard_at > SILENCE:
            faults.append(
                f"no answer from the detector at {self._endpoint}: is it running, with our key?"
            )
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
            "fault": next(filter(None, faults), ""),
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
        self._sensor = checked_name(settings.sensor or socket.gethostname()[:LONGEST_NAME])
        self._sink = ToEve(eve) if eve else ToZeek(settings.state_dir)
        self.settings, self.follower = settings, Follower(settings.follow, settings.archive)

    def _log_fault(self, patience: float = NO_LOG) -> str:
        logs, idle = self.settings.follow, time.monotonic() - self._flow_at
        absent = self.follower.caught_up and idle >= patience and not any(map(os.path.exists, logs))
        if absent and not self.follower.fault:
            return f"there is no {logs[0]}"
        return self.follower.fault

    def _connect(self) -> None:
        self._socket = transport.connect(self._context, self.settings)
        self._run_id = ""  # set once the server has welcomed us
        self._sent = self._answered = self._stored = self._last_tick = 0
        self._sent_at = self._connected_at = time.monotonic()
        self._rows_in: dict[int, int] = {}
        origin, nets = self._outbox.fact("origin"), self.settings.local_nets
        self._socket.send(encode(Hello(self._sensor, origin, nets)))

    def _disconnect(self, pause: float) -> None:
        if self._socket is not None:
            self._socket.close()
        self._socket, self._retry_at = None, time.monotonic() + pause

    def _send(self, link: zmq.Socket) -> bool:
        """Send what is due. True if there may be more to send at once."""
        now = time.monotonic()
        if not link.poll(0, zmq.POLLOUT):
            return False
        if not self._run_id or self._sent - self._answered >= WINDOW or self._last_tick:
            if now - self._sent_at > PING:  # a server that has restarted answers with Restart
                self._request(link, Ping(*self._counters()))
            return False
        out_of_time = self._stop_reading_at is not None and now > self._stop_reading_at
        flows = None if out_of_time else self.follower.read()
        if self.follower.gaps:
            self._store(self.follower.gaps, run_id="")
            self.follower.gaps.clear()
        if flows is not None:
            self._request(link, Batch(*self._counters(), self.follower.place), flows)
            self._flow_at, self._rows_in[self._sent] = now, len(flows)
            return True
        if self.follower.caught_up:
            self._caught_up_at = now
        idle = now - self._flow_at
        stopping = self._once or self._stop_reading_at is not None
        if self._once and (fault := self._log_fault(patience=0)):
            raise NidsError(fault)
        if out_of_time or (stopping and self.follower.caught_up):
            self._request(link, Tick(*self._counters(), self.follower.place, idle + DRAINED_IDLE))
            self._last_tick = self._sent
        elif now - self._sent_at > TICK and self.follower.caught_up:
            self._request(link, Tick(*self._counters(), self.follower.place, idle))
        elif now - self._sent_at > TICK:
            self._request(link, Ping(*self._counters()))
        return not self.follower.resting

    def _counters(self) -> tuple[int, int]:
        """The `number` and `stored` of the next request."""
        return self._sent + 1, self._stored

    def _request(self, link: zmq.Socket, request: Message, flows: Flows | None = None) -> None:
        self._sent, self._sent_at = self._sent + 1, time.monotonic()
        link.send(encode(request, flows), copy=False)

    def _receive(self, link: zmq.Socket, wait: bool) -> None:
        if link.poll(int(POLL * 1000) if wait else 0):
            reply, _ = decode(link.recv())
            self._handle(reply)
        elif time.monotonic() - max(self._heard_at, self._connected_at) > RECONNECT:
            self._disconnect(0)

    def _handle(self, reply: Message) -> None:
        if isinstance(reply, Refused):
            raise NidsError(f"the detector refused: {reply.cause}")
        self._heard_at = time.monotonic()
        if isinstance(reply, Welcome):
            self.follower.seek(reply.place or self._outbox.fact("place"))
            self._run_id = reply.run_id
        elif isinstance(reply, Ack) and reply.number == self._answered + 1:
            self._store(reply.notices, self._run_id)
            self._stored += len(reply.notices)
            self._outbox.keep("place", reply.saved or self._outbox.fact("place"))
            self._answered += 1
            self._flows += self._rows_in.pop(self._answered, 0)
            self._engine, self._detector_fault = reply.engine, reply.fault
            self.fault = ""
            if 0 < self._last_tick <= self._answered:
                self.drained = not reply.notices
        else:
            self._disconnect(0)

    def _store(self, notices: Sequence[Notice], run_id: str) -> None:
        for notice in self._outbox.store(notices, run_id):
            log.info("%s %s", notice.note, printable(notice.msg))
            self._deliver_at = 0.0

    def _deliver(self) -> None:
        now = time.monotonic()
        self._deliver_at = now + DELIVERY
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
