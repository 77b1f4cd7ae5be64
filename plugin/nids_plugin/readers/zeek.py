"""What the columns of Zeek's conn.log, and of our flow.log, mean."""

from __future__ import annotations

import re

import numpy as np
import pyarrow as pa

from nids_plugin import arrays
from nids_plugin.flows import ICMP, ICMP6, LOCAL, REMOTE, ROW, STATE, TCP, UDP, UNSTATED, Flows
from nids_plugin.readers import cicflowmeter, spellings
from nids_plugin.readers.columns import LAST_TIME, LAST_VLAN, Columns, plain_name
from nids_plugin.readers.services import service_code
from nids_plugin.readers.sources import Source, flag, number, text

COUNTS = {
    "src_packets": "orig_pkts",
    "src_bytes": "orig_ip_bytes",
    "dst_packets": "resp_pkts",
    "dst_bytes": "resp_ip_bytes",
}
ENDPOINTS = ("id_orig_h", "id_orig_p", "id_resp_h", "id_resp_p")
_SUMS = {plain_name(name): name for name in cicflowmeter.SUMS}

# What every log says of its connection. Zeek 8 can keep the VLAN in the connection's key.
CONNECTION = {
    "ts": number("ts"),
    "uid": text("uid"),
    "id_orig_h": text("id.orig_h"),
    "id_orig_p": number("id.orig_p"),
    "id_resp_h": text("id.resp_h"),
    "id_resp_p": number("id.resp_p"),
    "proto": text("proto"),
    "vlan": number("inner_vlan", "vlan", "id.ctx.inner_vlan", "id.ctx.vlan"),
}
_ANY_FLOW = {
    **CONNECTION,
    "ip_proto": number("ip_proto"),
    "service": text("service"),
    "history": text("history"),
    "local_orig": flag("local_orig"),
    "local_resp": flag("local_resp"),
}
LABELS = {"label": text("label"), "detailed_label": text("detailed_label", "detailedlabel")}
CONN = Source(
    "conn",
    {
        **_ANY_FLOW,
        "conn_state": text("conn_state"),
        **{name: number(name) for name in ("duration", *COUNTS.values())},
    },
    marks=("conn_state",),
    required=("ts", *ENDPOINTS, "proto", "duration", "conn_state", *COUNTS.values()),
)
FLOW = Source(
    "flow",
    {**_ANY_FLOW, **{name: number(spelt) for name, spelt in _SUMS.items()}},
    marks=("fwd_packets",),
    required=("ts", *ENDPOINTS, "proto", *_SUMS),
)

_PROTOCOLS = {
    "tcp": TCP, "udp": UDP, "icmp": ICMP, "icmp6": ICMP6, "ipv6-icmp": ICMP6, "icmpv6": ICMP6,
    "gre": 47, "esp": 50, "sctp": 132,
}  # fmt: skip
_SIDES = {"t": LOCAL, "true": LOCAL, "1": LOCAL, "f": REMOTE, "false": REMOTE, "0": REMOTE}


def protocol(name: str) -> int:
    """The IP protocol number for a name or a number; 0 if unknown."""
    if name.isdecimal() and len(name) <= 3 and int(name) < 256:
        return int(name)
    return _PROTOCOLS.get(name.lower(), 0)


def innermost_vlan(tags: str) -> int:
    """The last in a list of tags; 0 for none."""
    numbers = re.findall(r"\b\d{1,4}\b", tags.removesuffix(".0"))
    return min(int(numbers[-1]), LAST_VLAN) if numbers else 0


def set_endpoints(rows: np.ndarray, columns: Columns) -> None:
    """Fill in the addresses and ports of flows or events."""
    for side, role in (("src", "orig"), ("dst", "resp")):
        rows[f"{side}_hi"], rows[f"{side}_lo"] = columns.address(f"id_{role}_h")
        rows[f"{side}_port"] = columns.number(f"id_{role}_p", high=65535)


def to_flows(columns: Columns, labels: bool) -> Flows:
    """The good rows of a Zeek log."""
    rows = np.zeros(len(columns), ROW)
    rows["ts"] = columns.time("ts")
    set_endpoints(rows, columns)
    rows["src_local"] = columns.coded("local_orig", _side)
    rows["dst_local"] = columns.coded("local_resp", _side)
    proto = columns.coded("proto", protocol)
    if "ip_proto" in columns.found:
        stated = columns.number("ip_proto", high=65535)  # 65535 stands for unknown
        proto = np.where((proto == 0) & (stated < 256), stated, proto)
    rows["proto"] = np.where((proto == ICMP) & (rows["dst_hi"] != 0), ICMP6, proto)
    rows["bad_checksum"] = columns.coded("history", lambda history: "c" in history.lower())
    rows["service"] = columns.coded("service", service_code)
    rows["vlan"] = columns.coded("vlan", innermost_vlan)

    measures = {}
    if "fwd_packets" in columns.found:
        sums = {
            _SUMS[name]: columns.number(name, -(2**62), 2**62).astype(np.int64) for name in _SUMS
        }
        measures = cicflowmeter.complete(rows, sums)
    else:
        _set_sizes_and_state(rows, columns)
    label = _labels(columns) if labels else None
    return columns.good(Flows(rows, columns.text("uid"), measures, label))


def _set_sizes_and_state(rows: np.ndarray, columns: Columns) -> None:
    # A clock that was set back gives a negative duration.
    duration = columns.number("duration", -LAST_TIME, LAST_TIME, spellings.seconds)
    rows["duration"] = np.maximum(duration, 0)
    for ours, theirs in COUNTS.items():
        rows[ours] = columns.number(theirs)

    state = columns.coded("conn_state", lambda name: STATE.get(name.upper(), -1))
    columns.reject(state < 0, "conn_state", "one of Zeek's states")
    rows["state"] = state


def _side(local: str) -> int:
    return _SIDES.get(local.lower(), UNSTATED)


def _labels(columns: Columns) -> pa.Array:
    """Lower-case labels. The Stratosphere data sets' 'malicious' is followed by its detail."""
    names, name_index = arrays.distinct(columns.text("label"))
    details, detail_index = arrays.distinct(columns.text("detailed_label"))
    pairs, index = np.unique(
        name_index.astype(np.int64) * len(details) + detail_index, return_inverse=True
    )
    texts = []
    for pair in pairs.tolist():
        words = names[pair // len(details)].lower().split()
        if words[:1] == ["malicious"]:
            words += details[pair % len(details)].lower().split()
        texts.append(" ".join(word for word in words if word not in ("-", "(empty)")) or "unknown")
    return arrays.take(arrays.strings(texts), index)
