"""Each of the other logs gives the same event from either sensor, in any format."""

import gzip

import pandas as pd
import pytest
from zat.log_to_dataframe import LogToDataFrame

from nids_plugin.events import (
    FAILED,
    HAS_REFERRER,
    INJECTION,
    LOGS,
    REPLY,
    SELF_SIGNED,
    SUCCEEDED,
    TEXT_LIMITS,
    TRAVERSAL,
)
from nids_plugin.flows import Flows
from nids_plugin.readers import Decoder, Problems, from_frame, read_logs
from testkit.builders import START
from testkit.other_logs import as_json, as_table, eve_record, zeek_record
from tests.plugin.readers.samples import RECORDS, described, read, stream

SHARE = "\\\\files\\ADMIN$"
EXPECTED = {
    "dns": {"port": 53, "name": "www.example.org", "action": "A", "outcome": SUCCEEDED,
            "detail": "cdn.example.net,192.0.2.7", "sent": 15, "got": 25},
    "ssl": {"port": 443, "name": "shop.example.org", "action": "self signed certificate",
            "detail": "ab12", "user": "CN=shop", "agent": "CN=shop", "outcome": SUCCEEDED,
            "flags": SELF_SIGNED},
    "x509": {"detail": "ab12", "user": "CN=shop", "agent": "CN=ca", "uid": 0, "src": 0, "dst": 0},
    "http": {"port": 8080, "name": "example.org", "action": "POST", "detail": "/login",
             "agent": "curl/8.5", "status": 403, "outcome": FAILED, "sent": 30, "got": 512,
             "flags": HAS_REFERRER},
    "ssh": {"port": 22, "agent": "OpenSSH_9.6", "status": 3, "outcome": SUCCEEDED},
    "dce_rpc": {"port": 445, "name": "svcctl", "action": "CreateServiceW",
                "detail": "\\pipe\\ntsvcs"},
    "kerberos": {"port": 88, "name": "krbtgt/EXAMPLE", "action": "AS", "user": "ada",
                 "detail": "KDC_ERR_PREAUTH_FAILED", "outcome": FAILED},
    "ntlm": {"port": 445, "name": "FILES", "detail": "EXAMPLE", "user": "ada", "agent": "LAPTOP",
             "outcome": SUCCEEDED},
    "smb_mapping": {"port": 445, "name": SHARE, "action": "DISK"},
    "smb_files": {"port": 445, "name": SHARE, "action": "OPEN", "detail": "a\\b.exe", "sent": 9000},
    "dhcp": {"port": 67, "agent": "laptop", "uid": 0},
}  # fmt: skip
# What Suricata does not log, or logs in another way.
IN_EVE = {
    "dns": {"flags": REPLY},
    "ssl": {"action": 0, "outcome": 0},
    "http": {"sent": 0},
    "ssh": {"status": 0, "outcome": 0},
    "dce_rpc": {"detail": 0},
    "ntlm": {"name": 0},
    "dhcp": {"dst": 0},
}


def expected(log, **changes):
    values = {"log": log, "ts": START, "uid": "C1", "src": "10.0.0.5", "dst": "10.0.0.9"}
    return {name: value for name, value in (values | EXPECTED[log] | changes).items() if value}


@pytest.fixture(params=["", "\n"], ids=["whole", "line by line"])
def events(request, tmp_path):
    def events(text, name="log"):
        flows, problems = read(tmp_path, text + request.param, name)
        assert problems.examples == []
        return described(flows.events)

    return events


@pytest.mark.parametrize("log", LOGS)
def test_zeeks_table_and_json(events, log):
    record = zeek_record(log)
    assert events(as_table(log, [record])) == [expected(log)]
    assert events(as_json([record])) == [expected(log)]
    assert events(as_json([{k.replace(".", "_"): v for k, v in record.items()}])) == [expected(log)]


@pytest.mark.parametrize("log", LOGS)
def test_frames_and_their_csv(tmp_path, log):
    (tmp_path / "a.log").write_text(as_table(log, [zeek_record(log)]))
    frame = LogToDataFrame().create_dataframe(str(tmp_path / "a.log"))
    assert described(from_frame(frame).events) == [expected(log)]
    assert described(from_frame(pd.DataFrame([zeek_record(log)]), log).events) == [expected(log)]
    assert described(read(tmp_path, frame.to_csv())[0].events) == [expected(log)]


def test_suricatas_events(events):
    logs = [log for log in LOGS if eve_record(log)]
    found = events(as_json([eve_record(log) for log in logs]))
    assert found == [expected(log, **{"uid": "1"} | IN_EVE.get(log, {})) for log in logs]


def test_suricatas_query_and_its_reply_are_one_query(events):
    asked = {"queries": [{"rrname": "gone.example", "rrtype": "TXT"}], "version": 3}
    query = eve_record("dns") | {"dns": asked | {"type": "request", "rcode": "NOERROR"}}
    reply = eve_record("dns") | {"dns": asked | {"type": "response", "rcode": "NXDOMAIN"}}
    reply |= {"src_ip": "10.0.0.9", "src_port": 53, "dest_ip": "10.0.0.5", "dest_port": 40000}
    first, second = events(as_json([query, reply]))
    assert (first["name"], first["action"]) == ("gone.example", "TXT")
    assert second == first | {"flags": REPLY, "outcome": FAILED, "status": 3}


