"""A damaged or deleted outbox: what can be saved is delivered, and a notice tells of the rest."""

import json
import random
import shutil

import pytest

from nids_plugin.live.delivery import Delivery
from nids_plugin.notices import SENSOR_FAULT, Notice
from nids_plugin.state.folder import Lock
from testkit.rig import json_lines

PAGE = 4096


def scans(first, end):
    return [
        Notice(1767225600.0 + n, "NIDS::Scan", f"scan {n}", src="10.0.0.5", incident=f"i{n}")
        for n in range(first, end)
    ]


def deliver(state):
    delivery = Delivery(state)
    delivery.send_to(state.parent / "alerts.json")
    for _ in range(3):
        delivery.deliver(at_work=True)
    assert not delivery.fault
    return delivery


def told(state):
    """The numbers of the scans that were delivered, and how many faults."""
    events = json_lines(state.parent / "alerts.json")
    faults = [e for e in events if e["alert"]["signature"] == SENSOR_FAULT]
    return [e["nids"]["msg"] for e in events if e not in faults], len(faults)


@pytest.fixture
def state(tmp_path):
    """Fifty notices have been delivered, and fifty wait."""
    delivery = deliver(tmp_path / "state")
    delivery.store(scans(0, 50))
    delivery.deliver(at_work=True)
    delivery.store(scans(50, 100))
    delivery.outbox.close()
    return tmp_path / "state"


def test_any_one_bad_page_costs_only_its_own_notices_and_repeats_none(state):
    path, alerts = state / "private/outbox.sqlite", state.parent / "alerts.json"
    whole, before, saved = path.read_bytes(), alerts.read_bytes(), []
    for at in range(0, len(whole), PAGE):
        path.write_bytes(whole[:at] + random.Random(at).randbytes(PAGE) + whole[at + PAGE :])
        alerts.write_bytes(before)
        deliver(state).outbox.close()
        messages, faults = told(state)
        assert faults == 1 and len(set(messages)) == len(messages)
        saved.append(len(messages) - 50)
    # Only the file's first page and the table's root lead to every notice.
    assert sorted(saved)[2] >= 40


def test_a_file_that_is_cut_short_gives_what_it_has(state):
    path = state / "private/outbox.sqlite"
    path.write_bytes(path.read_bytes()[: -2 * PAGE])
    deliver(state)
    messages, faults = told(state)
    assert faults == 1 and 80 <= len(set(messages)) == len(messages)
    assert (state / "private/outbox.unreadable").exists()


def test_a_garbled_notice_does_not_hold_up_the_others(state):
    path = state / "private/outbox.sqlite"
    path.write_bytes(path.read_bytes().replace(b'"scan 60"', b'"scan 60\xff'))
    deliver(state)
    assert told(state) == ([f"scan {n}" for n in range(100) if n != 60], 1)


def test_zeeks_receipt_for_the_old_outbox_swallows_no_new_notice(state):
    delivery = Delivery(state)
    delivery.send_to(None)
    receipt = {"origin": delivery.outbox.fact("origin"), "number": 100}
    delivery.outbox.close()
    (state / "zeek/done.json").write_text(json.dumps(receipt))
    (state / "private/outbox.sqlite").write_bytes(b"not a database" * 100)
    delivery = Delivery(state)
    delivery.send_to(None)
    delivery.store(scans(100, 200))
    delivery.deliver(at_work=True)
    assert len(json_lines(state / "zeek/next.json")) == 101


def test_a_deleted_folder_is_written_again_with_all_that_waited(state):
    lock, delivery = Lock(state, "ship"), Delivery(state)
    delivery.send_to(None)
    shutil.rmtree(state)
    lock.renew()
    delivery.deliver(at_work=True)
    offered = json_lines(state / "zeek/next.json")
    assert [line["number"] for line in offered] == list(range(51, 102))
    assert offered[-1]["note"] == SENSOR_FAULT
    assert Delivery(state).outbox.store(scans(0, 100)) == []
    lock.close()
