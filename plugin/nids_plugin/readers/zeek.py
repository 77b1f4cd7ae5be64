"""What the columns of Zeek's conn.log, and of our flow.log, mean."""

from __future__ import annotations

import re
from collections.abc import Collection

import numpy as np
import pyarrow as pa

from nids_plugin import arrays
from nids_plugin.errors import NidsError
from nids_plugin.flows import ICMP, ICMP6, LOCAL, REMOTE, ROW, STATE, TCP, UDP, UNSTATED, Flows
from nids_plugin.readers import cicflowmeter, spellings
from nids_plugin.readers.columns import LAST_TIME, LAST_VLAN, Columns, plain_name
from nids_plugin.readers.services import service_code

COUNTS = {
    "src_packets": "orig_pkts",
    "src_bytes": "orig_ip_bytes",
    "dst_packets": "resp_pkts",
    "dst_bytes": "resp_ip_bytes",
}
ENDPOINTS = ("id_orig_h", "id_orig_p", "id_resp_h", "id_resp_p")
VLANS = ("vlan", "inner_vlan")
NUMBERS = ("ts", "id_orig_p", "id_resp_p", "duration", "ip_proto", *VLANS, *COUNTS.values())
FLAGS = ("local_orig", "local_resp")
TEXTS = ("uid", "id_orig_h", "id_resp_h", "proto", "service", "conn_state", "history")
LABELS = ("label", "detailed_label", "detailedlabel")
# Where shippers that merge Zeek's logs into one stream name each row's log.
STREAMS = ("_path", "@stream")
PATHS = ("conn", "flow")
_SUMS = {plain_name(name): name for name in cicflowmeter.SUMS}

_PROTOCOLS = {
    "tcp": TCP, "udp": UDP, "icmp": ICMP, "icmp6": ICMP6, "ipv6-icmp": ICMP6, "icmpv6": ICMP6,
    "gre": 47, "esp": 50, "sctp": 132,
}  # fmt: skip
_SIDES = {"t": LOCAL, "true": LOCAL, "1": LOCAL, "f": REMOTE, "false": REMOTE, "0": REMOTE}


def measure_fields(names: Collection[str]) -> tuple[str, ...]:
    """The further columns to read if these are a flow.log's; otherwise none."""
    return tuple(_SUMS) if "fwd_packets" in names else ()


def required(names: Collection[str], labels: bool) -> tuple[str, ...]:
    """The columns that a log with these names has to have."""
    sizes = measure_fields(names) or ("duration", "conn_state", *COUNTS.values())
    return ("ts", *ENDPOINTS, "proto", *sizes, *("label",) * labels)


def require(names: Collection[str], needed: Collection[str], path: str = "") -> None:
    """Refuse a log that lacks columns, saying which, or which other log it is."""
    missing = [re.sub("^id_", "id.", _SUMS.get(name, name)) for name in needed if name not in names]
    if missing and path and not path.startswith(PATHS):
        raise NidsError(f"this is Zeek's {path[:40]} log; give its conn.log")
    if "conn_state" in missing and len(missing) > 4:
        raise NidsError(f"not a conn.log: it has no {', '.join(missing)}")
    if missing:
        raise NidsError(f"missing column{'s' * (len(missing) > 1)}: {', '.join(missing)}")


def protocol(name: str) -> int:
    """The IP protocol number for a name or a number; 0 if unknown."""
    if name.isdecimal() and len(name) <= 3 and int(name) < 256:
        return int(name)
    return _PROTOCOLS.get(name.lower(), 0)


def to_flows(columns: Columns, labels: bool) -> Flows:
    """The good rows of a Zeek log."""
    rows = np.zeros(len(columns), ROW)
    rows["ts"] = columns.time("ts")
    for side, role in (("src", "orig"), ("dst", "resp")):
        rows[f"{side}_hi"], rows[f"{side}_lo"] = columns.address(f"id_{role}_h")
        rows[f"{side}_port"] = columns.number(f"id_{role}_p", high=65535)
        rows[f"{side}_local"] = columns.coded(f"local_{role}", _side)
    proto = columns.coded("proto", protocol)
    if "ip_proto" in columns.found:
        stated = columns.number("ip_proto", high=65535)  # 65535 stands for unknown
        proto = np.where((proto == 0) & (stated < 256), stated, proto)
    rows["proto"] = np.where((proto == ICMP) & (rows["dst_hi"] != 0), ICMP6, proto)
    rows["bad_checksum"] = columns.coded("history", lambda history: "c" in history.lower())
    rows["service"] = columns.coded("service", service_code)
    rows["vlan"] = vlan(columns)

    measures = {}
    if measure_fields(columns.found):
        sums = {
            _SUMS[name]: columns.number(name, -(2**62), 2**62).astype(np.int64) for name in _SUMS
        }
        measures = cicflowmeter.complete(rows, sums)
    else:
        _set_sizes_and_state(rows, columns)
    label = _labels(columns) if labels else None
    return columns.good(Flows(rows, columns.text("uid"), measures, label))


def vlan(columns: Columns) -> np.ndarray | int:
    """The innermost tag."""
    found: np.ndarray | int = 0
    for name in VLANS:
        if name in columns.found:
            tag = columns.number(name, high=LAST_VLAN)
            found = np.where(tag > 0, tag, found)
    return found


def _set_sizes_and_state(rows: np.ndarray, columns: Columns) -> None:
    # A clock that was set back gives a negative duration.
    duration = columns.number("duration", -LAST_TIME, LAST_TIME, spellings.seconds)
    rows["duration"] = np.maximum(duration, 0)
    for ours, theirs in COUNTS.items():
        rows[ours] = columns.number(theirs)

    state = columns.coded("conn_state", lambda name: STATE.get(name.upper(), -1))
    columns.reject(state < 0, "conn_state", "one of Zeek's states")
    rows["state"] = state


def _side(flag: str) -> int:
    return _SIDES.get(flag.lower(), UNSTATED)


def _labels(columns: Columns) -> pa.Array:
    """Lower-case labels. The Stratosphere data sets' 'malicious' is followed by its detail."""
    names, name_index = arrays.distinct(columns.text("label"))
    detail = next((name for name in LABELS[1:] if name in columns.found), LABELS[1])
    details, detail_index = arrays.distinct(columns.text(detail))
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
