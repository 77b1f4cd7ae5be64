"""Real Zeek and real Suricata, reading a generated capture from disk."""

import shutil
import subprocess
import time
from dataclasses import replace

import pytest

from nids_plugin.families import FAMILIES
from nids_plugin.live.gaps import GAP
from nids_plugin.notices import DRIFT, SENSOR_FAULT, Notice
from nids_plugin.output.notice_log import as_record
from nids_plugin.output.to_zeek import ToZeek
from nids_plugin.shipped import ZEEK_SCRIPTS
from nids_plugin.state.outbox import Outbox
from testkit import captures
from testkit.rig import Zeek, json_lines, needs_zeek, plugin, until

NOTICE = Notice(
    1767225600.25, "NIDS::Scan", 'a "quote", é', "why", "C1", "10.0.0.5", "2001:db8::9", 22, "tcp",
    7, 0.5, "T1046", ("C1", "C2"), ("10.0.0.6",), "abc", 0, "gw",
)  # fmt: skip
SURICATA = """%YAML 1.1
---
outputs: [{eve-log: {enabled: yes, filename: eve.json, types: [flow]}}]
"""


@pytest.fixture
def capture(tmp_path):
    return captures.write_pcap(tmp_path / "in.pcap", captures.ordinary(), captures.scan())


@pytest.fixture
def hand_over(tmp_path):
    """Gives Zeek notices as the shipper does, and waits for its acknowledgement."""
    outbox, sink = Outbox(tmp_path / "outbox.sqlite"), ToZeek(tmp_path)

    def deliver(*notices, wait=True):
        outbox.store(notices)
        until(lambda: sink.deliver(outbox) or outbox.delivered == outbox.newest or not wait)

    return deliver


@needs_zeek
def test_a_scan_in_a_capture_reaches_zeeks_notice_log(tmp_path, capture):
    state = tmp_path / "state"
    with (
        Zeek(tmp_path / "zeek", state, "-r", capture, "base/protocols/conn") as zeek,
        plugin("run", "--follow", zeek.logs / "conn.log", "--state-dir", state),
    ):
        until(zeek.notices)
        zeek.stop()
    (notice,) = zeek.notices()
    assert notice["note"] == "NIDS::Scan"
    assert (notice["src"], notice["dst"]) == (captures.SCANNER, captures.VICTIM)
    assert set(notice["nids.uids"]) <= {row["uid"] for row in json_lines(zeek.logs / "conn.log")}


@pytest.mark.skipif(not shutil.which("suricata"), reason="Suricata is not installed")
def test_a_scan_in_a_capture_becomes_an_eve_alert(tmp_path, capture):
    state, eve, config = tmp_path / "state", tmp_path / "eve.json", tmp_path / "suricata.yaml"
    config.write_text(SURICATA)
    with plugin("run", "--follow", eve, "--state-dir", state) as run:
        until(lambda: "following" in run.said)
        command = ["suricata", "-c", config, "-r", capture, "-l", tmp_path, "--disable-detection"]
        subprocess.run([*command, "--runmode", "single"], check=True, capture_output=True)
        until(lambda: json_lines(state / "alerts.json"))
        assert run.stop() == 0
    (alert,) = json_lines(state / "alerts.json")
    assert alert["alert"]["signature"] == "NIDS::Scan"
    assert (alert["src_ip"], alert["dest_ip"]) == (captures.SCANNER, captures.VICTIM)
    assert alert["flow_id"] in {event["flow_id"] for event in json_lines(eve)}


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
