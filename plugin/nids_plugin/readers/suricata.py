"""Suricata's flow events, translated into what Zeek would have logged."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from nids_plugin.flows import ICMP, ICMP6, ROW, STATE, TCP, UDP, Flows
from nids_plugin.readers.columns import Columns
from nids_plugin.readers.services import service_code
from nids_plugin.readers.sources import Field, Source, number, text
from nids_plugin.readers.zeek import innermost_vlan, protocol, set_endpoints

_COUNTS = ("pkts_toserver", "bytes_toserver", "pkts_toclient", "bytes_toclient")

# What every event says of its connection, under Zeek's names.
CONNECTION = {
    "ts": text("timestamp"),
    "uid": (Field("flow_id", pa.uint64()),),
    "id_orig_h": text("src_ip"),
    "id_orig_p": number("src_port"),
    "id_resp_h": text("dest_ip"),
    "id_resp_p": number("dest_port"),
    "proto": text("proto"),
    "vlan": (Field("vlan[]", pa.int64()),),
}
FLOW = Source(
    "conn",
    {
        **CONNECTION,
        "ts": text("flow.start"),  # `timestamp` is when the event was written
        "end": text("flow.end"),
        "state": text("flow.state"),
        "service": text("app_proto"),
        "icmp_type": number("icmp_type"),
        "icmp_code": number("icmp_code"),
        "flags_toserver": text("tcp.tcp_flags_ts"),
        "flags_toclient": text("tcp.tcp_flags_tc"),
        **{name: number(f"flow.{name}") for name in _COUNTS},
    },
    required=_COUNTS,
    event_types=("flow", ""),  # a record of no type is kept, to be counted as bad
)

ETHERNET_HEADER, VLAN_TAG = 14, 4
BARE_TCP, BARE_TCP6 = 40, 60  # the IP and TCP headers, with no options or data
MOST_PROBES = 3  # of one port; a longer exchange of bare packets keeps an old connection alive
FIN, SYN, RST, PSH, ACK = 0x01, 0x02, 0x04, 0x08, 0x10
_SIDES = (("src", "toserver"), ("dst", "toclient"))
# In the responder's port Zeek logs the type of an ICMP message's counterpart, or else its code.
_ICMP_PAIRS = {
    ICMP: ((8, 0), (10, 9), (13, 14), (15, 16), (17, 18)),
    ICMP6: ((128, 129), (130, 131), (133, 134), (135, 136), (139, 140), (144, 145)),
}


def to_flows(columns: Columns) -> Flows:
    """The good rows among flow events."""
    rows = np.zeros(len(columns), ROW)
    rows["ts"] = columns.time("ts")
    rows["duration"] = np.maximum(columns.time("end") - rows["ts"], 0).round(6)
    set_endpoints(rows, columns)
    rows["proto"] = columns.coded("proto", protocol)
    tcp, udp = rows["proto"] == TCP, rows["proto"] == UDP
    flags = [columns.coded(f"flags_{way}", _flags) for _, way in _SIDES]
    framing = ETHERNET_HEADER + VLAN_TAG * _vlan_tags(columns)
    for (side, way), sent in zip(_SIDES, flags, strict=True):
        rows[f"{side}_packets"] = packets = columns.number(f"pkts_{way}")
        size = np.maximum(columns.number(f"bytes_{way}") - framing * packets, 0)
        # Ethernet pads to 46 bytes. A bare TCP packet has 40, and a short SYN mostly 44.
        padded = tcp & (size == 46 * packets) & (sent & PSH == 0)
        rows[f"{side}_bytes"] = np.where(padded, np.where(sent & SYN, 44, 40) * packets, size)
    _set_icmp_ports(rows, columns)
    rows["service"] = columns.coded("service", service_code)
    rows["vlan"] = columns.coded("vlan", innermost_vlan)

    # Suricata counts an ICMP "port unreachable" as an answer, but leaves the flow new.
    unreachable = udp & columns.coded("state", lambda state: state == "new")
    unreachable &= rows["src_packets"] > 0
    rows["dst_packets"][unreachable] = rows["dst_bytes"][unreachable] = 0
    refused = tcp & (flags[0] == 0) & (flags[1] == 0) & _each_drew_a_reset(rows)
    rows["state"] = np.select(
        [refused, tcp, udp & (rows["dst_packets"] == 0), udp & (rows["src_packets"] == 0), udp],
        [STATE["RSTRH"], _TCP_STATES[flags[0], flags[1]], STATE["S0"], STATE["SHR"], STATE["SF"]],
        STATE["OTH"],
    )
    return columns.good(Flows(rows, columns.text("uid")))


def _each_drew_a_reset(rows: np.ndarray) -> np.ndarray:
    """Whether a flow looks like probes that were each answered with a bare RST.

    Suricata keeps no session, and so no flags, for a flow that starts without a SYN. Zeek logs a
    refused ACK or null probe as RSTRH and a refused FIN as RSTR; here they look alike.
    """
    probes = rows["src_packets"]
    size = np.where(rows["dst_hi"] != 0, BARE_TCP6, BARE_TCP) * probes
    bare = (rows["src_bytes"] == size) & (rows["dst_bytes"] == size)
    return bare & (rows["dst_packets"] == probes) & (probes > 0) & (probes <= MOST_PROBES)


def _vlan_tags(columns: Columns) -> np.ndarray:
    return columns.coded("vlan", lambda tags: tags.count(",") + 1 if tags else 0)


def _set_icmp_ports(rows: np.ndarray, columns: Columns) -> None:
    kind, code = columns.number("icmp_type", high=255), columns.number("icmp_code", high=255)
    for proto, pairs in _ICMP_PAIRS.items():
        index = np.flatnonzero(rows["proto"] == proto)
        if len(index):
            kinds, ports = kind[index], code[index]
            for one, other in pairs:
                ports[kinds == one], ports[kinds == other] = other, one
            rows["src_port"][index], rows["dst_port"][index] = kinds, ports


def _flags(digits: str) -> int:
    try:
        return int(digits, 16) & (FIN | SYN | RST | PSH | ACK)
    except ValueError:
        return 0


def _tcp_state(orig: int, resp: int) -> str:
    """Zeek's state for a connection in which each side sent these flags."""
    if orig & SYN and not resp & SYN:
        if resp & RST:
            return "REJ"
        if orig & RST:
            return "RSTOS0"
        if orig & FIN:
            return "SH"
        return "OTH" if resp or orig & ACK else "S0"
    if orig & resp & FIN:
        return "SF"
    if not orig:
        return "RSTRH" if resp & RST else "SHR" if resp & FIN else "OTH"
    if resp & RST:
        return "RSTR"
    if orig & RST:
        return "RSTO" if resp else "RSTOS0"
    if not resp:
        return "SH" if orig & FIN else "OTH"
    if not orig & SYN:
        return "OTH"
    return "S2" if orig & FIN else "S3" if resp & FIN else "S1"


_TCP_STATES = np.array(
    [[STATE[_tcp_state(orig, resp)] for resp in range(32)] for orig in range(32)]
)
