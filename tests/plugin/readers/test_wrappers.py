"""What shippers put around a record does not change it."""

import json
from datetime import datetime, timezone

import pytest

from testkit.other_logs import zeek_record
from tests.plugin.readers.samples import RECORDS, TEXT, assert_same, described, json_lines, read

WRAPPERS = {
    "syslog": lambda line: f"Jan  1 00:00:00 fw sensor[42]: {line}",
    "newer syslog": lambda line: f'<13>1 2026-01-01T00:00:00Z fw s 42 - [a b="c"] @cee: {line}',
    "filebeat": lambda line: json.dumps({"@timestamp": "x", "log": {"offset": 1}, "message": line}),
    "filebeat, parsed": lambda line: f'{{"@timestamp": "x", "json": {line}}}',
    "ecs with the line": lambda line: json.dumps({"@timestamp": "x", "event": {"original": line}}),
    "elasticsearch": lambda line: f'{{"_index": "a", "_source": {line}}}',
    "syslog in filebeat in elasticsearch": lambda line: json.dumps(
        {"_source": {"@timestamp": "x", "message": f"fw s: {line}"}}
    ),
    "splunk": lambda line: json.dumps({"preview": False, "result": {"_raw": line}}),
    "kcat": lambda line: json.dumps({"topic": "a", "ts": 5, "payload": line}),
    "zeek's kafka writer": lambda line: f'{{"conn": {line}}}',
}


def wrapped(way, text):
    return "".join(WRAPPERS[way](line) + "\n" for line in text.splitlines())


def in_ecs(record):
    sides = {"source": "orig", "destination": "resp"}
    parts = {"ip": "id.{}_h", "port": "id.{}_p", "bytes": "{}_ip_bytes", "packets": "{}_pkts"}
    return {
        "@timestamp": datetime.fromtimestamp(record["ts"], timezone.utc).isoformat(),
        **{s: {p: record.get(k.format(r)) for p, k in parts.items()} for s, r in sides.items()},
        "network": {"transport": record["proto"]},
        "event": {"dataset": "zeek.connection", "duration": round(record.get("duration", 0) * 1e9)},
        "zeek": {"session_id": record["uid"], "connection": {"state": record.get("conn_state")}},
    }


@pytest.mark.parametrize("end", ["", "\n"], ids=["whole", "line by line"])
@pytest.mark.parametrize("form", ["json", "eve"])
@pytest.mark.parametrize("way", WRAPPERS)
def test_gives_the_clean_flows(tmp_path, way, form, end):
    flows, problems = read(tmp_path, wrapped(way, TEXT[form]) + end)
    assert problems.examples == []
    assert_same(flows)


def test_other_programs_lines_in_a_syslog_are_not_bad_rows(tmp_path):
    chatter = "Jan  1 00:00:00 fw cron[1]: started\n"
    flows, problems = read(tmp_path, chatter + wrapped("syslog", TEXT["eve"]) + chatter)
    assert problems.examples == []
    assert_same(flows)


@pytest.mark.parametrize("end", ["", "\n"], ids=["whole", "line by line"])
def test_ecs_names(tmp_path, end):
    query = in_ecs(zeek_record("dns")) | {"event": {"dataset": "zeek.dns"}}
    query["zeek"] = {"dns": {"query": "a.example", "answers": ["192.0.2.1"], "rcode": 0}}
    other = query | {"event": {"dataset": "zeek.weird"}}
    flows, problems = read(tmp_path, json_lines([*map(in_ecs, RECORDS), query, other]) + end)
    assert problems.examples == []
    assert_same(flows)
    assert [(e["name"], e["detail"]) for e in described(flows.events)] == [
        ("a.example", "192.0.2.1")
    ]


def test_ecs_names_for_suricata(tmp_path):
    def moved(event):
        flow = event.pop("flow")
        sides = {"source": ("src", "toserver"), "destination": ("dest", "toclient")}
        return {
            "@timestamp": event["timestamp"],
            "event": {"start": flow["start"], "end": flow["end"]},
            "network": {"transport": event["proto"].lower()},
            "suricata": {"eve": {key: event.get(key) for key in ("event_type", "flow_id", "tcp")}},
        } | {
            side: {
                "ip": event[f"{role}_ip"],
                "port": event[f"{role}_port"],
                "bytes": flow[f"bytes_{way}"],
                "packets": flow[f"pkts_{way}"],
            }
            for side, (role, way) in sides.items()
        }

    events = map(json.loads, TEXT["eve"].splitlines())
    assert_same(read(tmp_path, json_lines(map(moved, events)))[0])
