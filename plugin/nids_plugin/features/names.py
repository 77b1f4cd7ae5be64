"""Gives each flow its destination's name, and says what happened inside it.

A name is, in this order, the SNI or the Host of the connection (through a proxy, the CONNECT
target), or the query whose answer was the destination's address. Two tables of a fixed size
remember the open connections and the latest answers, so any number of names takes the same memory.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nids_plugin import arrays
from nids_plugin.events import EVENT, FAILED, HAS_REFERRER, LOG, SELF_SIGNED, Events
from nids_plugin.features.domains import DOT, text_key
from nids_plugin.features.slots import claim, find, mix, new_buckets, set_worth
from nids_plugin.flows import Flows
from nids_plugin.kernels import Number, inner, kernel
from nids_plugin.readers.addresses import parse_addresses

NAME_BYTES = 64  # a longer name loses its first labels
SLOTS = {"connections": 1 << 14, "answers": 1 << 15}
# An entry that a connection has used outlasts this many rows more than one that none has used, so
# a flood of look-ups does not make the names of real destinations unknown.
_ROWS_FOR_USE = 1 << 22

# The bits of `marks`.
RESOLVED = 1 << 0  # a DNS answer held the destination's address
STATED = 1 << 1  # the client itself gave the name, as its SNI or Host
BY_ADDRESS = 1 << 2  # where a name belongs, the client gave an address
PROXIED = 1 << 3
TLS = 1 << 4
UNTRUSTED = 1 << 5  # the certificate is self-signed
HTTP = 1 << 6
POSTED = 1 << 7
REFERRED = 1 << 8
BROWSER = 1 << 9  # the User-Agent claims to be a browser's
SCRIPTED = 1 << 10  # it is the default of a language's HTTP library, or of a shell's

_SCRIPT_AGENTS = r"(?i)^(python|go-http|curl|wget|java/|ruby|libwww|node|axios|reqwest)|powershell"

NAMING = np.dtype(
    [
        ("key", "u8"),  # of the name; 0 if there is none
        ("events", "u2"),  # inside the connection so far, up to the most that fit
        ("failures", "u2"),  # those of them that failed
        ("logs", "u2"),  # a bit for each of LOGS that had one
        ("marks", "u2"),
        ("name", "u1", NAME_BYTES),  # padded with zeros
    ]
)
_MOST_EVENTS = np.iinfo(np.uint16).max
_ANSWER = np.dtype([("event", "i8"), ("hi", "u8"), ("lo", "u8")])
_DNS, _SSL, _X509, _HTTP = LOG["dns"], LOG["ssl"], LOG["x509"], LOG["http"]


class Named(NamedTuple):
    """A NAMING for each flow of a batch, and one for each event: its connection's, until then."""

    flows: np.ndarray
    events: np.ndarray


def name_text(name: np.ndarray) -> str:
    """A stored name as text."""
    return name.tobytes().rstrip(b"\0").decode(errors="replace")


class Names:
    """Follows one sensor's stream."""

    def __init__(self) -> None:
        self.state = {"count": np.zeros(1, np.int64)}
        for table, slots in SLOTS.items():
            self.state[f"{table}.buckets"] = new_buckets(slots)
            self.state[f"{table}.records"] = np.zeros(slots, NAMING)

    def take(self, flows: Flows) -> Named | None:
        """Name the next batch. None as long as the stream has had no event: that costs nothing."""
        events = flows.events
        if events is None:
            if not self.state["count"][0]:
                return None
            events = Events.of(np.zeros(0, EVENT))
        named = Named(np.zeros(len(flows), NAMING), np.zeros(len(events), NAMING))
        named.events["marks"] = _marks(events)
        _follow(
            self.state["count"], self.state["connections.buckets"],
            self.state["connections.records"], self.state["answers.buckets"],
            self.state["answers.records"], np.ascontiguousarray(flows.rows),
            np.ascontiguousarray(events.rows), *arrays.text_buffers(events.name),
            *arrays.text_buffers(events.detail), _answers(events), named.flows, named.events,
        )  # fmt: skip
        return named


