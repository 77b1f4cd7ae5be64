"""CICFlowMeter's columns, derived from the running sums that flow-log.zeek writes.

The meanings are those of the corrected CICFlowMeter, oddities included: a model trained on its
output has to be given the same numbers.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from nids_plugin.flows import ICMP, ICMP6, STATE, TCP, UDP, Flows, address_text

Columns = dict[str, np.ndarray]

_SIDE = (
    "packets", "bytes", "size_squares", "size_min", "size_max", "data_packets", "headers",
    "first", "last", "gap_squares", "gap_min", "gap_max", "syn", "fin", "rst", "psh", "urg",
    "bulks", "bulk_packets", "bulk_bytes", "bulk_time",
)  # fmt: skip
_PERIODS = ("n", "sum", "squares", "min", "max")

# The whole-number columns of flow.log. The script says what each holds.
SUMS = (
    "reversed", "age",
    *(f"{side}.{name}" for side in ("fwd", "bwd") for name in _SIDE),
    "gap_squares", "gap_min", "gap_max",
    *(f"{kind}.{name}" for kind in ("idle", "active") for name in _PERIODS),
    "no_ack", "cwr", "ece", "first_backward", "first_flags", "first_size", "header_min",
    "first_window", "bwd_window",
)  # fmt: skip

# In CICFlowMeter's order and spelling.
COLUMNS = (
    "Flow Duration", "Total Fwd Packet", "Total Bwd packets",
    "Total Length of Fwd Packet", "Total Length of Bwd Packet",
    *(f"{s} Packet Length {x}" for s in ("Fwd", "Bwd") for x in ("Max", "Min", "Mean", "Std")),
    "Flow Bytes/s", "Flow Packets/s",
    *(f"Flow IAT {x}" for x in ("Mean", "Std", "Max", "Min")),
    *(f"{s} IAT {x}" for s in ("Fwd", "Bwd") for x in ("Total", "Mean", "Std", "Max", "Min")),
    *(f"{s} {flag} Flags" for flag in ("PSH", "URG", "RST") for s in ("Fwd", "Bwd")),
    "Fwd Header Length", "Bwd Header Length", "Fwd Packets/s", "Bwd Packets/s",
    *(f"Packet Length {x}" for x in ("Min", "Max", "Mean", "Std", "Variance")),
    *(f"{flag} Flag Count" for flag in ("FIN", "SYN", "RST", "PSH", "ACK", "URG", "CWR", "ECE")),
    "Down/Up Ratio", "Average Packet Size", "Fwd Segment Size Avg", "Bwd Segment Size Avg",
    *(f"{s} {x} Avg" for s in ("Fwd", "Bwd") for x in ("Bytes/Bulk", "Packet/Bulk", "Bulk Rate")),
    *(f"Subflow {s} {x}" for s in ("Fwd", "Bwd") for x in ("Packets", "Bytes")),
    "FWD Init Win Bytes", "Bwd Init Win Bytes", "Fwd Act Data Pkts", "Fwd Seg Size Min",
    *(f"{kind} {x}" for kind in ("Active", "Idle") for x in ("Mean", "Std", "Max", "Min")),
    "ICMP Code", "ICMP Type", "Total TCP Flow Time",
)  # fmt: skip

# Windows, TCP options and ECN tell operating systems apart, and so a lab's attacker from the rest.
_FINGERPRINTS = {
    "FWD Init Win Bytes", "Bwd Init Win Bytes", "Fwd Seg Size Min",
    "Fwd Header Length", "Bwd Header Length", "CWR Flag Count", "ECE Flag Count",
}  # fmt: skip
# The published data set gives a connection's whole length, which a sensor cannot know yet.
HINDSIGHT = "Total TCP Flow Time"
BEHAVIOUR = tuple(name for name in COLUMNS if name not in _FINGERPRINTS and name != HINDSIGHT)

# The build behind the original 2017 CSVs counted padding as payload, and got flags and bulks wrong.
SAME_IN_ORIGINAL = tuple(
    name
    for name in COLUMNS
    if name in ("Flow Duration", "Total Fwd Packet", "Total Bwd packets")
    or name.endswith("Packets/s")
    or " IAT " in name
)

REVERSED = "reversed"  # beside COLUMNS in Flows.measures: 1 where "forward" is from the responder

_RST = 4
# ICMP types that Zeek pairs with their reply, whose type it logs in place of the code.
_PAIRED = {ICMP: (0, 8, 9, 10, 13, 14, 15, 16, 17, 18), ICMP6: (*range(128, 132), *range(133, 137))}


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return np.divide(top, bottom, out=np.zeros(len(top)), where=bottom > 0)


def _variance(n: np.ndarray, total: np.ndarray, squares: np.ndarray) -> np.ndarray:
    # In whole numbers: floats would lose the microseconds by which regular gaps differ.
    mean, rest = np.divmod(total, np.maximum(n, 1))
    spread = squares - mean * (total + rest) - _ratio(rest * rest, n)
    return _ratio(np.maximum(spread, 0), n - 1)


def _series(prefix: str, n: np.ndarray, *sums: np.ndarray) -> Columns:
    total, squares, low, high = sums
    return {
        f"{prefix} Mean": _ratio(total, n),
        f"{prefix} Std": np.sqrt(_variance(n, total, squares)),
        f"{prefix} Min": low,
        f"{prefix} Max": high,
    }


def _side(name: str, s: Columns, duration: np.ndarray, packets: np.ndarray) -> Columns:
    n, size, span = s["packets"], s["bytes"], s["last"] - s["first"]
    bulks, packets = np.maximum(s["bulks"], 1), np.maximum(packets, 1)
    return {
        f"Total Length of {name} Packet": size,
        **_series(
            f"{name} Packet Length", n, size, s["size_squares"], s["size_min"], s["size_max"]
        ),
        f"{name} IAT Total": span,
        **_series(f"{name} IAT", n - 1, span, s["gap_squares"], s["gap_min"], s["gap_max"]),
        f"{name} PSH Flags": s["psh"],
        f"{name} URG Flags": s["urg"],
        f"{name} Packets/s": _ratio(n, duration / 1e6),
        f"{name} Segment Size Avg": _ratio(size, n),
        f"{name} Bytes/Bulk Avg": s["bulk_bytes"] // bulks,
        f"{name} Packet/Bulk Avg": s["bulk_packets"] // bulks,
        f"{name} Bulk Rate Avg": np.floor(_ratio(s["bulk_bytes"], s["bulk_time"] / 1e6)),
        # CICFlowMeter starts a subflow at every packet.
        f"Subflow {name} Packets": n // packets,
        f"Subflow {name} Bytes": size // packets,
    }


def _whole(sums: Mapping[str, np.ndarray], fwd: Columns, bwd: Columns) -> Columns:
    n, size = fwd["packets"] + bwd["packets"], fwd["bytes"] + bwd["bytes"]
    squares = fwd["size_squares"] + bwd["size_squares"]
    duration = np.maximum(fwd["last"], bwd["last"])
    one_sided = (fwd["packets"] == 0) | (bwd["packets"] == 0)
    low = np.where(
        one_sided, fwd["size_min"] + bwd["size_min"], np.minimum(fwd["size_min"], bwd["size_min"])
    )
    high = np.maximum(fwd["size_max"], bwd["size_max"])
    columns = {
        "Flow Duration": duration,
        "Total Fwd Packet": fwd["packets"],
        "Total Bwd packets": bwd["packets"],
        "Flow Bytes/s": _ratio(size, duration / 1e6),
        "Flow Packets/s": _ratio(n, duration / 1e6),
        **_series("Flow IAT", n - 1, duration, *(sums[f"gap_{x}"] for x in _PERIODS[2:])),
        **_series("Packet Length", n, size, squares, low, high),
        "Packet Length Variance": _variance(n, size, squares),
        "Down/Up Ratio": _ratio(bwd["packets"], fwd["packets"]),
        "Average Packet Size": _ratio(size, n),
        **_side("Fwd", fwd, duration, n),
        **_side("Bwd", bwd, duration, n),
    }
    for kind in ("active", "idle"):
        columns |= _series(kind.title(), *(sums[f"{kind}.{x}"] for x in _PERIODS))
    return columns


def _headers(
    rows: np.ndarray, sums: Mapping[str, np.ndarray], fwd: Columns, bwd: Columns
) -> Columns:
    tcp = rows["proto"] == TCP
    transport = tcp | (rows["proto"] == UDP)
    forward = sums["first_backward"] == 0
    # The first packet is left out of these three.
    first_reset = (sums["first_flags"] & _RST) > 0
    icmp = np.isin(rows["proto"], list(_PAIRED))
    paired = np.zeros(len(rows), bool)
    for proto, types in _PAIRED.items():
        paired |= (rows["proto"] == proto) & np.isin(rows["src_port"], types)
    src_port, dst_port = rows["src_port"].astype(int), rows["dst_port"].astype(int)
    return {
        "Fwd RST Flags": fwd["rst"] - (first_reset & forward),
        "Bwd RST Flags": bwd["rst"] - (first_reset & ~forward),
        "Fwd Act Data Pkts": fwd["data_packets"] - ((sums["first_size"] > 0) & forward),
        **{f"{x.upper()} Flag Count": fwd[x] + bwd[x] for x in ("fin", "syn", "rst", "psh", "urg")},
        "ACK Flag Count": (fwd["packets"] + bwd["packets"] - sums["no_ack"]) * tcp,
        "CWR Flag Count": sums["cwr"],
        "ECE Flag Count": sums["ece"],
        "Fwd Header Length": fwd["headers"] * transport,
        "Bwd Header Length": bwd["headers"] * transport,
        "Fwd Seg Size Min": sums["header_min"] * transport,
        "FWD Init Win Bytes": sums["first_window"] * forward,
        "Bwd Init Win Bytes": sums["bwd_window"],
        "ICMP Type": np.where(
            icmp, np.where(paired & (sums[REVERSED] > 0), dst_port, src_port), -1
        ),
        "ICMP Code": np.where(icmp, dst_port * ~paired, -1),
        HINDSIGHT: (sums["age"] + np.maximum(fwd["last"], bwd["last"])) * tcp,
    }


def _state(tcp: np.ndarray, goes_on: np.ndarray, orig: Columns, resp: Columns) -> np.ndarray:
    """Zeek's conn_state, as nearly as counts of flags tell it."""
    asked, answered = orig["syn"] > 0, resp["syn"] > 0
    fin, resp_fin, rst, resp_rst = (s[x] > 0 for x in ("fin", "rst") for s in (orig, resp))
    both_sent = (orig["packets"] > 0) & (resp["packets"] > 0)
    established = (asked & answered) | (goes_on & ~asked) | (both_sent & (resp["bytes"] > 0))
    rules = (
        (~tcp & both_sent, "SF"),
        (~tcp & (orig["packets"] > 0), "S0"),
        (~tcp, "SHR"),
        (established & fin & resp_fin, "SF"),
        (established & rst, "RSTO"),
        (established & resp_rst, "RSTR"),
        (established & fin, "S2"),
        (established & resp_fin, "S3"),
        (established, "S1"),
        (resp_rst & (asked | fin), "REJ"),
        (resp_rst & (orig["packets"] == 0), "RSTRH"),
        (resp_rst, "RSTR"),
        (rst & answered, "RSTO"),
        (rst, "RSTOS0"),
        (fin & resp_fin, "SF"),
        (fin, "SH"),
        (resp_fin, "SHR"),
        (asked & ~both_sent, "S0"),
    )
    return np.select([when for when, _ in rules], [STATE[name] for _, name in rules], STATE["OTH"])


