"""The outbox, with the two ways out of it."""

import json
from dataclasses import replace

import pytest

from nids_plugin.errors import NidsError
from nids_plugin.notices import Notice
from nids_plugin.output.to_eve import ToEve, as_alert
from nids_plugin.output.to_zeek import ToZeek
from nids_plugin.state.outbox import Outbox

SCAN = Notice(1767225600.25, "NIDS::Scan", "probed", src="10.0.0.5", dst="10.0.0.9", incident="a")
REPEAT = replace(SCAN, ts=SCAN.ts + 3600, repeat=1)
OTHER = replace(SCAN, src="10.0.0.6", incident="b")


@pytest.fixture
def outbox(tmp_path):
    return Outbox(tmp_path / "outbox.sqlite")


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_a_second_reading_adds_only_what_is_new(outbox, tmp_path):
    outbox.store([SCAN], "first")
    shifted = replace(SCAN, ts=SCAN.ts + 1, incident="c")
    hour_later = replace(SCAN, ts=SCAN.ts + 3600, incident="d")
    reopened = Outbox(tmp_path / "outbox.sqlite")
    new = reopened.store([shifted, replace(REPEAT, incident="c"), OTHER, hour_later], "second")
    assert new == [REPEAT, OTHER, hour_later]
    assert reopened.waiting(9) == list(enumerate([SCAN, *new], 1))


OPEN = replace(SCAN, dst=None, targets=("10.0.0.9",), first_seen=SCAN.ts - 5, last_seen=SCAN.ts)
UPDATE = replace(OPEN, ts=SCAN.ts + 60, last_seen=SCAN.ts + 60, repeat=1)
CLOSING = replace(UPDATE, ts=SCAN.ts + 900, ended=True)


@pytest.mark.parametrize(
    "difference",
    [
        {"targets": ("10.0.0.10",)},
        {"first_seen": SCAN.ts + 20, "last_seen": SCAN.ts + 30},
        {"vlan": 20},
        {"domain": "example.org"},
    ],
)
def test_another_incident_of_the_same_attacker_is_no_repeat(outbox, difference):
    other = replace(OPEN, ts=SCAN.ts + 30, incident="b", **difference)
    outbox.store([OPEN], "first")
    assert outbox.store([other], "second") == [other]


def test_one_earlier_incident_stands_for_only_one_of_a_second_reading(outbox):
    outbox.store([OPEN], "first")
    twins = [replace(OPEN, incident=name) for name in "bc"]
    assert outbox.store(twins, "second") == twins[1:]


def test_an_incident_that_came_back_under_another_id_is_closed_under_its_first(outbox):
    outbox.store([OPEN], "first")
    assert outbox.store([replace(OPEN, incident="b")], "second") == []
    assert outbox.store([replace(CLOSING, incident="b")] * 2, "third") == [CLOSING]


@pytest.mark.parametrize("first", [[OPEN, UPDATE], [OPEN, CLOSING]])
@pytest.mark.parametrize("second", [[OPEN, CLOSING], [OPEN, UPDATE, replace(CLOSING, repeat=2)]])
def test_the_closing_notice_comes_once_however_two_readings_number_it(outbox, first, second):
    told = outbox.store(first, "first") + outbox.store(second, "second")
    assert [notice.repeat for notice in told] == list(range(len(told)))
    assert [notice for notice in told if notice.ended] == told[-1:]


def test_zeek_gets_the_next_batch_only_when_it_has_acknowledged(outbox, tmp_path):
    sink, offered = ToZeek(tmp_path), tmp_path / "zeek/next.json"
    for notice in (SCAN, OTHER):
        outbox.store([notice])
        sink.deliver(outbox)
    assert [line["number"] for line in lines(offered)] == [1]
    offered.rename(tmp_path / "zeek/done.json")
    sink.deliver(outbox)
    assert [(line["number"], line["src"]) for line in lines(offered)] == [(2, "10.0.0.6")]


def test_an_acknowledgement_to_an_earlier_outbox_swallows_nothing(outbox, tmp_path):
    sink = ToZeek(tmp_path)
    (tmp_path / "zeek/done.json").write_text('{"origin": "earlier", "number": 1}\n')
    outbox.store([SCAN])
    sink.deliver(outbox)
    assert len(lines(tmp_path / "zeek/next.json")) == 1


def test_eve_file_is_mended_after_a_crash_in_mid_write(outbox, tmp_path):
    path = tmp_path / "alerts.json"
    outbox.store([SCAN, OTHER, REPEAT])
    ToEve(path).deliver(outbox)
    whole = path.read_text()
    path.write_text(whole[:-40])
    outbox.keep("delivered", "0")
    ToEve(path).deliver(outbox)
    assert path.read_text() == whole
    path.unlink()  # rotated
    ToEve(path).deliver(outbox)
    assert path.read_text() == ""


@pytest.mark.parametrize("text", ['{"event_type": "flow"}\n{"event_ty', "notes, with no newline"])
def test_someone_elses_file_is_left_alone(outbox, tmp_path, text):
    (tmp_path / "theirs").write_text(text)
    outbox.store([SCAN])
    with pytest.raises(NidsError, match="own file"):
        ToEve(tmp_path / "theirs").deliver(outbox)
    assert (tmp_path / "theirs").read_text() == text


def test_an_alert_has_what_eve_viewers_need():
    alert = as_alert(replace(SCAN, src=None, uid="1234", p=22, proto="tcp", technique="T1046"))
    assert alert["timestamp"] == "2026-01-01T00:00:00.250000+0000"
    assert (alert["event_type"], alert["flow_id"], alert["proto"]) == ("alert", 1234, "TCP")
    assert (alert["src_ip"], alert["dest_ip"], alert["dest_port"]) == ("0.0.0.0", "10.0.0.9", 22)
    assert alert["alert"]["metadata"] == {"mitre_technique_id": ["T1046"]}
