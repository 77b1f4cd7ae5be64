"""ZeroMQ sockets: local and owner-only, or TCP with CURVE. There is no plain TCP."""

from __future__ import annotations

import logging
import os
import re
import time

import zmq
from zmq.auth.thread import ThreadAuthenticator

from nids_plugin.errors import NidsError
from nids_plugin.live import keys
from nids_plugin.live.messages import MAX_BYTES
from nids_plugin.settings import Settings
from nids_plugin.state.folder import private_folder

log = logging.getLogger(__name__)

IN_PROCESS = "inproc://detector"
WARNING_SECONDS = 10.0  # the least time between two warnings about refused peers
QUEUED = 8  # messages that ZeroMQ holds for a peer; past that, the sender waits


def endpoint_of(settings: Settings) -> str:
    """Where the two halves meet."""
    endpoint = settings.endpoint or f"ipc://{private_folder(settings.state_dir)}/detector.sock"
    if endpoint.startswith("tcp://"):
        if not settings.keys:
            raise NidsError("a TCP endpoint needs --keys; `nids-plugin keys` makes them")
    # An abstract socket (ipc://@name) has no permissions, so anyone could use it.
    elif endpoint != IN_PROCESS and not re.match("ipc://[^@]", endpoint):
        raise NidsError(f"an endpoint is ipc://PATH or tcp://HOST:PORT, not {endpoint}")
    return endpoint


def _socket(context: zmq.Context, kind: int, endpoint: str) -> zmq.Socket:
    socket = context.socket(kind)
    socket.linger = 0
    socket.maxmsgsize = MAX_BYTES  # ZeroMQ hangs up on reading a larger length
    socket.tcp_keepalive = 1
    socket.ipv6 = "[" in endpoint
    return socket


def connect(context: zmq.Context, settings: Settings) -> zmq.Socket:
    """A shipper's socket."""
    endpoint = endpoint_of(settings)
    socket = _socket(context, zmq.DEALER, endpoint)
    socket.sndhwm = QUEUED
    try:
        if settings.keys and endpoint.startswith("tcp://"):
            socket.curve_publickey, socket.curve_secretkey = keys.own_keys(settings.keys)
            socket.curve_serverkey = keys.detector_key(settings.keys)
        socket.connect(endpoint)
    except (zmq.ZMQError, NidsError) as error:
        socket.close()
        raise NidsError(f"cannot connect to {endpoint}: {error}") from error
    return socket


class Listener:
    """The server's socket, and the list of who may use it."""

    def __init__(self, context: zmq.Context, settings: Settings) -> None:
        self.endpoint = endpoint_of(settings)
        self.socket = _socket(context, zmq.ROUTER, self.endpoint)
        self.socket.rcvhwm = QUEUED
        self.refused = 0
        self._keys = settings.keys if self.endpoint.startswith("tcp://") else None
        self._allowed: dict[str, str] = {}
        self._guard: ThreadAuthenticator | None = None
        self._warned_at = 0.0
        mask = os.umask(0o077)  # for an ipc socket's file
        try:
            if self._keys:
                self.reload()
                self.socket.curve_publickey, self.socket.curve_secretkey = keys.own_keys(self._keys)
                self.socket.curve_server = True
                self._guard = ThreadAuthenticator(context)
                self._guard.start()
                self._guard.configure_curve_callback(credentials_provider=self)
            self.socket.bind(self.endpoint)
        except (zmq.ZMQError, NidsError) as error:
            self.close()
            raise NidsError(f"cannot listen on {self.endpoint}: {error}") from error
        finally:
            os.umask(mask)

    @property
    def deleted(self) -> bool:
        """Whether a local socket's file is gone, so that no shipper can connect any more."""
        path = self.endpoint.removeprefix("ipc://")
        return path != self.endpoint and not os.path.exists(path)

    def reload(self) -> None:
        """Read the list of sensors again."""
        if self._keys:
            self._allowed = keys.allowed_sensors(self._keys)

    def callback(self, _domain: str, key: bytes) -> bool:
        """ZeroMQ's question at each handshake: may this key come in?"""
        if key.decode() not in self._allowed:
            self.refuse(f"the key {key.decode()} is not listed")
        return key.decode() in self._allowed

    def proven_name(self, frame: zmq.Frame) -> str | None:
        """Whose key a message came under; None on a local socket."""
        if not self._keys:
            return None
        name = self._allowed.get(str(frame.get("User-Id")))
        if name is None:
            raise NidsError("this sensor's key is no longer listed")
        return name

    def refuse(self, cause: str) -> None:
        """Count a refusal. A stranger must not be able to fill the journal."""
        self.refused += 1
        if time.monotonic() >= self._warned_at:
            self._warned_at = time.monotonic() + WARNING_SECONDS
            log.warning("refused a peer (%d so far): %s", self.refused, cause)

    def close(self) -> None:
        self.socket.close()
        if self._guard:
            self._guard.stop()
