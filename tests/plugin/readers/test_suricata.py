import pytest

from nids_plugin.flows import CONN_STATES, ICMP, ICMP6, SERVICE
from tests.plugin.readers.samples import json_lines, read

FLOW = {
    "pkts_toserver": 16, "bytes_toserver": 2197, "pkts_toclient": 0, "bytes_toclient": 0,
    "start": "2026-01-01T02:00:00.250000+0200", "end": "2026-01-01T02:00:03.000000+0200",
}  # fmt: skip
EVENT = {
    "timestamp": "2030-01-01T00:00:00.000000+0000", "flow_id": 2127356121334378,
    "event_type": "flow", "src_ip": "10.0.0.1", "dest_ip": "10.0.0.2", "proto": "UDP", "flow": FLOW,
}  # fmt: skip


def numbered(changes):
    return [EVENT | {"flow_id": EVENT["flow_id"] + n} | new for n, new in enumerate(changes)]


@pytest.fixture(params=["", "\n"], ids=["whole", "line by line"])
def events(request, tmp_path):
    return lambda *changes: read(tmp_path, json_lines(numbered(changes)) + request.param)[0]


def test_times_and_bytes_are_zeeks(events):
    flows = events({}, {"event_type": "alert"}, {"vlan": [7, 8]})
    assert flows.uid.to_pylist() == ["2127356121334378", "2127356121334380"]
    assert (flows.rows["ts"][0], flows.rows["duration"][0]) == (1_767_225_600.25, 2.75)
    assert list(flows.rows["src_bytes"]) == [1973, 1973 - 16 * 8]


def test_icmp_has_types_for_ports(events):
    rows = events(
        {"proto": "ICMP", "icmp_type": 8, "icmp_code": 0},
        {"proto": "ICMP", "icmp_type": 3, "icmp_code": 13},
        {"proto": "IPv6-ICMP", "icmp_type": 135, "icmp_code": 0},
        {"proto": "ICMP"},
    ).rows
    found = rows[["proto", "src_port", "dst_port"]].tolist()
    assert found[:3] == [(ICMP, 8, 0), (ICMP, 3, 13), (ICMP6, 135, 136)] and len(found) == 4


def test_port_unreachable_is_no_answer(events):
    answered = FLOW | {"pkts_toclient": 1, "bytes_toclient": 70}
    rows = events(*({"flow": answered | {"state": s}} for s in ("new", "established"))).rows
    assert [(CONN_STATES[r["state"]], r["dst_bytes"]) for r in rows] == [("S0", 0), ("SF", 56)]


def test_padding_is_taken_off_a_refused_probe(events):
    frames = {"pkts_toserver": 1, "bytes_toserver": 60, "pkts_toclient": 1, "bytes_toclient": 60}
    flags = {"tcp_flags_ts": "02", "tcp_flags_tc": "14"}
    (row,) = events({"proto": "TCP", "flow": FLOW | frames, "tcp": flags}).rows
    assert (row["src_bytes"], row["dst_bytes"]) == (44, 40)


def test_tcp_flags_become_states(events):
    cases = {
        ("02", "00"): "S0", ("02", "14"): "REJ", ("1b", "1b"): "SF", ("1a", "1a"): "S1",
        ("06", "12"): "RSTO", ("1a", "1e"): "RSTR", ("1b", "1a"): "S2", ("1a", "1b"): "S3",
        ("06", "00"): "RSTOS0", ("03", "00"): "SH", ("00", "00"): "OTH",
    }  # fmt: skip
    changes = [{"proto": "TCP", "tcp": {"tcp_flags_ts": a, "tcp_flags_tc": b}} for a, b in cases]
    assert [CONN_STATES[s] for s in events(*changes).rows["state"]] == list(cases.values())


def test_a_refused_probe_with_no_session_is_refused_as_in_zeek(events):
    frames = {"pkts_toserver": 1, "bytes_toserver": 60, "pkts_toclient": 1, "bytes_toclient": 54}
    probe = {"proto": "TCP", "tcp": {"tcp_flags_ts": "00", "tcp_flags_tc": "00"}}
    with_data = frames | {"bytes_toclient": 500}
    rows = events(probe | {"flow": FLOW | frames}, probe | {"flow": FLOW | with_data}).rows
    assert [CONN_STATES[state] for state in rows["state"]] == ["RSTRH", "OTH"]


def test_the_service_and_the_innermost_vlan(events):
    rows = events({"vlan": [7, 8], "app_proto": "krb5"}, {"app_proto": "failed"}).rows
    assert rows[["vlan", "service"]].tolist() == [(8, SERVICE["kerberos"]), (0, 0)]
