import gzip
import json
import random
from dataclasses import replace

import pytest

from nids_plugin.errors import NidsError
from nids_plugin.notices import Notice
from nids_plugin.output.notice_log import as_record
from nids_plugin.output.report.load import read_notices
from nids_plugin.output.report.records import records
from nids_plugin.output.report.review import review
from nids_plugin.output.to_eve import as_alert
from nids_plugin.readers import Problems
from testkit.notices import C2, CROWD, HOSTILE, NOTICES, SCAN, incidents, report, told, write
from tests.plugin.readers import fuzz
from tests.plugin.readers.samples import TEXT

ZEEKS = (
    "#path\tnotice\n#fields\tts\tid.orig_h\tnote\tmsg\tsrc\tp\tactions\tnids.incident\tnids.sources\n"
    "#types\ttime\taddr\tenum\tstring\taddr\tport\tset[enum]\tstring\tvector[addr]\n"
    "1767225600.0\t10.0.0.3\tSSL::Invalid_Server_Cert\tself signed\t10.0.0.3\t443\tLOG\t-\t-\n"
    "1767225601.0\t-\tNIDS::Scan\t2 outside sources\t-\t-\tLOG\tdddddddd00\t192.0.2.8,192.0.2.9\n"
    "1767225602.0\t-\tNIDS::Plugin_Silent\tsilent for 120 seconds\t-\t-\tLOG\t-\t(empty)\n"
    "#close\t2026-01-01-01-00-00\n"
)


FULL = told(
    "Scan", "10.0.0.5", None, 445, name="e", targets=("10.0.0.1", "2001:db8::1"), more_targets=3,
    domain="a.test", priority="medium", vlan=20, src_name="pc", dst_name="nas", ended=False,
    technique="T1046", sensor="gw", uid="17", confidence=0.5,
)  # fmt: skip


def ids(output):
    return [line[:8] for line in output.split("\n\n")[0].splitlines()[1:]]


@pytest.mark.parametrize("as_json", [False, True])
def test_what_was_written_is_read_back(tmp_path, as_json):
    notices = [*NOTICES, replace(SCAN, msg='"é" #1 \\x41', uid="-x", sensor="=gw"), FULL]
    assert list(read_notices([write(tmp_path / "n", notices, as_json)], Problems())) == notices


def test_one_row_for_each_incident_most_pressing_first(tmp_path):
    output = report(write(tmp_path / "notice.log", NOTICES + NOTICES))
    assert ids(output) == ["bbbbbbbb", "cccccccc", "aaaaaaaa"]
    assert "3 outside sources" in output and "3 incidents in 4 notices." in output


def test_an_attacker_on_the_inside_ranks_higher(tmp_path):
    output = report(write(tmp_path / "notice.log"), "--local-nets", "203.0.113.0/24")
    assert ids(output) == ["bbbbbbbb", "aaaaaaaa", "cccccccc"]


def test_top_since_and_stdin(tmp_path):
    log = write(tmp_path / "notice.log")
    assert ids(report("-", "--top", 1, input=log.read_bytes())) == ["bbbbbbbb"]
    assert ids(report(log, "--since", "2026-01-01 01:00:00")) == ["cccccccc"]


def test_zeeks_rotated_logs_among_other_scripts_notices(tmp_path):
    (tmp_path / "notice.00:00:00-01:00:00.log.gz").write_bytes(gzip.compress(ZEEKS.encode()))
    record = as_record(C2) | {"ts": "2026-01-01T00:01:00.000000Z"}
    record["nids.incident"] = record.pop("incident")
    (tmp_path / "notice.log").write_text(json.dumps(record) + "\n{cut")
    (tmp_path / "conn.log").write_text(TEXT["tsv"])
    output = report(tmp_path)
    assert "Plugin Silent" in output.splitlines()[1] and ids(output)[1:] == ["bbbbbbbb", "dddddddd"]
    assert "1 notice of other scripts" in output and "notice.log:2: broken JSON" in output
    assert "self signed" in report(tmp_path, "--all")
    assert "192.0.2.8, 192.0.2.9" in report(tmp_path, "--show", "ddd")


