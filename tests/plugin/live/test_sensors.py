"""Real Zeek and real Suricata, reading a generated capture from disk."""

import shutil
import subprocess
import time
from dataclasses import replace

import pytest

from nids_plugin.families import FAMILIES
from nids_plugin.flows import Flows
from nids_plugin.live.gaps import GAP
from nids_plugin.notices import DRIFT, SENSOR_FAULT, Notice
from nids_plugin.output.notice_log import as_record
from nids_plugin.output.to_zeek import ToZeek
from nids_plugin.readers import Problems, read_logs
from nids_plugin.shipped import ZEEK_SCRIPTS
from nids_plugin.state.outbox import Outbox
from testkit import captures
from testkit.rig import Zeek, json_lines, needs_zeek, plugin, sensor_status, until
from tests.plugin.live.files import pack

NOTICE = Notice(
    1767225600.25, "NIDS::Scan", 'a "quote", é', "why", "C1", "10.0.0.5", "2001:db8::9", 22, "tcp",
    7, 0.5, "T1046", ("C1", "C2"), ("10.0.0.6",), "abc", 0, "gw",
)  # fmt: skip
SURICATA = """%YAML 1.1
---
outputs:
- eve-log: {enabled: yes, filename: eve.json, threaded: yes, types: [flow, dns, tls, http]}
"""


@pytest.fixture
def capture(tmp_path):
    return captures.write_pcap(tmp_path / "in.pcap", captures.browsing(), captures.scan())


@pytest.fixture
def hand_over(tmp_path):
    """Gives Zeek notices as the shipper does, and waits for its acknowledgement."""
    outbox, sink = Outbox(tmp_path / "outbox.sqlite"), ToZeek(tmp_path)

    def deliver(*notices, wait=True):
        outbox.store(notices)
        until(lambda: sink.deliver(outbox) or outbox.delivered == outbox.newest or not wait)

    return deliver


def stored_counts(folder):
    whole = Flows.concat(list(read_logs([folder], Problems())))
    return {"flows": len(whole), "events": len(whole.events), "doubled": 0}, whole


def live_counts(state):
    status = sensor_status(state, "serve")
    return {name: status.get(name) for name in ("flows", "events", "doubled")}


@needs_zeek
def test_zeeks_rotating_logs_are_read_once_across_a_kill(tmp_path, capture):
    state, protocols = tmp_path / "state", ("conn", "dns", "ssl", "http")
    arguments = ["-r", capture, "--pseudo-realtime=15", *(f"base/protocols/{p}" for p in protocols)]
    script = "redef Log::default_rotation_interval = 20sec;"
    with plugin("run", "--follow", tmp_path / "zeek/001", "--state-dir", state) as run:
        until(lambda: "connected" in run.said)
        with Zeek(tmp_path / "zeek", state, *arguments, script=script) as zeek:
            until(lambda: live_counts(state)["flows"])
            run.kill()
            until(lambda: any("site39" in p.read_text() for p in zeek.logs.glob("ssl*")), pause=1)
            run.start()
            until(zeek.notices)
            zeek.stop()
        expected, whole = stored_counts(zeek.logs)
        until(lambda: live_counts(state) == expected)
        assert run.stop() == 0
    assert all(len(list(zeek.logs.glob(f"{log}.*"))) > 3 for log in protocols)
    assert live_counts(state) == {"flows": 1120, "events": 120, "doubled": 0}
    assert sensor_status(state, "ship")["logs"] == [f"{log}.log" for log in protocols]
    (notice,) = [notice for notice in zeek.notices() if not notice["nids.repeat"]]
    assert notice["note"] == "NIDS::Scan"
    assert (notice["src"], notice["dst"]) == (captures.SCANNER, captures.VICTIM)
    assert set(notice["nids.uids"]) <= set(whole.uid.to_pylist())


