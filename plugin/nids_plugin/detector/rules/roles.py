"""Which hosts are servers, and which have long administered the others."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any, TypeVar

from nids_plugin.units import DAY

# What a host does in the first day that the sensor is watched is its job from then on. What it
# takes up later stays news for a few days: long enough to be read after a weekend.
LEARNING, NEWS_FOR = DAY, 4 * DAY
FORGOTTEN_AFTER = 40 * DAY  # monthly patching is still a job

CLIENTS_OF_A_SERVER = 3  # beside the host that is being judged, and beside administrators
_CLIENTS_KEPT, _SERVERS_KEPT, _ADMINISTRATORS_KEPT = 6, 8192, 2048

Value = TypeVar("Value")


def recall(table: dict[str, Value], key: str, new: Callable[[], Value], most: int) -> Value:
    """A key's value in a bounded table, which forgets the key that was recalled longest ago."""
    table[key] = table.pop(key) if key in table else new()
    if len(table) > most:
        del table[next(iter(table))]
    return table[key]


class Roles:
    """A host is named by any text that tells it from the others."""

    def __init__(self) -> None:
        self.watched_from: float | None = None
        self._clients: dict[str, dict[str, float]] = {}  # of each service: when each last came
        self._administrators: dict[str, list[float]] = {}  # from when it is no news; last seen

    def is_learning(self, now: float) -> bool:
        if self.watched_from is None or now < self.watched_from - LEARNING:  # a clock set back
            self.watched_from = now
        return now < self.watched_from + LEARNING

    def note_client(self, service: str, client: str, now: float) -> None:
        if client not in self._administrators:
            clients = recall(self._clients, service, dict, _SERVERS_KEPT)
            recall(clients, client, float, _CLIENTS_KEPT)
            clients[client] = now

    def is_server(self, service: str, asker: str, now: float) -> bool:
        others = [
            client
            for client, seen in self._clients.get(service, {}).items()
            if client != asker
            and client not in self._administrators
            and abs(now - seen) < FORGOTTEN_AFTER
        ]
        return len(others) >= CLIENTS_OF_A_SERVER

    def note_administering(self, host: str, now: float) -> None:
        times = recall(self._administrators, host, list, _ADMINISTRATORS_KEPT)
        if not times or abs(now - times[1]) >= FORGOTTEN_AFTER:
            times[:] = [now if self.is_learning(now) else now + NEWS_FOR, now]
        times[1] = now

    def is_administrator(self, host: str, now: float) -> bool:
        if host not in self._administrators or self.is_learning(now):
            return False
        known_from, last_seen = self._administrators[host]
        return now >= known_from and abs(now - last_seen) < FORGOTTEN_AFTER

    def save(self) -> dict[str, Any]:
        return {
            "watched_from": self.watched_from,
            "clients": copy.deepcopy(self._clients),
            "administrators": copy.deepcopy(self._administrators),
        }

    def load(self, saved: dict[str, Any]) -> None:
        self.watched_from = saved["watched_from"]
        self._clients = copy.deepcopy(saved["clients"])
        self._administrators = copy.deepcopy(saved["administrators"])