def test_a_remote_call_takes_its_interface_from_an_earlier_bind():
    call = eve_record("dce_rpc") | {"event_type": "dcerpc"}
    bind = call | {"dcerpc": {"interfaces": call.pop("smb")["dcerpc"]["interfaces"]}, "smb": None}
    decoder = Decoder("eve.json", Problems())
    assert decoder.feed(as_json([bind]).encode()) == []
    (batch,) = decoder.feed(as_json([call | {"dcerpc": {"req": {"opnum": 19}}}]).encode())
    assert [(e["name"], e["action"]) for e in described(batch.events)] == [
        ("svcctl", "StartServiceW")
    ]


@pytest.mark.parametrize("tag", [None, "_path"])
def test_one_json_stream_of_every_log_keeps_its_order(tmp_path, tag):
    pairs = [("conn", RECORDS[0]), *((log, zeek_record(log)) for log in LOGS), ("conn", RECORDS[1])]
    flows, problems = read(tmp_path, as_json([r | ({tag: log} if tag else {}) for log, r in pairs]))
    assert problems.count == 0 and described(flows.events) == list(map(expected, LOGS))
    assert stream([flows])[:: len(LOGS) + 1] == [RECORDS[0]["uid"], RECORDS[1]["uid"]]


@pytest.mark.parametrize(
    ("changes", "name", "path", "flags"),
    [
        ({"method": "CONNECT", "uri": "c2.example:443", "host": None}, "c2.example", "", 0),
        ({"method": "CONNECT", "uri": "[2001:db8::1]:443"}, "2001:db8::1", "", 0),
        ({"uri": "http://ada:SECRET@far.example:81/a;sid=SECRET"}, "far.example", "/a", 0),
        ({"uri": "/a?id=1' OR '1'='1"}, "example.org", "/a", INJECTION),
        ({"uri": "/a?id=1%20UNION%20SELECT%20x"}, "example.org", "/a", INJECTION),
        ({"uri": "/a?q=<script>alert(1)</script>"}, "example.org", "/a", INJECTION),
        ({"uri": "/a?x=;wget+192.0.2.1/b"}, "example.org", "/a", INJECTION),
        ({"uri": "/a?f=..%2f..%2fx"}, "example.org", "/a", TRAVERSAL),
        ({"uri": "/a?q=rock+and+roll&sort=order+by+date;cat=2"}, "example.org", "/a", 0),
    ],
)
def test_what_is_kept_of_a_uri(events, changes, name, path, flags):
    (event,) = events(as_json([zeek_record("http", referrer=None, **changes)]))
    assert (event["name"], event.get("detail", ""), event.get("flags", 0)) == (name, path, flags)
    assert "SECRET" not in str(event)


def test_an_attackers_text_is_cut_and_stays_text(events):
    agent = "\x1b[2J\n" + "é" * 5000
    (event,) = events(as_json([zeek_record("http", user_agent=agent, uri="/" + "a" * 5000)]))
    assert event["agent"] == "?[2J?" + "é" * 125
    assert len(event["detail"]) == TEXT_LIMITS["detail"]


def test_a_table_with_a_space_after_each_separator(events):
    text = as_table("dns", [zeek_record("dns")]).replace("\t", "; ").replace("#fields; ", "")
    names, _, row = text.splitlines(keepends=True)[2:]
    assert events(names + row) == [expected("dns")]


def test_a_bad_event_costs_only_itself(tmp_path):
    records = [zeek_record("dns", START + n) for n in range(3)]
    records[1]["id.orig_h"] = "10.0."
    flows, problems = read(tmp_path, as_table("dns", records))
    assert len(flows.events) == 2 and "id_orig_h" in problems.examples[0].cause


def test_a_row_with_no_telling_column_goes_by_its_files_name(events):
    bare = {k: v for k, v in zeek_record("ntlm").items() if k == "ts" or k.startswith("id.")}
    assert [event["log"] for event in events(as_json([bare]), "ntlm.log")] == ["ntlm"]


def test_every_public_site_is_read_with_no_bad_row(public_data):
    sites = [*public_data.glob("intrusions/*/"), *public_data.glob("networks/*/")]
    for site in filter(lambda path: path.is_dir(), sites):
        problems = Problems()
        whole = Flows.concat(list(read_logs(site, problems)))
        assert (problems.count, problems.refused) == (0, []), site
        files = [file for file in site.rglob("*.log.gz") if not file.name.startswith("rdp")]
        texts = (gzip.decompress(file.read_bytes()) for file in files)
        rows = sum(not line.startswith(b"#") for text in texts for line in text.splitlines())
        assert len(whole) + len(whole.events or ()) + problems.doubled == rows, site
