import json
import time
from dataclasses import replace

import pytest

from nids_plugin.notices import SENSOR_FAULT, Notice
from nids_plugin.output.coverage import Coverage
from nids_plugin.units import DAY, HOUR
from testkit.builders import START
from testkit.notices import C2, ids, incidents, report, told, write

BEACON = told("Command_And_Control", "10.0.0.5", "198.51.100.9", 443, name="a", priority="high")


@pytest.fixture
def log(tmp_path):
    return tmp_path / "notice.log"


def test_an_incident_says_when_it_began_and_whether_it_has_ended(log):
    going = replace(BEACON, ended=False)
    over = replace(BEACON, ts=START + HOUR, last_seen=START + HOUR, repeat=1, n=243)
    assert incidents(write(log, [going]))[0]["state"] == "ongoing"
    (found,) = incidents(write(log, [over, going]))
    assert (found["state"], found["n"]) == ("ended", 243)
    assert (found["first_seen"], found["last_seen"]) == (START, START + HOUR)
    shown = report(log, "--show", "a")
    assert "Infected host:  10.0.0.5" in shown and "Controller:     198.51.100.9" in shown


def test_one_that_was_never_heard_of_again_is_not_called_ongoing(log):
    later = told("Scan", "10.0.0.6", "10.0.0.9", name="b", start=9 * DAY)
    assert incidents(write(log, [replace(BEACON, ended=False), later]))[0]["state"] == "unknown"


def test_since_keeps_all_that_was_active(log):
    ago = time.time() - START
    long = told("Scan", "10.0.0.6", None, name="b", start=ago - 5 * DAY, seconds=4.5 * DAY)
    going = told("Scan", "10.0.0.7", None, name="c", start=ago - 30 * HOUR, ended=False)
    over = told("Scan", "10.0.0.8", None, name="d", start=ago - 30 * HOUR)
    write(log, [BEACON, replace(long, ts=long.first_seen), going, over])
    assert sorted(ids(log, "--since", "24h")) == ["b", "c"]
    assert sorted(ids(log, "--since", "7d")) == ["b", "c", "d"]
    assert "2 older, last seen" in report(log, "--since", "24h")


def test_since_goes_by_the_length_that_a_notice_of_0_1_0_tells(log):
    write(log, [replace(C2, msg="10.0.0.15 called 198.51.100.9 4,768 times in 40 h, about")])
    assert ids(log, "--since", "2026-01-02") == "b"
    assert ids(log, "--since", "2026-01-03") == ""


def test_a_host_that_does_three_things_is_one_story_and_comes_first(log):
    alone = told("Command_And_Control", "10.0.0.6", "192.0.2.1", 80, name="b", n=9000)
    scan = told("Scan", "10.0.0.5", None, 445, name="c", start=100, src_name="pc-7")
    guess = told("Brute_Force", "10.0.0.5", "10.0.0.9", 22, name="d", start=200)
    twin = replace(scan, vlan=20, incident="e" * 16)
    assert ids(write(log, [alone, twin, scan, guess, BEACON])) == "adcbe"
    story = "10.0.0.5 (pc-7), infected host: Command And Control, then Scan, then Brute Force"
    assert story in report(log, env={"TTY_COMPATIBLE": "1", "COLUMNS": "200", "TERM": "dumb"})


@pytest.mark.parametrize(("age", "order"), [(60, "fab"), (5 * HOUR, "afb"), (9 * DAY, "abf")])
def test_only_a_new_fault_comes_before_live_control(log, age, order):
    fault = Notice(START - age, SENSOR_FAULT, "one side only", incident="f" * 16)
    scan = told("Scan", "192.0.2.1", "10.0.0.9", name="b")
    assert ids(write(log, [fault, scan, replace(BEACON, ended=False)])) == order
    assert ("reported trouble" in report(log)) == (age < DAY)


def test_the_detectors_priority_is_kept_but_named_networks_win(log):
    write(log, [told("Brute_Force", "198.51.100.5", "10.0.0.9", 22, name="a", priority="high"),
                told("Scan", "192.0.2.1", "10.0.0.9", name="b", priority="low")])  # fmt: skip
    assert [i["priority"] for i in incidents(log)] == ["high", "low"]
    assert incidents(log, "--local-nets", "192.0.2.0/24")[1]["priority"] == "medium"


def test_ids_that_start_alike_are_shown_whole(log):
    write(log, [BEACON, replace(BEACON, incident="a" * 15 + "b")])
    assert {i["id"] for i in incidents(log)} == {"a" * 16, "a" * 15 + "b"}


def test_a_quiet_day_says_how_much_was_judged(log):
    said = report(write(log, [], coverage=[Coverage("gw", 12_345, START, START + DAY)]))
    assert "2026-01-01 00:00:00 to 2026-01-02 00:00:00 UTC" in said
    assert all(words in said for words in ("0 incidents", "12,345 flows", " gw\n", "Made:"))
    assert "so none in this period" in report(log, "--since", "2026-01-05")


@pytest.mark.parametrize("as_json", [False, True])
def test_a_quiet_day_says_when_that_is_not_known(log, as_json):
    assert "how many flows is not known" in report(write(log, [], as_json))


def test_the_live_plugins_status_tells_a_quiet_day_from_a_dead_sensor(log, tmp_path):
    sensors = {"gw": {"flows": 777, "idle_seconds": 60, "fault": None}}
    status = {"sensors": sensors, "time": START + 60, "started": START, "running": False, "pid": 1}
    (tmp_path / "status-ship.json").write_text(json.dumps(status))
    said = report(write(log, []), "--state-dir", tmp_path)
    assert "777 flows by the live plugin, the last at 2026-01-01 00:00:00" in said
    assert "gw: stopped" in said
