"""Suricata's flow events, translated into what Zeek would have logged."""

from __future__ import annotations

import re

import numpy as np
import pyarrow as pa

from nids_plugin.flows import ICMP, ICMP6, ROW, STATE, TCP, UDP, Flows
from nids_plugin.readers.columns import LAST_VLAN, Columns
from nids_plugin.readers.services import service_code
from nids_plugin.readers.zeek import protocol

_COUNTS = ("pkts_toserver", "bytes_toserver", "pkts_toclient", "bytes_toclient")
SCHEMA = pa.schema(
    {
        **dict.fromkeys(("event_type", "src_ip", "dest_ip", "proto", "app_proto"), pa.string()),
        **dict.fromkeys(("src_port", "dest_port", "icmp_type", "icmp_code"), pa.float64()),
        "flow_id": pa.uint64(),
        "vlan": pa.list_(pa.int64()),
        "flow": pa.struct(
            dict.fromkeys(_COUNTS, pa.float64())
            | dict.fromkeys(("start", "end", "state"), pa.string())
        ),
        "tcp": pa.struct({"tcp_flags_ts": pa.string(), "tcp_flags_tc": pa.string()}),
    }
)
REQUIRED = tuple(f"flow_{name}" for name in _COUNTS)

ETHERNET_HEADER, VLAN_TAG = 14, 4
FIN, SYN, RST, PSH, ACK = 0x01, 0x02, 0x04, 0x08, 0x10
_SIDES = (("src", "src", "toserver"), ("dst", "dest", "toclient"))
# In the responder's port Zeek logs the type of an ICMP message's counterpart, or else its code.
_ICMP_PAIRS = {
    ICMP: ((8, 0), (10, 9), (13, 14), (15, 16), (17, 18)),
    ICMP6: ((128, 129), (130, 131), (133, 134), (135, 136), (139, 140), (144, 145)),
}


def to_flows(columns: Columns) -> Flows:
    """The good rows among flow events."""
    rows = np.zeros(len(columns), ROW)
    rows["ts"] = columns.time("flow_start")  # `timestamp` is when the event was written
    rows["duration"] = np.maximum(columns.time("flow_end") - rows["ts"], 0).round(6)
    rows["proto"] = columns.coded("proto", protocol)
    tcp, udp = rows["proto"] == TCP, rows["proto"] == UDP
    flags = [columns.coded(f"tcp_tcp_flags_{way}", _flags) for way in ("ts", "tc")]
    framing = ETHERNET_HEADER + VLAN_TAG * _vlan_tags(columns)
    for (side, role, way), sent in zip(_SIDES, flags, strict=True):
        rows[f"{side}_hi"], rows[f"{side}_lo"] = columns.address(f"{role}_ip")
        rows[f"{side}_port"] = columns.number(f"{role}_port", high=65535)
        rows[f"{side}_packets"] = packets = columns.number(f"flow_pkts_{way}")
        size = np.maximum(columns.number(f"flow_bytes_{way}") - framing * packets, 0)
        # Ethernet pads to 46 bytes. A bare TCP packet has 40, and a short SYN mostly 44.
        padded = tcp & (size == 46 * packets) & (sent & PSH == 0)
        rows[f"{side}_bytes"] = np.where(padded, np.where(sent & SYN, 44, 40) * packets, size)
    _set_icmp_ports(rows, columns)
    rows["service"] = columns.coded("app_proto", service_code)
    rows["vlan"] = vlan(columns)

    # Suricata counts an ICMP "port unreachable" as an answer, but leaves the flow new.
    unreachable = udp & columns.coded("flow_state", lambda state: state == "new")
    unreachable &= rows["src_packets"] > 0
    rows["dst_packets"][unreachable] = rows["dst_bytes"][unreachable] = 0
    rows["state"] = np.select(
        [tcp, udp & (rows["dst_packets"] == 0), udp & (rows["src_packets"] == 0), udp],
        [_TCP_STATES[flags[0], flags[1]], STATE["S0"], STATE["SHR"], STATE["SF"]],
        STATE["OTH"],
    )
    return columns.good(Flows(rows, columns.text("flow_id")))


def vlan(columns: Columns) -> np.ndarray:
    """The innermost tag."""
    return columns.coded("vlan", _last_tag)


def _last_tag(tags: str) -> int:
    numbers = re.findall(r"\d{1,4}", tags)
    return min(int(numbers[-1]), LAST_VLAN) if numbers else 0


def _vlan_tags(columns: Columns) -> np.ndarray:
    return columns.coded("vlan", lambda text: text.count(",") + 1 if text.strip("[]") else 0)


def _set_icmp_ports(rows: np.ndarray, columns: Columns) -> None:
    kind, code = columns.number("icmp_type", high=255), columns.number("icmp_code", high=255)
    for proto, pairs in _ICMP_PAIRS.items():
        index = np.flatnonzero(rows["proto"] == proto)
        if len(index):
            kinds, ports = kind[index], code[index]
            for one, other in pairs:
                ports[kinds == one], ports[kinds == other] = other, one
            rows["src_port"][index], rows["dst_port"][index] = kinds, ports


def _flags(text: str) -> int:
    try:
        return int(text, 16) & (FIN | SYN | RST | PSH | ACK)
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
