"""What one flow says by itself, put so that Zeek and Suricata agree on it."""

from __future__ import annotations

import numpy as np

from nids_plugin.features.slots import mix
from nids_plugin.flows import ICMP, ICMP6, LOCAL, STATE, TCP, UDP
from nids_plugin.kernels import Number, kernel

# How a flow ended. The first two are failures.
OUTCOMES = ("unanswered", "refused", "complete", "reset", "open")
UNANSWERED, REFUSED, COMPLETE, RESET, OPEN = range(5)

# Kinds of service, by the responder's port. A port's number itself says little on another network.
SERVICES = {
    "login": (21, 22, 23, 110, 139, 143, 445, 2222, 2323, 3389, 5900, 5985),
    "database": (1433, 1521, 3306, 5432, 6379, 9200, 11211, 27017),
    "web": (80, 8000, 8008, 8080, 8081, 8888),
    "tls": (443, 8443),
    "dns": (53, 853),
    "upkeep": (
        25, 67, 68, 88, 123, 161, 162, 389, 465, 514, 546, 547, 587, 636, 993, 995, 1812, 1883,
        3478, 5060, 5222, 5223, 5228, 8883, 9100, 10050, 10051,
    ),
    "industrial": (102, 502, 1911, 2404, 4840, 9600, 20000, 44818, 47808),
    "discovery": (137, 138, 427, 1900, 3702, 5351, 5353, 5355),
}  # fmt: skip
_SERVICE_OF = np.full(1 << 16, -1, np.int8)
for _kind, _ports in enumerate(SERVICES.values()):
    _SERVICE_OF[list(_ports)] = _kind

# Columns that are log2(1 + value / unit), with their units.
UNITS = {
    "duration": 0.001,
    "src_packets": 1.0,
    "dst_packets": 1.0,
    "src_bytes": 1.0,
    "dst_bytes": 1.0,
    "src_packet_size": 1.0,
    "dst_packet_size": 1.0,
}
_FLAGS = ("tcp", "udp", "icmp", "stray", "reply_only", "to_group", "src_local", "dst_local")
OWN_COLUMNS = (*UNITS, *_FLAGS, "high_port", *OUTCOMES, *(f"{name}_port" for name in SERVICES))
_FIRST_OUTCOME = OWN_COLUMNS.index(OUTCOMES[0])
_FIRST_SERVICE = _FIRST_OUTCOME + len(OUTCOMES)

TRAITS = np.dtype(
    [
        ("start", "f8"),  # on the detector's clock
        ("clock", "f8"),
        ("src", "u8"),  # keys, for the tables
        ("dst", "u8"),
        ("port", "u4"),  # protocol and port together
        ("outcome", "u1"),
        ("reply_only", "u1"),  # replies to requests that were never seen
        ("half_seen", "u1"),  # a conversation of which the sensor missed one side
        ("talked", "u1"),  # a TCP conversation, whole or not
    ]
)

_S0, _SF, _REJ, _OTH = STATE["S0"], STATE["SF"], STATE["REJ"], STATE["OTH"]
_RSTO, _RSTR, _RSTRH, _S1 = STATE["RSTO"], STATE["RSTR"], STATE["RSTRH"], STATE["S1"]
_S2, _S3 = STATE["S2"], STATE["S3"]
_ICMP_REQUESTS = (8, 13, 15, 17, 128, 135)
_SMALLEST_PACKET = 46  # Suricata counts Ethernet's padding, and Zeek does not


@kernel(inline="always")
def log2p(x: Number) -> Number:
    """log2(1 + x), straight between powers of two: quick, and the same on every CPU."""
    bits = np.float32(np.float32(x) + np.float32(1)).view(np.int32)
    return np.float32(bits - (127 << 23)) * np.float32(2.0**-23)


