"""The names that inside hosts give themselves in DHCP, Kerberos and NTLM."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from nids_plugin.detector.rules.keys import key_of, text_keys
from nids_plugin.detector.rules.roles import recall
from nids_plugin.detector.rules.selection import Batch, Selection
from nids_plugin.detector.rules.tally import Tally
from nids_plugin.events import LOGS, SUCCEEDED
from nids_plugin.units import DAY, MINUTE

# Higher is better. A lease says who has an address now, and a ticket that a machine knew its own
# password. In NTLM a client says what it likes, and a proxy passes on its users' names.
_TRUST = {"dhcp": 2, "kerberos": 2, "ntlm": 1}
_OUTRANKS_FOR = DAY
_REPEATS_WITHIN = 10 * MINUTE
_HOSTS_KEPT = 16_384
_NAMES_KEPT = 3  # of an address: a notice may be worded after the lease has passed to another

_MACHINE_ACCOUNT = r"^[^/@]+\$($|[/@])"
_HOST_NAME = re.compile(r"[a-z0-9][a-z0-9._-]{0,62}")  # anything else is dropped: clients write it


class Name(NamedTuple):
    text: str
    trust: int
    first_seen: float
    last_seen: float


class HostNames:
    def __init__(self) -> None:
        self._repeats = Tally(1 << 12, _REPEATS_WITHIN)
        self._names: dict[str, list[Name]] = {}  # the latest last
        self.tables = {"repeats": self._repeats}

    def take(self, batch: Batch) -> None:
        events = batch.events(*_TRUST)
        if not len(events):
            return
        log = np.array(LOGS)[events["log"]]
        machine = (events["outcome"] == SUCCEEDED) & events.matches("user", _MACHINE_ACCOUNT)
        named = np.where(log == "kerberos", machine, ~events.matches("agent", "^$"))
        wanted = named & events.inside("src")
        events, log = events.where(wanted), log[wanted]
        user, agent = (text_keys(pc.ascii_lower(events.text(text))) for text in ("user", "agent"))
        repeats = self._repeats.add(key_of(events.src, user, agent), events.ts)
        for at in np.flatnonzero((repeats["entries"] == 1) | (log == "dhcp")).tolist():
            self._learn(events, at, str(log[at]))

    def _learn(self, events: Selection, at: int, log: str) -> None:
        text = events.text_at("user" if log == "kerberos" else "agent", at)
        text = text.partition("$")[0].lower()
        if not _HOST_NAME.fullmatch(text):
            return
        row = events.table[events.index[at]]
        host, now = _host(events.address("src", at), int(row["vlan"])), float(row["ts"])
        names = recall(self._names, host, list, _HOSTS_KEPT)
        name = Name(text, _TRUST[log], now, now)
        if names:
            old = names[-1]
            if old.trust > name.trust and abs(now - old.last_seen) < _OUTRANKS_FOR:
                return
            if old.text == text:
                name = name._replace(first_seen=names.pop().first_seen)
        names[:] = [*names, name][-_NAMES_KEPT:]

    def get(self, address: str, vlan: int, ts: float) -> str | None:
        names = reversed(self._names.get(_host(address, vlan), []))
        return next((name.text for name in names if name.first_seen <= ts), None)

    def save(self) -> dict[str, Any]:
        return {host: list(names) for host, names in self._names.items()}

    def load(self, saved: dict[str, Any]) -> None:
        self._names = {host: [Name(*name) for name in names] for host, names in saved.items()}


def _host(address: str, vlan: int) -> str:
    return f"{address} {vlan}"
