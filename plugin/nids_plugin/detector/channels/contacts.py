"""The flows, handshakes and requests that belong to a channel, in one table."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from nids_plugin import arrays
from nids_plugin.detector.channels.ports import CHATTER, USES
from nids_plugin.events import LOG, Events
from nids_plugin.features.column import log2p
from nids_plugin.features.facts import has_failed
from nids_plugin.features.maker import COLUMNS, Described
from nids_plugin.features.names import PROXIED
from nids_plugin.flows import LOCAL, NO_SERVICE, SERVICE, STATE, TCP, UDP, Flows
from nids_plugin.kernels import kernel

IsInside = Callable[[np.ndarray, np.ndarray], np.ndarray]

FLOW, HANDSHAKE, REQUEST = range(3)

# The bits of `marks`. The low 16 are those of `features.names`.
INSIDE = 1 << 16  # the destination is on a home network
HALF_SEEN = 1 << 17  # the sensor missed one side
WEB_PROTOCOL = 1 << 18  # the sensor recognised HTTP, TLS or QUIC
OTHER_PROTOCOL = 1 << 19  # it recognised something else
MIDSTREAM = 1 << 20  # the sensor did not see the connection open
OPEN = 1 << 21  # more rows of this connection will come
UPDATE = 1 << 22  # there has been one before
ANSWERED = 1 << 23

# A failed connection counts once its host has tried that service about this often in a few hours.
_RETRIES, _TRIES_COLUMN = 4, COLUMNS.index("channel.flows_slow")
_BULKY = 1e6  # bytes sent, from which name or time traffic is worth following as an upload
_WEB_SERVICES = (SERVICE["http"], SERVICE["tls"], SERVICE["quic"])
_NO_EXCUSE = (NO_SERVICE, SERVICE["irc"])  # bots are among the last users of IRC
_OTH = STATE["OTH"]

CONTACT = np.dtype(
    [
        ("began", "f8"),  # as the log has it
        ("ts", "f8"),  # these four are for `features.clock`
        ("duration", "f8"),
        ("start", "f8"),
        ("clock", "f8"),
        ("src_hi", "u8"),
        ("src_lo", "u8"),
        ("dst_hi", "u8"),
        ("dst_lo", "u8"),
        ("sent", "f4"),
        ("received", "f4"),
        ("index", "u4"),  # among the batch's flows, or its events
        ("marks", "u4"),
        ("dst_port", "u2"),
        ("vlan", "u2"),
        ("proto", "u1"),
        ("source", "u1"),  # FLOW, HANDSHAKE or REQUEST
    ],
    align=True,
)


@kernel(inline="always")
def stays_inside(marks: int) -> bool:
    """What goes to a proxy on a home network goes on to the outside."""
    return marks & (INSIDE | PROXIED) == INSIDE


def contacts_of(flows: Flows, described: Described, is_inside: IsInside) -> np.ndarray:
    """What local hosts began and got an answer to, or keep trying, in the stream's order.

    Probes and spoofed packets do neither, so a sweep or a flood does not reach the memory.
    """
    found = np.empty(len(flows), CONTACT)
    if len(flows):
        # `described` has pulled in the starts that lie far ahead, as a slow beacon's can.
        began = np.ascontiguousarray(flows.rows["ts"])
        count = _of_flows(described.rows, described.facts, described.conn, began, USES, found)
        found = found[:count]
    if flows.events is None:
        return found
    inner = _of_events(flows.events, is_inside)
    places = np.concatenate([flows.events.rows["position"][inner["index"]], found["index"]])
    return arrays.join_records([inner, found]).take(np.argsort(places, kind="stable"))


@kernel()
def _of_flows(
    rows: np.ndarray, all_facts: np.ndarray, columns: np.ndarray, began: np.ndarray,
    uses: np.ndarray, found: np.ndarray,
) -> int:  # fmt: skip
    count = 0
    for i in range(len(rows)):
        row, facts = rows[i], all_facts[i]
        if row["src_local"] != LOCAL:
            continue
        if has_failed(facts):
            dials = row["proto"] == TCP and row["dst_local"] != LOCAL and not facts["reply_only"]
            if not dials or columns[i, _TRIES_COLUMN] < log2p(_RETRIES):
                continue
        if row["proto"] != TCP and row["proto"] != UDP:
            continue
        if uses[row["dst_port"]] == CHATTER and row["src_bytes"] < _BULKY:
            continue
        contact = found[count]
        count += 1
        contact["began"] = contact["ts"] = began[i]
        contact["duration"] = row["duration"]
        contact["src_hi"], contact["src_lo"] = row["src_hi"], row["src_lo"]
        contact["dst_hi"], contact["dst_lo"] = row["dst_hi"], row["dst_lo"]
        contact["sent"], contact["received"] = row["src_bytes"], row["dst_bytes"]
        contact["dst_port"], contact["vlan"] = row["dst_port"], row["vlan"]
        contact["proto"], contact["source"], contact["index"] = row["proto"], FLOW, i
        marks = INSIDE if row["dst_local"] == LOCAL else 0
        marks |= HALF_SEEN if facts["half_seen"] else 0
        marks |= MIDSTREAM if row["proto"] == TCP and row["state"] == _OTH else 0
        marks |= 0 if has_failed(facts) else ANSWERED
        marks |= OPEN if row["open"] else 0
        marks |= UPDATE if row["update"] else 0
        if row["service"] not in _NO_EXCUSE:
            marks |= WEB_PROTOCOL if row["service"] in _WEB_SERVICES else OTHER_PROTOCOL
        contact["marks"] = marks
    return count


def _of_events(events: Events, is_inside: IsInside) -> np.ndarray:
    log = events.rows["log"]
    index = np.flatnonzero((log == LOG["ssl"]) | (log == LOG["http"]))
    rows = events.rows.take(index)
    ours = is_inside(rows["src_hi"], rows["src_lo"]) & (USES[rows["dst_port"]] != CHATTER)
    index, rows = index[ours], rows[ours]
    found = np.zeros(len(rows), CONTACT)
    for name in ("ts", "src_hi", "src_lo", "dst_hi", "dst_lo", "dst_port", "vlan", "proto"):
        found[name] = rows[name]
    found["began"], found["index"] = rows["ts"], index
    found["sent"], found["received"] = rows["sent"] + rows["uri_length"], rows["received"]
    found["source"] = np.where(rows["log"] == LOG["http"], REQUEST, HANDSHAKE)
    found["marks"] = np.where(is_inside(rows["dst_hi"], rows["dst_lo"]), INSIDE, 0)
    found["marks"] |= WEB_PROTOCOL | ANSWERED
    return found
