from dataclasses import replace

import numpy as np
import pytest

from nids_plugin.output.report.evidence import gather
from nids_plugin.units import DAY, HOUR
from testkit import builders
from testkit.builders import START
from testkit.notices import beacon_logs, incidents, report, told, write


@pytest.fixture
def logs(tmp_path):
    return tmp_path / "logs"


def evidence(notice, logs):
    found = incidents(write(logs.parent / "notice.log", [notice]), "--logs", logs)[0]["evidence"]
    parts = (*found["plots"], *found["tallies"], *found["samples"])
    return found["facts"] | {part["title"]: part for part in parts}


def test_a_beacon(logs):
    found = evidence(beacon_logs(logs), logs)
    assert (found["Flows"], found["Bytes"]) == ("60", "30 kB sent, 18 kB received")
    assert found["Gaps"].startswith("median 60 s")
    assert found["Flows over time"]["counts"] == [1] * 60
    assert max(found["Gaps between them"]["counts"]) == 59
    assert found["Names (rows)"]["items"] == [["cdn.evil.example", 61]]
    assert found["Other hosts that used that destination (flows)"]["items"] == [["10.0.1.78", 2]]
    times = [row[0][11:16] for row in found["conn.log: the first and last 3 of 60 rows"]["rows"]]
    assert times == ["01:00", "01:01", "01:02", "01:57", "01:58", "01:59"]
    assert "Agent/1.0" in found["http.log: the first and last 3 of 60 rows"]["rows"][0]
    assert "cdn.evil.example" in found["dns.log: 1 row"]["rows"][0]


def test_connections_for_other_domains_are_not_its_evidence(logs):
    beacon = beacon_logs(logs)
    http = logs / "http.log"
    http.write_text(http.read_text().replace("cdn.evil.example", "notevil.example", 20))
    assert evidence(replace(beacon, domain="evil.example"), logs)["Flows"] == "40"


def test_every_target_of_a_sweep_is_named(logs):
    logs.mkdir()
    times = START + np.arange(300) / 10
    sweep = builders.flows(times, "10.0.1.5", ("10.9.0.0", np.arange(300)), "scan", dst_port=445)
    builders.write_conn_log(logs / "conn.log", builders.mix(builders.calm(), sweep))
    notice = told("Scan", "10.0.1.5", None, 445, name="a", targets=("10.9.0.0",), more_targets=299)
    assert len(evidence(notice, logs)["Every target (flows)"]["items"]) == 300


def test_only_the_files_that_its_time_touches_are_read(logs, monkeypatch):
    beacon, read, read_logs = beacon_logs(logs, hours=8), [], gather.read_logs
    (logs / "conn.7.log").rename(logs / "conn.00.log")  # names do not tell the order
    monkeypatch.setattr(
        gather, "read_logs", lambda files, *a, **k: read.extend(files) or read_logs(files, *a, **k)
    )
    assert evidence(beacon, logs)["Flows"] == "60"
    assert sorted(f.name for f in read if "conn" in f.name) == [f"conn.{n}.log" for n in range(3)]


def test_logs_of_another_time_say_so(logs):
    beacon = beacon_logs(logs)
    moved = replace(beacon, ts=START - DAY, first_seen=START - DAY - HOUR, last_seen=START - DAY)
    assert evidence(moved, logs)["Found"].startswith("none")


def test_hostile_text_stays_text_in_the_terminal(logs):
    log = write(logs.parent / "notice.log", [beacon_logs(logs, "x\x1b[2J\n\u202e[red]")])
    shown = report(log, "--show", "e", "--logs", logs)
    assert r"x?[2J?\u202e[red]" in shown and "\x1b" not in shown
    assert "█" * 60 in shown