def _addresses(texts: pa.Array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The halves of each text, and whether it is an address at all."""
    hi, lo = np.zeros(len(texts), np.int64), np.zeros(len(texts), np.int64)
    bad = np.zeros(len(texts), bool)
    parse_addresses(*arrays.text_buffers(texts), hi, lo, bad)
    return hi.view(np.uint64), lo.view(np.uint64), ~bad


def _matches(texts: pa.Array, pattern: str) -> np.ndarray:
    return arrays.values(pc.match_substring_regex(texts, pattern).cast(pa.uint8()), np.uint8, 0) > 0


def _marks(events: Events) -> np.ndarray:
    """What each handshake and request shows by itself."""
    marks = np.zeros(len(events), np.uint16)
    log, flags = events.rows["log"], events.rows["flags"]
    marks[log == _SSL] |= TLS
    marks[(flags & SELF_SIGNED) != 0] |= UNTRUSTED
    web = np.flatnonzero((log == _SSL) | (log == _HTTP))
    if len(web):
        names = arrays.take(events.name, web)
        is_address = _addresses(names)[2]
        marks[web[is_address]] |= BY_ADDRESS
        marks[web[~is_address & (np.diff(arrays.text_buffers(names)[0]) > 0)]] |= STATED
    http = np.flatnonzero(log == _HTTP)
    if len(http):
        method, path, agent = (
            arrays.take(text, http) for text in (events.action, events.detail, events.agent)
        )
        tunnel = _matches(method, "^CONNECT$")
        marks[http[tunnel | _matches(path, "^https?://")]] |= PROXIED
        marks[http[~tunnel]] |= HTTP
        marks[http[_matches(method, "^(POST|PUT)$")]] |= POSTED
        marks[http[(flags[http] & HAS_REFERRER) != 0]] |= REFERRED
        marks[http[_matches(agent, "^Mozilla/")]] |= BROWSER
        marks[http[_matches(agent, _SCRIPT_AGENTS)]] |= SCRIPTED
    return marks


def _answers(events: Events) -> np.ndarray:
    """The addresses in the DNS answers, in the order of their events."""
    dns = np.flatnonzero(events.rows["log"] == _DNS)
    if not len(dns):
        return np.zeros(0, _ANSWER)
    lists = pc.split_pattern(arrays.take(events.detail, dns), ",")
    hi, lo, is_address = _addresses(lists.flatten())
    answers = np.zeros(len(hi), _ANSWER)
    answers["event"] = dns[arrays.values(pc.list_parent_indices(lists), np.int64, 0)]
    answers["hi"], answers["lo"] = hi, lo
    return answers[is_address]


@inner
def _connection_key(row: np.void) -> Number:
    ends = mix(mix(row["src_hi"], row["src_lo"]), mix(row["dst_hi"], row["dst_lo"]))
    ports = np.int64(row["src_port"]) << 16 | np.int64(row["dst_port"])
    return mix(ends, ports)  # no VLAN: Zeek logs it in conn.log alone


@inner
def _set_name(naming: np.void, text: np.ndarray, start: int, end: int) -> None:
    if end - start > NAME_BYTES:
        start = end - NAME_BYTES
        for at in range(start - 1, end - 1):
            if text[at] == DOT:
                start = at + 1
                break
    naming["key"] = text_key(text, start, end)
    for at in range(NAME_BYTES):
        naming["name"][at] = text[start + at] if start + at < end else 0


@inner
def _add_answer(
    naming: np.void, key: int, buckets: np.ndarray, answers: np.ndarray, count: int
) -> None:
    """Add what DNS has said of the address with this key."""
    slot = find(buckets, key)
    if slot < 0 or naming["marks"] & PROXIED:  # the proxy's address says nothing
        return
    answers[slot]["events"] = 1  # it has been used
    set_worth(buckets, slot, count + _ROWS_FOR_USE)
    naming["marks"] |= RESOLVED
    if not naming["key"]:
        naming["key"] = answers[slot]["key"]
        for at in range(NAME_BYTES):
            naming["name"][at] = answers[slot]["name"][at]


@kernel()
def _follow(
    counter: np.ndarray, open_buckets: np.ndarray, connections: np.ndarray,
    answer_buckets: np.ndarray, answers: np.ndarray, flows: np.ndarray, events: np.ndarray,
    name_at: np.ndarray, names: np.ndarray, detail_at: np.ndarray, details: np.ndarray,
    new_answers: np.ndarray, of_flows: np.ndarray, of_events: np.ndarray,
) -> None:  # fmt: skip
    """Go through the flows and the events in the stream's order."""
    blank = np.zeros(1, NAMING)
    count, flow, at, answer = counter[0], 0, 0, 0
    while flow < len(flows) or at < len(events):
        if at == len(events) or (flow < len(flows) and flow < events[at]["position"]):
            row = flows[flow]
            if count:  # flows before the first event are not counted, whatever their batch
                count += 1
            slot = find(open_buckets, _connection_key(row))
            if slot >= 0:
                of_flows[flow] = connections[slot]
                if not row["open"]:
                    connections[slot] = blank[0]
                    set_worth(open_buckets, slot, 1)
            address = mix(row["dst_hi"], row["dst_lo"])
            _add_answer(of_flows[flow], address, answer_buckets, answers, count)
            flow += 1
            continue

        count += 1
        event, marks = events[at], of_events[at]["marks"]
        while answer < len(new_answers) and new_answers[answer]["event"] == at:
            address = mix(new_answers[answer]["hi"], new_answers[answer]["lo"])
            slot, new = claim(answer_buckets, address)
            if new:
                answers[slot] = blank[0]
            _set_name(answers[slot], names, name_at[at], name_at[at + 1])
            set_worth(answer_buckets, slot, count + _ROWS_FOR_USE * answers[slot]["events"])
            answer += 1
        # The answers' table also holds the ids of self-signed certificates.
        if event["log"] in (_SSL, _X509) and detail_at[at + 1] > detail_at[at]:
            certificate = mix(text_key(details, detail_at[at], detail_at[at + 1]), _X509)
            if marks & UNTRUSTED or find(answer_buckets, certificate) >= 0:
                set_worth(
                    answer_buckets, claim(answer_buckets, certificate)[0], count + _ROWS_FOR_USE
                )
                marks |= UNTRUSTED
        if event["src_port"]:  # x509 and dhcp events belong to no connection
            slot, new = claim(open_buckets, _connection_key(event))
            if new:
                connections[slot] = blank[0]
            inside = connections[slot]
            # Look-ups from ever new ports must not push the other connections out.
            set_worth(open_buckets, slot, count + _ROWS_FOR_USE * (event["log"] != _DNS))
            if inside["events"] < _MOST_EVENTS:
                inside["events"] += 1
                inside["failures"] += event["outcome"] == FAILED
            inside["logs"] |= 1 << event["log"]
            inside["marks"] |= marks
            if marks & STATED or (marks & PROXIED and marks & BY_ADDRESS):
                _set_name(inside, names, name_at[at], name_at[at + 1])
            of_events[at] = inside
            address = mix(event["dst_hi"], event["dst_lo"])
            _add_answer(of_events[at], address, answer_buckets, answers, count)
        at += 1
    counter[0] = count