@pytest.mark.skipif(not shutil.which("suricata"), reason="Suricata is not installed")
def test_suricatas_threads_are_read_once_across_a_kill_and_a_rotation(tmp_path, capture):
    state, logs, config = tmp_path / "state", tmp_path / "logs", tmp_path / "suricata.yaml"
    config.write_text(SURICATA)
    logs.mkdir()
    with plugin("run", "--follow", logs, "--state-dir", state) as run:
        until(lambda: "connected" in run.said)
        command = ["suricata", "-c", config, "-r", capture, "-l", logs, "--disable-detection"]
        subprocess.run(command, check=True, capture_output=True)
        run.kill()
        for path in list(logs.glob("eve.*.json")):
            pack(path, path.with_suffix(".json.1.gz"))
        run.start()
        expected, whole = stored_counts(logs)
        until(lambda: live_counts(state) == expected)
        assert run.stop() == 0
    assert live_counts(state) == {"flows": 1120, "events": 120, "doubled": 0}
    (alert,) = [alert for alert in json_lines(state / "alerts.json") if not alert["nids"]["repeat"]]
    assert alert["alert"]["signature"] == "NIDS::Scan"
    assert (alert["src_ip"], alert["dest_ip"]) == (captures.SCANNER, captures.VICTIM)
    assert str(alert["flow_id"]) in whole.uid.to_pylist()


@needs_zeek
def test_every_column_note_and_repeat_arrives_once_across_a_restart(tmp_path, hand_over):
    notes = [*(family.note for family in FAMILIES.values()), DRIFT, SENSOR_FAULT, GAP]
    notices = [NOTICE, replace(NOTICE, repeat=1), replace(NOTICE, incident="later")]
    bare = [Notice(NOTICE.ts, note, "no addresses", incident="x") for note in notes]
    with Zeek(tmp_path / "zeek", tmp_path) as zeek:
        hand_over(*notices, wait=False)
        until(zeek.notices)  # raised, and probably not acknowledged yet
        zeek.stop()
        zeek.start()
        hand_over(*bare)
        zeek.stop()
    assert "error" not in zeek.said
    for logged, notice in zip(zeek.notices(), notices + bare, strict=True):
        columns = {name.removeprefix("nids."): value for name, value in logged.items()}
        assert as_record(notice).items() <= columns.items()


@needs_zeek
def test_the_sites_policy_and_suppression_apply(tmp_path, hand_over):
    script = """
        redef Notice::ignored_types += { NIDS::Flood };
        redef Notice::type_suppression_intervals += { [NIDS::Scan] = 1day };
        hook Notice::policy(n: Notice::Info)
            { if ( n$nids$confidence > 0.9 ) add n$actions[Notice::ACTION_ALARM]; }
    """
    first = replace(NOTICE, ts=time.time())
    other = replace(first, src="10.0.0.7", incident="other", confidence=0.95)
    with Zeek(tmp_path / "zeek", tmp_path, script=script) as zeek:
        hand_over(first, replace(first, repeat=1), replace(first, note="NIDS::Flood"), other)
        zeek.stop()
    found = [(n["src"], "Notice::ACTION_ALARM" in n["actions"]) for n in zeek.notices()]
    assert found == [("10.0.0.5", False), ("10.0.0.7", True)]


@needs_zeek
def test_zeek_says_once_that_the_plugin_has_gone_silent(tmp_path):
    sink = ToZeek(tmp_path)
    with Zeek(tmp_path / "zeek", tmp_path, script="redef NIDS::silent_after = 2sec;") as zeek:
        for _ in range(40):
            sink.pulse()
            time.sleep(0.1)
        assert zeek.notices() == []
        until(zeek.notices)
        time.sleep(1)
        zeek.stop()
    assert [notice["note"] for notice in zeek.notices()] == ["NIDS::Plugin_Silent"]


@needs_zeek
def test_reading_a_capture_by_hand_takes_no_notices(tmp_path, capture, hand_over):
    hand_over(NOTICE, wait=False)
    command = ["zeek", "-b", "-r", capture, ZEEK_SCRIPTS, f"NIDS::state_dir={tmp_path}"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert (tmp_path / "zeek/next.json").exists() and not (tmp_path / "notice.log").exists()
