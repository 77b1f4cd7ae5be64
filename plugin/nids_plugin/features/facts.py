"""Who sent a flow to whom, and how it ended, put so that Zeek and Suricata agree on it."""

from __future__ import annotations

import numpy as np

from nids_plugin.features.slots import mix
from nids_plugin.flows import ICMP, ICMP6, STATE, TCP, UDP
from nids_plugin.kernels import kernel

# How a flow ended. The first two are failures.
UNANSWERED, REFUSED, COMPLETE, RESET, OPEN = range(5)

FACTS = np.dtype(
    [
        ("start", "f8"),  # on the detector's clock
        ("clock", "f8"),  # that clock when the flow was read
        ("src", "u8"),  # keys, for the tables
        ("dst", "u8"),
        ("port", "u4"),  # the protocol, then the port in the low PORT_BITS
        ("outcome", "u1"),
        ("reply_only", "u1"),  # replies to requests that were never seen
        ("half_seen", "u1"),  # a conversation of which the sensor missed one side
        ("talked", "u1"),  # a TCP conversation, whole or not
        ("repeat", "u1"),  # more of a connection that has had a row: no new flow
        ("placeless", "u1"),  # it cannot be told which of its ends is at home
    ]
)
PORT_BITS = 16
PORT_MASK = (1 << PORT_BITS) - 1
FIRST_HIGH_PORT = 1024
HANDSHAKE = 2  # packets from the source: with no more, it has said nothing
BARE_PACKET = 80  # bytes, at most, in one with no data: IPv6 and TCP with options

_S0, _SF, _REJ, _OTH = STATE["S0"], STATE["SF"], STATE["REJ"], STATE["OTH"]
_RSTR, _RSTRH, _S1 = STATE["RSTR"], STATE["RSTRH"], STATE["S1"]
_S2, _S3 = STATE["S2"], STATE["S3"]
_ICMP_REQUESTS = (8, 13, 15, 17, 128, 135)

# Nobody sends TCP data in several packets without an answer; probes and retries are bare.
_TALK_PACKETS, _TALK_BYTES = 4, 100  # at the least, beyond the headers
_HEADERS_V4, _HEADERS_V6 = 64, 84  # IP and TCP, with the options of a SYN


@kernel(inline="always")
def host_key(hi: int, lo: int, vlan: int) -> int:
    """The same address on two VLANs is two hosts."""
    return mix(mix(hi, lo), vlan) if vlan else mix(hi, lo)


@kernel(inline="always")
def key_of(facts: np.void, src: bool, dst: bool, port: bool) -> int:
    """One key from the chosen parts of a flow."""
    none = np.uint64(0)
    ends = mix(facts["src"] if src else none, facts["dst"] if dst else none)
    return mix(ends, facts["port"]) if port else ends


@kernel(inline="always")
def has_failed(facts: np.void) -> bool:
    return facts["outcome"] <= REFUSED


@kernel(inline="always")
def _orient(row: np.void, facts: np.void) -> None:
    """Make the sender the originator, and fill in a side that the sensor missed."""
    packets = row["src_packets"] + row["dst_packets"]
    size = row["src_bytes"] + row["dst_bytes"]
    one_way = row["src_packets"] == 0 or row["dst_packets"] == 0
    headers = (_HEADERS_V6 if row["src_hi"] else _HEADERS_V4) * packets
    has_data = packets >= _TALK_PACKETS and size > headers + _TALK_BYTES
    facts["talked"] = row["proto"] == TCP and has_data
    facts["half_seen"] = one_way and (facts["talked"] or row["bad_checksum"])
    facts["reply_only"] = False
    asked = row["proto"] != UDP and (row["proto"] != TCP or row["state"] == _S0)
    if facts["half_seen"]:
        row["src_packets"] = row["dst_packets"] = max(packets, 1)
        row["src_bytes"] = row["dst_bytes"] = size
        row["state"] = _SF
    elif one_way and row["dst_packets"] > 0:  # Zeek took a reflected packet for a reply
        row["src_hi"], row["dst_hi"] = row["dst_hi"], row["src_hi"]
        row["src_lo"], row["dst_lo"] = row["dst_lo"], row["src_lo"]
        row["src_local"], row["dst_local"] = row["dst_local"], row["src_local"]
        row["src_packets"], row["src_bytes"] = packets, size
        row["dst_packets"] = row["dst_bytes"] = 0
        facts["reply_only"] = True
    elif one_way and row["src_port"] < FIRST_HIGH_PORT <= row["dst_port"] and not asked:
        row["src_port"], row["dst_port"] = row["dst_port"], row["src_port"]  # as Zeek has them
        facts["reply_only"] = True
    elif row["proto"] in (ICMP, ICMP6):
        facts["reply_only"] = row["src_port"] not in _ICMP_REQUESTS


@kernel(inline="always")
def _outcome(row: np.void) -> int:
    state = row["state"]
    if row["dst_packets"] == 0:
        return UNANSWERED
    if row["proto"] != TCP or state == _SF:
        return COMPLETE
    if state == _REJ or (state in (_RSTR, _RSTRH) and row["dst_packets"] == 1):
        return REFUSED
    return OPEN if state in (_S1, _S2, _S3, _OTH) else RESET


@kernel(error_model="numpy")
def establish(rows: np.ndarray, all_facts: np.ndarray) -> None:
    """Orient the rows in place, and fill in their facts. The clock has filled in the times."""
    for i in range(len(rows)):
        row, facts = rows[i], all_facts[i]
        _orient(row, facts)
        # Zeek logs an ICMP message's type as the originator's port.
        port = row["src_port"] if row["proto"] in (ICMP, ICMP6) else row["dst_port"]
        facts["src"] = host_key(row["src_hi"], row["src_lo"], row["vlan"])
        facts["dst"] = host_key(row["dst_hi"], row["dst_lo"], row["vlan"])
        facts["port"] = np.uint32(row["proto"]) << PORT_BITS | port
        facts["outcome"] = _outcome(row)