def undo_log2p(y: float) -> float:
    """The x that gave y."""
    return 2 ** (y // 1) * (1 + y % 1) - 1


@kernel(inline="always")
def _orient(row: np.void, trait: np.void) -> None:
    """Make the sender the originator, and fill in a side that the sensor missed."""
    packets = row["src_packets"] + row["dst_packets"]
    size = row["src_bytes"] + row["dst_bytes"]
    one_way = row["src_packets"] == 0 or row["dst_packets"] == 0
    # Nobody sends TCP data in several packets without an answer; probes and retries are bare.
    bare = 84 if row["src_hi"] else 64
    trait["talked"] = row["proto"] == TCP and packets >= 4 and size > bare * packets + 100
    trait["half_seen"] = one_way and (trait["talked"] or row["bad_checksum"])
    trait["reply_only"] = False
    asked = row["proto"] != UDP and (row["proto"] != TCP or row["state"] == _S0)
    if trait["half_seen"]:
        row["src_packets"] = row["dst_packets"] = max(packets, 1)
        row["src_bytes"] = row["dst_bytes"] = size
        row["state"] = _SF
    elif one_way and row["dst_packets"] > 0:  # Zeek took a reflected packet for a reply
        row["src_hi"], row["dst_hi"] = row["dst_hi"], row["src_hi"]
        row["src_lo"], row["dst_lo"] = row["dst_lo"], row["src_lo"]
        row["src_local"], row["dst_local"] = row["dst_local"], row["src_local"]
        row["src_packets"], row["src_bytes"] = packets, size
        row["dst_packets"] = row["dst_bytes"] = 0
        trait["reply_only"] = True
    elif one_way and row["src_port"] < 1024 <= row["dst_port"] and not asked:
        row["src_port"], row["dst_port"] = row["dst_port"], row["src_port"]  # as Zeek has them
        trait["reply_only"] = True
    elif row["proto"] in (ICMP, ICMP6):
        trait["reply_only"] = row["src_port"] not in _ICMP_REQUESTS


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
def describe(rows: np.ndarray, traits: np.ndarray, features: np.ndarray) -> None:
    """Orient the rows in place, and fill in their traits and the OWN_COLUMNS of `features`."""
    for i in range(len(rows)):
        row, trait, out = rows[i], traits[i], features[i]
        _orient(row, trait)
        proto = row["proto"]
        ported, icmp = proto in (TCP, UDP), proto in (ICMP, ICMP6)
        port = row["src_port"] if icmp else row["dst_port"]
        trait["src"] = mix(row["src_hi"], row["src_lo"])
        trait["dst"] = mix(row["dst_hi"], row["dst_lo"])
        trait["port"] = np.uint32(proto) << 16 | port
        trait["outcome"] = _outcome(row)

        sent = max(row["src_bytes"], _SMALLEST_PACKET * row["src_packets"])
        received = max(row["dst_bytes"], _SMALLEST_PACKET * row["dst_packets"])
        last_bytes = row["dst_lo"] & np.uint64(0xFFFFFFFF)
        if row["dst_hi"] == 0:  # multicast, or the broadcast address of a small local network
            to_group = last_bytes >> np.uint64(28) == 14 or last_bytes == 0xFFFFFFFF
            if proto == UDP and row["dst_local"] == LOCAL:
                to_group |= last_bytes & np.uint64(255) == 255
        else:
            to_group = row["dst_hi"] >> np.uint64(56) == 255

        out[0] = log2p(min(row["duration"], 4096.0) * 1000)
        out[1] = log2p(min(row["src_packets"], 4096))
        out[2] = log2p(min(row["dst_packets"], 4096))
        out[3] = log2p(min(sent, 2.0**22))
        out[4] = log2p(min(received, 2.0**22))
        out[5] = log2p(min(sent / max(row["src_packets"], 1), 1500))
        out[6] = log2p(min(received / max(row["dst_packets"], 1), 1500))
        out[7], out[8], out[9] = proto == TCP, proto == UDP, icmp
        out[10] = proto == TCP and trait["outcome"] <= REFUSED and row["state"] not in (_S0, _REJ)
        out[11], out[12] = trait["reply_only"], to_group
        out[13], out[14] = row["src_local"] == LOCAL, row["dst_local"] == LOCAL
        out[15] = ported and port >= 1024
        for column in range(_FIRST_OUTCOME, len(OWN_COLUMNS)):
            out[column] = 0
        out[_FIRST_OUTCOME + trait["outcome"]] = 1
        if ported and _SERVICE_OF[port] >= 0:
            out[_FIRST_SERVICE + _SERVICE_OF[port]] = 1
