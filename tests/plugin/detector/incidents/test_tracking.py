import numpy as np
import pytest

from nids_plugin.api import scan_flows
from nids_plugin.flows import STATE, Flows
from nids_plugin.model.bundle import load_bundle
from testkit.builders import START, calm, flood, guessing, mix, scan
from tests.plugin.detector.test_core import run

HOUR = 3600


def test_a_notice_says_who_did_what_and_why():
    log = scan()
    (notice,) = run(log, hindsight=True)
    assert notice.msg == "10.0.0.5 probed 1,000 ports on 10.0.0.9 in 2 s; 100% were refused"
    assert (notice.n, notice.technique) == (1000, "T1046")
    assert START <= notice.ts <= START + 2
    assert 0.5 < notice.confidence <= 1
    assert 2 <= len(notice.sub.split("; ")) <= 3
    assert notice.uid in notice.uids and set(notice.uids) <= set(log.uid.to_pylist())


@pytest.mark.parametrize("seconds", [3, 120])
@pytest.mark.parametrize("silent", [False, True])
def test_every_port_is_one_notice(seconds, silent):
    log = scan(65_000, seconds=seconds)
    if silent:
        log.rows["state"], log.rows["dst_packets"], log.rows["dst_bytes"] = STATE["S0"], 0, 0
    (notice,) = run(log, hindsight=True)
    assert (notice.note, notice.n) == ("NIDS::Scan", 65_000)


@pytest.mark.parametrize("seconds", [0.02, 0.5])
def test_a_fast_scan_of_a_silent_host_is_no_flood(seconds):
    log = mix(*(scan(3000, start=START + n * seconds, seconds=seconds) for n in range(4)))
    log.rows["state"], log.rows["dst_packets"], log.rows["dst_bytes"] = STATE["S0"], 0, 0
    assert [notice.note for notice in run(log)] == ["NIDS::Scan"]


def test_a_scanner_that_goes_on_to_flood_is_reported_for_both():
    attack = flood(dst="10.0.0.9", start=START + 30)
    attack.rows["src_lo"] = scan().rows["src_lo"][0]
    assert [notice.note for notice in run(mix(scan(), attack))] == ["NIDS::Scan", "NIDS::Flood"]


def test_a_flood_whose_first_flows_look_like_guessing_is_one_incident():
    class FirstFlowsGuess:
        """A model that calls the first 40 flows guessing, and the rest a flood."""

        name, seen = "a test double", 0

        def stage1(self, window, screen):
            return np.ones(len(window))

        def stage2(self, window):
            numbers, self.seen = self.seen + np.arange(len(window)), self.seen + len(window)
            return np.eye(len(classes))[np.where(numbers < 40, guess, flooding)]

    classes = load_bundle("conn").manifest.classes
    guess, flooding = classes.index("bruteforce"), classes.index("flood")
    log = guessing(1000, seconds=4)
    log.rows["duration"] = 0.01
    result = scan_flows([mix(log)], engine=FirstFlowsGuess(), verdicts=True, thorough=True)
    (notice,) = result.notices
    assert (notice.note, notice.n) == ("NIDS::Flood", 1000)
    assert set(result.verdicts["incident"]) == {notice.incident}


def test_a_stored_log_does_not_say_the_same_thing_twice():
    log = mix(guessing(40, seconds=0.8 * HOUR), calm(seconds=2 * HOUR))
    assert [notice.n for notice in run(log, hindsight=True)] == [40]
    assert [notice.n for notice in run(log) if not notice.ended][1:] == [40]  # live, a repeat does


def test_the_same_scan_an_hour_later_is_reported_again():
    first, second = run(mix(scan(), scan(start=START + HOUR)), hindsight=True)
    assert (first.ended, second.ended) == (True, False)
    assert first.note == second.note == "NIDS::Scan"
    assert first.incident != second.incident


@pytest.mark.parametrize("hindsight", [False, True])
def test_a_lasting_incident_is_repeated_after_an_hour_four_hours_and_daily(hindsight):
    notices = run(guessing(3300, seconds=55 * HOUR), hindsight=hindsight)
    assert [round((n.ts - notices[0].ts) / HOUR) for n in notices] == [0, 1, 5, 29, 53]
    assert [n.repeat for n in notices] == [0, 1, 2, 3, 4]
    assert len({n.incident for n in notices}) == 1


@pytest.mark.parametrize("hindsight", [False, True])
def test_many_outsiders_share_an_incident_that_lists_them_all(hindsight):
    sources = [f"203.0.113.{n}" for n in range(1, 151)]
    log = mix(*(guessing(30, src, start=START + 60 * n, seed=n) for n, src in enumerate(sources)))
    notices = [n for n in run(log, hindsight=hindsight) if not (n.ended and n.repeat and n.src)]
    listed = [address for n in notices for address in (n.sources or [n.src])]
    assert sorted(listed) == sorted(sources)
    assert len(notices) <= 8


def test_insiders_are_never_lumped_together():
    log = mix(*(scan(300, f"10.0.0.{n}", "10.0.9.9", START + 10 * n) for n in range(1, 9)))
    assert len({notice.src for notice in run(log)}) == 8


def test_a_scan_hidden_in_a_flood_is_reported():
    log = mix(flood(60_000, seconds=20), scan(200, start=START + 5, seconds=10), calm(200))
    assert {notice.note for notice in run(log)} == {"NIDS::Flood", "NIDS::Scan"}


def test_a_day_of_rows_in_any_order_is_one_incident():
    log = scan(3000, seconds=24 * HOUR)
    notices = run(Flows(np.random.default_rng(0).permutation(log.rows), log.uid), hindsight=True)
    assert len({notice.incident for notice in notices}) == 1


def test_a_restart_of_zeek_on_a_busy_network_raises_nothing():
    log = calm(30_000, hosts=300)
    cut = (log.rows["proto"] == 6) & (np.random.default_rng(0).random(len(log)) < 0.3)
    log.rows["state"][cut], log.rows["duration"][cut] = (
        STATE["S1"],
        START + 605 - log.rows["ts"][cut],
    )
    assert run(mix(log)) == []


def test_times_near_1970():
    (notice,) = run(scan(start=0.5))
    assert 0.5 <= notice.ts <= 2.5