def complete(rows: np.ndarray, sums: Mapping[str, np.ndarray]) -> Columns:
    """The measures of flow.log rows. Also fills in their duration, packets, bytes and state."""
    fwd, bwd = ({name: sums[f"{side}.{name}"] for name in _SIDE} for side in ("fwd", "bwd"))
    columns = _whole(sums, fwd, bwd) | _headers(rows, sums, fwd, bwd)

    flipped = sums[REVERSED] > 0
    needed = ("packets", "bytes", "headers", "syn", "fin", "rst")
    orig = {name: np.where(flipped, bwd[name], fwd[name]) for name in needed}
    resp = {name: np.where(flipped, fwd[name], bwd[name]) for name in needed}
    ip_header = np.where((rows["src_hi"] == 0) & (rows["src_lo"] >> 32 == 0xFFFF), 20, 40)
    for end, side in (("src", orig), ("dst", resp)):
        size = side["bytes"] + side["headers"] + side["packets"] * ip_header
        rows[f"{end}_packets"], rows[f"{end}_bytes"] = np.maximum([side["packets"], size], 0)
    rows["duration"] = np.maximum(columns["Flow Duration"], 0) / 1e6
    rows["state"] = _state(rows["proto"] == TCP, sums["age"] > 0, orig, resp)
    rows["state"][np.isin(rows["proto"], list(_PAIRED))] = STATE["OTH"]

    columns[REVERSED] = flipped
    return {name: np.asarray(columns[name], np.float64) for name in (*COLUMNS, REVERSED)}


def _addresses(hi: np.ndarray, lo: np.ndarray) -> np.ndarray:
    unique, where = np.unique(np.stack([hi, lo], axis=1), axis=0, return_inverse=True)
    return np.array([address_text(*halves) for halves in unique.tolist()], str)[where.ravel()]


def table(flows: Flows) -> Columns:
    """The flows of a flow.log as CICFlowMeter prints them."""
    rows, flipped = flows.rows, flows.measures[REVERSED] > 0
    has_ports = np.isin(rows["proto"], (TCP, UDP))
    columns: Columns = {}
    for name, end, other in (("Src", "src", "dst"), ("Dst", "dst", "src")):
        hi, lo, port = (
            np.where(flipped, rows[f"{other}_{x}"], rows[f"{end}_{x}"])
            for x in ("hi", "lo", "port")
        )
        columns |= {f"{name} IP": _addresses(hi, lo), f"{name} Port": port * has_ports}
    columns["Protocol"] = rows["proto"]
    start = np.round(rows["ts"] * 1e6).astype("datetime64[us]")
    columns["Timestamp"] = np.char.replace(np.datetime_as_string(start), "T", " ")
    return columns | {name: flows.measures[name] for name in COLUMNS}
