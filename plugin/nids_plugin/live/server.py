"""The detecting half: one socket, one model, and a watch for each sensor."""

from __future__ import annotations

import ipaddress
import logging
import time
from typing import Any

import zmq

from nids_plugin.errors import NidsError, printable
from nids_plugin.live.keys import checked_name
from nids_plugin.live.messages import Hello, Message, Refused, Request, Restart, decode, encode
from nids_plugin.live.transport import Listener
from nids_plugin.live.watch import Model, Watch
from nids_plugin.settings import Settings
from nids_plugin.state.folder import private_folder

log = logging.getLogger(__name__)

POLL_SECONDS = 0.05  # how long a signal or a due checkpoint may wait for its turn
RETIRED_SECONDS = 60.0  # a reload frees the memory of a sensor that has been silent this long
TAKEOVER_SECONDS = 10.0  # the silence after which another machine may use a sensor's name


class Server:
    """Answers shippers, one message at a time. ZeroMQ takes them in turns."""

    name = "serve"

    def __init__(self, context: zmq.Context, settings: Settings) -> None:
        self.model = Model.load(settings)
        self.watches: dict[str, Watch] = {}
        self.drained = False
        self._folder = private_folder(settings.state_dir)
        self._context, self._listener = context, Listener(context, settings)
        engine, endpoint = self.model.engine.name, self._listener.endpoint
        log.info("detecting with model %s on %s, at %s", settings.model, engine, endpoint)

    def step(self, wait: float = POLL_SECONDS) -> None:
        """Answer one message, if one comes within `wait` seconds."""
        socket = self._listener.socket
        if socket.poll(int(wait * 1000)):
            peer, *frames = socket.recv_multipart(copy=False)
            try:
                reply = self._answer(peer.bytes, frames)
            except NidsError as error:
                self._listener.refuse(printable(error))
                reply = Refused(printable(error))
            socket.send_multipart([peer, encode(reply)])
        for watch in self.watches.values():
            watch.save(when_due=True)

    def reload(self, settings: Settings) -> None:
        """Take up the new keys, model and allow-list. If the model fails, the old one stays."""
        self._listener.reload()
        model = Model.load(settings)
        if self.watches and model.bundle.manifest.profile != self.model.bundle.manifest.profile:
            raise NidsError(f"model {settings.model} reads another kind of log: restart to use it")
        for watch in list(self.watches.values()):
            watch.use(model)
            if time.monotonic() - watch.heard_at > RETIRED_SECONDS:
                watch.save()
                if not watch.fault:
                    del self.watches[watch.name]
        self.model = model
        log.info("reloaded: model %s, %d allow-list entries", settings.model, len(settings.allow))

    def mend(self) -> None:
        """Put back what was deleted from the state folder. All of it is still in memory."""
        if self._listener.deleted:
            self._listener.close()
            self._listener = Listener(self._context, self.model.settings)
        for watch in self.watches.values():
            watch.mend()

    def drain(self) -> None:
        """Nothing to finish: what was not answered is still in the sensors' logs."""
        self.drained = True

    def status(self) -> dict[str, Any]:
        return {
            "engine": self.model.engine.name,
            "model": self.model.settings.model,
            "refused": self._listener.refused,
            "sensors": {name: watch.status() for name, watch in self.watches.items()},
        }

    def close(self) -> None:
        self._listener.close()
        for watch in self.watches.values():
            watch.save()

    def _answer(self, peer: bytes, frames: list[zmq.Frame]) -> Message:
        if len(frames) != 1:
            raise NidsError("not a message of nids-plugin")
        proven = self._listener.proven_name(frames[0])
        message, flows = decode(frames[0].bytes)
        if isinstance(message, Hello):
            return self._greet(peer, proven or checked_name(message.sensor), message)
        if not isinstance(message, Request):
            raise NidsError(f"a shipper does not send {type(message).__name__}")
        watch = next((watch for watch in self.watches.values() if watch.peer == peer), None)
        if watch is None:
            return Restart()
        try:
            return watch.answer(message, flows)
        except Exception as error:
            # Its state may be half changed, so this sensor goes back to its checkpoint.
            del self.watches[watch.name]
            if not isinstance(error, NidsError):
                log.exception("the detector failed on a batch from %s", watch.name)
            raise NidsError(f"{watch.name}: {error}") from error

    def _greet(self, peer: bytes, name: str, hello: Hello) -> Message:
        try:
            nets = [str(ipaddress.ip_network(net)) for net in hello.local_nets]
        except ValueError as error:
            raise NidsError(f"{name}: {error}") from error
        if name not in self.watches:
            self.watches[name] = Watch(name, self._folder / f"{name}.npz", self.model, nets)
        watch = self.watches[name]
        if (
            watch.origin not in ("", hello.origin)
            and time.monotonic() - watch.heard_at < TAKEOVER_SECONDS
        ):
            raise NidsError(f"another sensor is connected as {name}: give each its own name or key")
        log.info("sensor %s connected", name)
        return watch.greet(peer, hello.origin, nets)
