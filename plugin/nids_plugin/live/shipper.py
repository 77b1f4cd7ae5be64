"""The sensor's half: sends the logs' rows to the server, and delivers the notices that return."""

from __future__ import annotations

import logging
import socket
import time
from typing import Any

import zmq

from nids_plugin.errors import NidsError
from nids_plugin.flows import Flows
from nids_plugin.live import transport
from nids_plugin.live.delivery import Delivery, logged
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
)  # fmt: skip
from nids_plugin.live.silence import Silence
from nids_plugin.settings import Settings
from nids_plugin.state import losses

log = logging.getLogger(__name__)

WINDOW = 3  # unanswered messages. With that many out, the log waits on disk.

# In seconds.
POLL = 0.02
TICK = 0.5
PING = 1.0
RETRY = 3.0
NO_ANSWER = 5.0  # before it counts as a fault
RECONNECT = 30.0  # ZeroMQ does not try again by itself once a key has been refused
DRAIN_READING = 5.0
DRAINED_IDLE = 30.0  # the pause that we claim when stopping, to bring out pending verdicts


class Shipper:
    """Does a little at each `step`, and never blocks for long."""

    name = "ship"

    def __init__(self, context: zmq.Context, settings: Settings, once: bool = False) -> None:
        _check(settings)
        self.settings, self.follower = settings, _follower(settings)
        self.drained = self._welcomed = False
        self.fault = ""
        self._context, self._once = context, once
        self._socket: zmq.Socket | None = None
        self._endpoint = transport.endpoint_of(settings)
        self._sensor = checked_name(settings.sensor or socket.gethostname()[:LONGEST_NAME])
        self._delivery = Delivery(settings.state_dir)
        self._choose_sink()
        if not self._delivery.outbox.fact("place"):
            self.follower.seek("")
            self._keep_first_place()
        self._silence = Silence()
        self._flows = self._events = 0
        self._engine = self._detector_fault = ""
        self._stop_reading_at: float | None = None
        self._heard_at = self._caught_up_at = time.monotonic()
        self._retry_at = 0.0
        self._connect()
        for path in self._followed():
            log.info("following %s", path)

    def step(self) -> None:
        try:
            if self._socket is None and time.monotonic() >= self._retry_at:
                self._connect()
            if self._socket is None:
                time.sleep(POLL)
            else:
                self._receive(self._socket, wait=not self._send(self._socket))
        except (NidsError, OSError) as error:
            if self._once and not self._delivery.outbox.damage:
                raise
            # The server keeps each notice until we confirm it, and the log keeps the flows.
            self.fault = logged(self.fault, error)
            self._disconnect(RETRY)
        if time.monotonic() >= self._delivery.due_at:
            self._deliver()

    def reload(self, settings: Settings) -> None:
        _check(settings)
        before, self.settings = self.settings, settings
        # Otherwise the follower stays: its open files may have no name any more.
        if (settings.follow, settings.archive) != (before.follow, before.archive):
            self.follower.close()
            self.follower, self._silence = _follower(settings), Silence()
        self._disconnect(0)

    def mend(self) -> None:
        """Nothing to do: the delivery looks after the outbox at each of its turns."""

    def drain(self) -> None:
        """Read to the log's end if that is near, bring out pending verdicts, and set `drained`."""
        self._stop_reading_at = time.monotonic() + DRAIN_READING
        self.drained = time.monotonic() - self._heard_at > NO_ANSWER  # no one to drain to

    def status(self) -> dict[str, Any]:
        now, follower = time.monotonic(), self.follower
        faults = [self.fault, follower.fault, self._delivery.fault, self._detector_fault]
        if now - self._heard_at > NO_ANSWER:
            faults.append(
                f"no answer from the detector at {self._endpoint}: is it running, with our key?"
            )
        faults.append(self._silence.fault(follower))
        sensor = {
            "follow": self._followed(),
            "logs": follower.logs,
            "flows": self._flows,
            "events": self._events,
            "bad_rows": follower.problems.count,
            "lag_seconds": round(now - self._caught_up_at, 1),
            "lag_bytes": follower.backlog,
            "idle_seconds": round(self._silence.seconds, 1),
            **self._delivery.status(),
            "fault": next(filter(None, faults), ""),
        }
        return {"engine": self._engine, "sensors": {self._sensor: sensor}}

    def close(self) -> None:
        self._deliver()
        self._disconnect(0)
        self.follower.close()
        self._delivery.outbox.close()

    def _followed(self) -> list[str]:
        absent = "" if self.follower.sources.live() else " (not there yet)"
        return [f"{path}{absent}" for path in self.settings.follow]

    def _choose_sink(self) -> None:
        """A followed folder shows whose it is only when it has a log."""
        eve = self.settings.eve
        if eve is None and self.follower.sources.from_suricata:
            eve = self.settings.state_dir / "alerts.json"
        self._delivery.send_to(eve)

    def _keep_first_place(self) -> None:
        """So that nothing is skipped, however long the first checkpoint takes to come."""
        if not self._delivery.outbox.fact("place"):
            self._delivery.outbox.keep("place", self.follower.place)

    def _deliver(self) -> None:
        self._choose_sink()
        answered = time.monotonic() - self._heard_at < NO_ANSWER
        blind = self.fault or self.follower.fault or self._silence.is_blind(self.follower)
        self._delivery.deliver(at_work=answered and not blind)

    def _connect(self) -> None:
        self._socket = transport.connect(self._context, self.settings)
        self._run_id = ""  # set once the server has welcomed us
        self._sent = self._answered = self._stored = self._last_tick = 0
        self._sent_at = self._flow_or_tick_at = self._connected_at = time.monotonic()
        self._rows_in: dict[int, tuple[int, int]] = {}  # each unanswered batch's flows and events
        origin = self._delivery.outbox.fact("origin")
        self._socket.send(encode(Hello(self._sensor, origin, self.settings.local_nets)))

    def _disconnect(self, pause: float) -> None:
        if self._socket is not None:
            self._socket.close()
        self._socket, self._retry_at = None, time.monotonic() + pause

    def _send(self, link: zmq.Socket) -> bool:
        """Send what is due. True if there may be more to send at once."""
        now, follower = time.monotonic(), self.follower
        if not link.poll(0, zmq.POLLOUT):
            return False
        if not self._run_id or self._sent - self._answered >= WINDOW or self._last_tick:
            if now - self._sent_at > PING:  # a server that has restarted answers with Restart
                self._request(link, Ping(*self._counters()))
            return False
        out_of_time = self._stop_reading_at is not None and now > self._stop_reading_at
        flows = None if out_of_time else self._read()
        if flows is not None:
            self._request(link, Batch(*self._counters(), follower.place), flows)
            self._rows_in[self._sent] = len(flows), len(flows.events or ())
            if len(flows):
                self._flow_or_tick_at = now
            return True
        idle = self._silence.seconds  # events do not end the wait of a flow for the next ones
        stopping = self._once or self._stop_reading_at is not None
        if out_of_time or (stopping and follower.caught_up):
            self._request(link, Tick(*self._counters(), follower.place, idle + DRAINED_IDLE))
            self._last_tick = self._sent
        elif now - self._flow_or_tick_at > TICK and follower.caught_up:
            self._flow_or_tick_at = now
            self._request(link, Tick(*self._counters(), follower.place, idle))
        elif now - self._sent_at > TICK:
            self._request(link, Ping(*self._counters()))
        return not follower.resting

    def _read(self) -> Flows | None:
        follower = self.follower
        self._keep_first_place()
        flows = follower.read()
        if notices := follower.gaps + self._silence.note(follower, flows):
            self._delivery.store(notices)
            follower.gaps.clear()
        if follower.caught_up:
            self._caught_up_at = time.monotonic()
        if self._once and (fault := follower.fault or self._silence.never_found(follower)):
            raise NidsError(fault)
        return flows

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
            self._on_welcome(reply)
        elif isinstance(reply, Ack) and reply.number == self._answered + 1:
            self._on_ack(reply)
        else:
            self._disconnect(0)

    def _on_welcome(self, welcome: Welcome) -> None:
        outbox = self._delivery.outbox
        if not welcome.place and (welcome.damage or outbox.fact("checkpointed")):
            cause = welcome.damage or "its checkpoint is gone"
            self._delivery.store([losses.lost_checkpoint(cause, outbox.fact("place"))])
        if welcome.place and outbox.is_new and not self._welcomed:
            self._delivery.store([losses.lost_outbox(outbox.path, outbox.fact("origin"))])
        self._welcomed = True
        self.follower.seek(welcome.place, outbox.fact("place"))
        self._run_id = welcome.run_id

    def _on_ack(self, ack: Ack) -> None:
        self._delivery.store(ack.notices, self._run_id)
        self._stored += len(ack.notices)
        if ack.saved:
            self._delivery.outbox.keep("place", ack.saved)
            self._delivery.outbox.keep("checkpointed", "yes")
        self._answered += 1
        flows, events = self._rows_in.pop(self._answered, (0, 0))
        self._flows, self._events = self._flows + flows, self._events + events
        self._engine, self._detector_fault, self.fault = ack.engine, ack.fault, ""
        if 0 < self._last_tick <= self._answered:
            self.drained = not ack.notices


def _check(settings: Settings) -> None:
    if not settings.follow:
        raise NidsError("name the log to read, or its folder, with --follow")
    if settings.eve and _follower(settings).sources.would_read(settings.eve):
        raise NidsError(f"{settings.eve} is one of the sensor's logs: give --eve a file of its own")


def _follower(settings: Settings) -> Follower:
    names_flow_log = any(path.stem == "flow" for path in settings.follow)
    profile = "flow" if settings.model == "flow" or names_flow_log else "conn"
    return Follower(settings.follow, settings.archive, profile)
