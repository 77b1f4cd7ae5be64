"""The first and last rows of a log, in words."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from nids_plugin.detector.incidents.parties import PROTOCOLS
from nids_plugin.errors import printable
from nids_plugin.events import FAILED, LOGS, SUCCEEDED, Events
from nids_plugin.flows import CONN_STATES, Flows, address_text
from nids_plugin.output.report.evidence.exhibits import Sample
from nids_plugin.phrases import count, moment, size, span

AT_EACH_END = 3
_LONGEST_CELL = 120
_OUTCOMES = {SUCCEEDED: "succeeded", FAILED: "failed"}
# What each log's text columns hold, where the event table's own name for them would not say.
_TITLES = {
    "dns": {"name": "query", "action": "type", "detail": "answers"},
    "ssl": {"name": "server name", "action": "validation", "detail": "certificate",
            "user": "subject", "agent": "issuer"},
    "http": {"name": "host", "action": "method", "detail": "path", "agent": "user agent"},
    "ssh": {"agent": "client"},
    "dce_rpc": {"name": "endpoint", "action": "operation", "detail": "pipe"},
    "kerberos": {"name": "service", "action": "request", "detail": "error"},
    "ntlm": {"name": "server", "detail": "domain", "agent": "client"},
    "smb_mapping": {"name": "share", "action": "type"},
    "smb_files": {"name": "share", "detail": "file"},
}  # fmt: skip

Cells = dict[str, str]


class Ends:
    """Keeps the earliest and the latest rows of one log."""

    def __init__(self) -> None:
        self.total = 0
        self._kept: list[tuple[float, Cells]] = []

    def add(self, times: np.ndarray, cells_of: Callable[[int], Cells]) -> None:
        self.total += len(times)
        places = _both_ends(np.argsort(times, kind="stable").tolist())
        found = [(float(times[at]), cells_of(at)) for at in places]
        self._kept = _both_ends(sorted(self._kept + found, key=lambda row: row[0]))

    def sample(self, log: str) -> Sample:
        rows = [cells for _, cells in self._kept]
        columns = [name for name in rows[0] if any(row[name] for row in rows)]
        which = f"the first and last {AT_EACH_END} of " if self.total > len(rows) else ""
        title = f"{log}.log: {which}{count(self.total, 'row')}"
        return Sample(title, columns, [[row[name] for name in columns] for row in rows])


def _both_ends(items: list) -> list:
    return items if len(items) <= 2 * AT_EACH_END else items[:AT_EACH_END] + items[-AT_EACH_END:]


def flow_cells(flows: Flows, at: int) -> Cells:
    row = flows.rows[at]
    return {
        **_connection(row, flows.uid[at].as_py()),
        "state": CONN_STATES[row["state"]],
        "lasted": span(row["duration"]),
        "sent": size(row["src_bytes"]),
        "received": size(row["dst_bytes"]),
    }


def event_cells(events: Events, at: int) -> Cells:
    row = events.rows[at]
    texts = {name: column[at].as_py() for name, column in events.texts.items()}
    cells, titles = _connection(row, texts.pop("uid")), _TITLES.get(LOGS[row["log"]], {})
    cells |= {titles.get(name, name): printable(t, _LONGEST_CELL) for name, t in texts.items()}
    cells["outcome"] = _OUTCOMES.get(row["outcome"], "")
    cells["status"] = str(row["status"] or "")
    return cells


def _connection(row: np.void, uid: str) -> Cells:
    return {
        "time": moment(row["ts"]),
        "uid": printable(uid, _LONGEST_CELL),
        "from": address_text(row["src_hi"], row["src_lo"]),
        "to": address_text(row["dst_hi"], row["dst_lo"]),
        "port": port_text(row["dst_port"], row["proto"]),
    }


def port_text(port: int, proto: int) -> str:
    return f"{port}/{PROTOCOLS[proto]}" if proto in PROTOCOLS else str(port)
