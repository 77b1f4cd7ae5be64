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

_MACHINE_ACCOUNT = r"^[^/@]+\$($|[/@])"
_HOST_NAME = re.compile(r"[a-z0-9][a-z0-9._-]{0,62}")  # anything else is dropped: clients write it


class Name(NamedTuple):
    text: str
    trust: int
    seen: float


class HostNames:
    def __init__(self) -> None:
        self._repeats = Tally(1 << 12, _REPEATS_WITHIN)
        self._names: dict[str, Name] = {}
        # What the last batch changed, for each host: at which position, and from which name.
        self._changes: dict[str, list[tuple[int, str | None]]] = {}
        self.tables = {"repeats": self._repeats}

    def take(self, batch: Batch) -> None:
        self._changes = {}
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
        host = _host(events.address("src", at), int(row["vlan"]))
        name, old = Name(text, _TRUST[log], float(row["ts"])), self._names.get(host)
        if old and old.trust > name.trust and abs(name.seen - old.seen) < _OUTRANKS_FOR:
            return
        if not old or old.text != text:
            change = (int(row["position"]), old.text if old else None)
            self._changes.setdefault(host, []).append(change)
        recall(self._names, host, lambda: name, _HOSTS_KEPT)
        self._names[host] = name

    def get(self, address: str, vlan: int, position: int | None = None) -> str | None:
        host = _host(address, vlan)
        if position is not None:
            for changed_at, before in self._changes.get(host, ()):
                if changed_at > position:
                    return before
        return self._names[host].text if host in self._names else None

    def save(self) -> dict[str, Any]:
        return dict(self._names)

    def load(self, saved: dict[str, Any]) -> None:
        self._names = {host: Name(*name) for host, name in saved.items()}


def _host(address: str, vlan: int) -> str:
    return f"{address} {vlan}"
