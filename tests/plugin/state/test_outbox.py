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
    new = reopened.store([SCAN, shifted, REPEAT, OTHER, hour_later], "second")
    assert new == [REPEAT, OTHER, hour_later]
    assert reopened.waiting(9) == list(enumerate([SCAN, *new], 1))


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
