"""Generated logs of any size, with all the columns that the sensors really write."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nids_plugin.flows import CONN_STATES, Flows
from testkit import builders

KINDS = ("calm", "scan", "flood", "mix")
FORMATS = ("tsv", "json", "eve")
CHUNK = 200_000
HOSTS = 5000
FLOWS_PER_SECOND = 1000

_FIELDS = (
    "ts:time uid:string id.orig_h:addr id.orig_p:port id.resp_h:addr id.resp_p:port proto:enum"
    " service:string duration:interval orig_bytes:count resp_bytes:count conn_state:string"
    " local_orig:bool local_resp:bool missed_bytes:count history:string orig_pkts:count"
    " orig_ip_bytes:count resp_pkts:count resp_ip_bytes:count tunnel_parents:set[string]"
    " ip_proto:count"
)
_TYPES = dict(field.split(":") for field in _FIELDS.split())
_QUOTED = ("string", "addr", "enum")
_HEADER = (
    "#separator \\x09\n#set_separator\t,\n#empty_field\t(empty)\n#unset_field\t-\n#path\tconn\n"
    + "".join(
        "\t".join(line) + "\n" for line in (["#fields", *_TYPES], ["#types", *_TYPES.values()])
    )
)
_TEMPLATES = {
    "tsv": "\t".join(f"<{name}>" for name in _TYPES) + "\n",
    "json": "{"
    + ",".join(
        f'"{name}":"<{name}>"' if kind in _QUOTED else f'"{name}":<{name}>'
        for name, kind in _TYPES.items()
        if name != "tunnel_parents"
    )
    + "}\n",
    "eve": '{"timestamp":"<end>+0000","flow_id":<flow_id>,"in_iface":"eth0","event_type":"flow",'
    '"src_ip":"<id.orig_h>","src_port":<id.orig_p>,"dest_ip":"<id.resp_h>","dest_port":<id.resp_p>,'
    '"proto":"<PROTO>","app_proto":"<service>","flow":{"pkts_toserver":<orig_pkts>,'
    '"pkts_toclient":<resp_pkts>,"bytes_toserver":<orig_frames>,"bytes_toclient":<resp_frames>,'
    '"start":"<start>+0000","end":"<end>+0000","age":0,"state":"closed","reason":"timeout",'
    '"alerted":false}<tcp>}\n',
}
# For each state that the builders use: Zeek's history, and the TCP flags that each side sent.
_STORIES = {"SF": ("ShADadFf", "1b", "1b"), "REJ": ("Sr", "02", "14"), "S0": ("S", "02", "00")}


def traffic(kind: str, rows: int) -> Iterator[Flows]:
    """Traffic of one kind, a chunk at a time."""
    for seed, done in enumerate(range(0, rows, CHUNK)):
        n = min(CHUNK, rows - done)
        when = {"start": builders.START + done / FLOWS_PER_SECOND, "seconds": n / FLOWS_PER_SECOND}
        scans, floods = {"calm": (0, 0), "scan": (n, 0), "flood": (0, n)}.get(
            kind, (n // 8, n // 8)
        )
        guesses = n // 1000 if kind == "mix" else 0
        yield builders.mix(
            builders.calm(n - scans - floods - guesses, seed, hosts=HOSTS, **when),
            builders.scan(scans, dst=("10.1.0.1", (done + np.arange(scans)) // 65535), **when),
            builders.flood(floods, seed=seed, **when),
            builders.guessing(guesses, seed=seed, **when),
        )


def header(form: str) -> bytes:
    return _HEADER.encode() if form == "tsv" else b""


def render(flows: Flows, form: str) -> bytes:
    """The rows of a log of IPv4 flows, without its header."""
    columns = _columns(flows, form)
    parts = re.split("[<>]", _TEMPLATES[form])
    lines = _join(*(columns[part] if place % 2 else part for place, part in enumerate(parts)))
    return (
        pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "")[0]
        .as_buffer()
        .to_pybytes()
    )


def write_log(folder: Path, kind: str, form: str, rows: int) -> Path:
    """The log's path. It is written unless an earlier run left it there."""
    path = folder / f"{kind}-{rows}.conn.{form}"
    if not path.exists():
        draft = path.with_suffix(".part")
        with draft.open("wb") as file:
            file.write(header(form))
            file.writelines(render(flows, form) for flows in traffic(kind, rows))
        draft.rename(path)
    return path


def _join(*parts: pa.Array | str, between: str = "") -> pa.Array:
    return pc.binary_join_element_wise(*parts, between)


def _whole(values: np.ndarray) -> pa.Array:
    return pa.array(values.astype(np.int64)).cast(pa.string())


def _seconds(values: np.ndarray) -> pa.Array:
    whole, micros = np.divmod(np.round(values * 1e6), 1e6)
    return _join(_whole(whole), pc.ascii_lpad(_whole(micros), 6, "0"), between=".")


def _date(seconds: np.ndarray) -> pa.Array:
    times = pa.array(np.round(seconds * 1e6).astype("M8[us]"))
    return pc.replace_substring(times.cast(pa.string()), " ", "T")


def _pick(choices: list[str], index: np.ndarray) -> pa.Array:
    return pa.array(choices).take(index.astype(np.int64))


def _columns(flows: Flows, form: str) -> dict[str, pa.Array | str]:
    rows = flows.rows
    udp = rows["proto"] == 17
    stories = [_STORIES.get(state, ("-", "00", "00")) for state in CONN_STATES]
    columns = {
        "ts": _seconds(rows["ts"]),
        "uid": flows.uid,
        "proto": _pick(["tcp", "udp"], udp),
        "service": _pick(["ssl", "dns"], udp),
        "duration": _seconds(rows["duration"]),
        "conn_state": _pick(list(CONN_STATES), rows["state"]),
        "missed_bytes": "0",
        "history": _pick([history for history, _, _ in stories], rows["state"]),
        "tunnel_parents": "-",
        "ip_proto": _whole(rows["proto"]),
    }
    for side, role in (("src", "orig"), ("dst", "resp")):
        octets = [rows[f"{side}_lo"] >> shift & 255 for shift in (24, 16, 8, 0)]
        packets, size = rows[f"{side}_packets"], rows[f"{side}_bytes"]
        columns |= {
            f"id.{role}_h": _join(*map(_whole, octets), between="."),
            f"id.{role}_p": _whole(rows[f"{side}_port"]),
            f"local_{role}": _pick(
                ["F", "T"] if form == "tsv" else ["false", "true"], octets[0] == 10
            ),
            f"{role}_pkts": _whole(packets),
            f"{role}_ip_bytes": _whole(size),
            f"{role}_bytes": _whole(np.maximum(size - 40 * packets, 0)),
            f"{role}_frames": _whole(size + 14 * packets),
        }
    if form == "eve":
        tcp = [
            f',"tcp":{{"tcp_flags":"{int(sent, 16) | int(got, 16):02x}","tcp_flags_ts":"{sent}",'
            f'"tcp_flags_tc":"{got}","syn":true,"state":"closed"}}'
            for _, sent, got in stories
        ]
        columns |= {
            "start": _date(rows["ts"]),
            "end": _date(rows["ts"] + rows["duration"]),
            "flow_id": _whole(rows["ts"] * 1e6),
            "PROTO": _pick(["TCP", "UDP"], udp),
            "tcp": _pick([*tcp, ""], np.where(udp, len(tcp), rows["state"])),
        }
    return columns