def test_alerts_say_what_the_notices_do(tmp_path):
    notices = [FULL, replace(CROWD, sensor="gw")]
    theirs = {"timestamp": "2026-01-01T00:00:00.0+0000", "alert": {"signature": "ET SCAN"}}
    events = [*map(as_alert, notices), *(theirs | {"event_type": t} for t in ("alert", "dns"))]
    (tmp_path / "alerts.json").write_text("".join(json.dumps(event) + "\n" for event in events))
    assert incidents(tmp_path) == incidents(write(tmp_path / "n", notices))
    assert "1 notice of other scripts" in report(tmp_path / "alerts.json")
    assert "ET SCAN" in report(tmp_path / "alerts.json", "--all")


def test_the_public_alerts(public_data):
    found = incidents(public_data / "cases/forms/alerts.json")
    assert [(i["kind"], i["src"]) for i in found] == [
        ("Brute Force", "10.1.1.50"),
        ("Scan", "10.1.1.60"),
    ]


def test_a_page_never_replaces_what_is_no_page(tmp_path):
    log, settings, other = write(tmp_path / "notices.html"), tmp_path / "s.html", tmp_path / "conn"
    settings.write_text('engine = "onnx"')
    other.write_text("some log")
    (tmp_path / "link.html").hardlink_to(log)
    before = [path.read_bytes() for path in (log, settings, other)]
    for page_path in (log, settings, other, tmp_path / "link.html"):
        said = report(log, "--html", page_path, fails=True, env={"NIDS_CONFIG": str(settings)})
        assert "would overwrite" in said
    assert [path.read_bytes() for path in (log, settings, other)] == before
    for _ in range(2):
        assert "Wrote" in report(log, "--html", tmp_path / "page")


@pytest.mark.parametrize("as_json", [False, True])
@pytest.mark.parametrize("terminal", ["", "1"])
def test_hostile_text_stays_text(tmp_path, as_json, terminal):
    log = write(tmp_path / "notice.log", [HOSTILE], as_json)
    name = ids(report(log))[0]
    for output in (
        report(log, env={"TTY_COMPATIBLE": terminal, "COLUMNS": "300"}),
        report(log, "--show", name),
    ):
        assert r"[red]$data \x1b]0;x\x07 \u202e" in output and "\x1b]" not in output
    assert report(log, "--allow", name).count("[[allow]]") == 1


def test_an_address_cannot_carry_settings(tmp_path):
    log = write(
        tmp_path / "notice.log", [replace(SCAN, src='fe80::1%"x'), C2, replace(C2, dst='"')]
    )
    assert 'src = "fe80::1"\n' in report(log, "--allow", "aaaa")
    assert "is not an address" in report(log)


def test_wrong_input_gets_one_line(tmp_path):
    log = write(
        tmp_path / "notice.log", [*NOTICES, Notice(1.0, "NIDS::Drift", "", incident="f" * 8)]
    )
    for form in TEXT:
        (tmp_path / form).write_text(TEXT[form])
        assert "`nids-plugin scan` makes" in report(tmp_path / form, fails=True)
    assert "0 incidents with an ID" in report(log, "--show", "123", fails=True)
    assert "attacks only" in report(log, "--allow", "fff", fails=True)
    assert "one at a time" in report(log, "--json", "--blocklist", fails=True)
    assert "looks like a log" in report(log, "--html", log, fails=True)


def test_damaged_at_random(tmp_path):
    path, pages = tmp_path / "notice.log", 0
    seeds = [write(path, [*NOTICES, FULL] * 3, as_json).read_bytes() for as_json in (False, True)]
    for seed in range(300):
        path.write_bytes(fuzz.mutate(seeds[seed % 2], random.Random(seed)))
        try:
            reviewed = review(read_notices([path], Problems()))
            pages += bool(json.dumps([*records(reviewed, {}), reviewed.facts()], allow_nan=False))
        except NidsError as error:
            assert str(path) in str(error)
    assert pages > 100
