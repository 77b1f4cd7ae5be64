"""What it takes to open an incident, whatever else the network is doing."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nids_plugin.flows import STATE, TCP, UDP
from testkit.builders import START, beacon, calm, flood, flows, guessing, mix, scan, sweep
from tests.plugin.detector.test_core import incidents, run

ATTACKS = mix(
    sweep(24, seconds=500), scan(40, "10.0.0.6", seconds=500), guessing(30, seconds=500),
    beacon(100, src="10.0.0.7", every=5), flood(400, start=START + 200),
)  # fmt: skip
PARTIES = {
    ("NIDS::Scan", "10.0.0.5", None),
    ("NIDS::Scan", "10.0.0.6", "10.0.0.9"),
    ("NIDS::Brute_Force", "203.0.113.7", "10.0.0.22"),
    ("NIDS::Command_And_Control", "10.0.0.7", "203.0.113.66"),
    ("NIDS::Flood", None, "10.0.0.80"),
}


@settings(max_examples=6)
@given(st.sampled_from([1, 10, 100]), st.integers(0, 1000))
def test_other_hosts_traffic_changes_no_class_and_no_party(times, seed):
    others = calm(2000 * times, seed, seconds=500, hosts=20 * times)
    assert incidents(run(mix(ATTACKS, others))) == PARTIES


def test_a_slow_sweep_at_1500_flows_a_second_is_not_blamed_on_one_host():
    (notice,) = run(
        mix(sweep(24, seconds=200), calm(300_000, seconds=200, hosts=3000)), hindsight=True
    )
    assert (notice.dst, notice.p) == (None, 445)
    assert len(notice.targets) >= 18


@pytest.mark.parametrize("users", [2000, 40_000])
def test_a_beacon_is_found_among_its_own_hosts_browsing(users):
    log = mix(beacon(src="10.0.1.1"), calm(users, seconds=2400, hosts=1))
    assert incidents(run(log)) == {("NIDS::Command_And_Control", "10.0.1.1", "203.0.113.66")}


@pytest.mark.parametrize(("state", "replies"), [("S1", 3), ("REJ", 1)])
@pytest.mark.parametrize("seconds", [2, 200])
def test_connections_that_never_opened_tie_up_no_server(state, replies, seconds):
    log = flows(
        START + np.linspace(0, seconds, 2000), "203.0.113.5", "10.0.0.80", state=state, dst_port=80,
        duration=15 * (state == "S1"), src_packets=1, src_bytes=40, dst_packets=replies,
        dst_bytes=44 * replies,
    )  # fmt: skip
    assert {notice.note for notice in run(log)} <= {"NIDS::Flood"}


def test_a_sweep_that_some_hosts_answer_has_one_class():
    log = sweep(254, seconds=12)
    answered = np.random.default_rng(0).random(len(log)) < 0.6
    for name, value in {
        "src_packets": 5,
        "src_bytes": 420,
        "dst_packets": 4,
        "dst_bytes": 500,
    }.items():
        log.rows[name][answered] = value
    log.rows["state"][answered] = STATE["RSTO"]
    assert [note for note, _, _ in incidents(run(log)) if note != "NIDS::Lateral_Movement"] == [
        "NIDS::Scan"
    ]


def session(at, received):
    return flows(
        [START + at], "203.0.113.7", "10.0.0.22", dst_port=22, duration=40, src_packets=60,
        src_bytes=6000, dst_packets=70, dst_bytes=received,
    )  # fmt: skip


def test_a_guesser_that_gets_in_is_told_at_high_priority():
    guessed, got_in = run(mix(guessing(), session(610, 40_000)), hindsight=True)
    assert (guessed.priority, got_in.priority) == ("medium", "high")
    assert (got_in.note, got_in.src, got_in.dst, got_in.p) == (
        "NIDS::Login_After_Guessing", "203.0.113.7", "10.0.0.22", 22,
    )  # fmt: skip


def test_a_session_that_outlasts_the_guessings_incident_is_told_too():
    long = session(610, 9_000_000)
    long.rows["duration"] = 5000
    assert (
        run(mix(guessing(), calm(300, seconds=6000), long))[-1].note == "NIDS::Login_After_Guessing"
    )


def test_a_login_is_no_news_without_guessing_or_when_it_is_like_a_guess():
    assert run(session(0, 40_000)) == []
    assert [n.note for n in run(mix(guessing(), session(610, 3000)))] == ["NIDS::Brute_Force"]


@pytest.mark.parametrize(
    ("proto", "first_port", "is_scan"), [(UDP, 33434, False), (UDP, 2000, True), (TCP, 33434, True)]
)
def test_only_traceroutes_own_ports_are_no_probes(proto, first_port, is_scan):
    ports = first_port + np.random.default_rng(0).permutation(100)
    log = flows(
        START + np.arange(100) * 0.01, "10.0.0.5", "10.0.0.9", "scan", "S0", proto=proto,
        dst_port=ports, duration=0, src_packets=1, src_bytes=44, dst_packets=0, dst_bytes=0,
    )  # fmt: skip
    assert bool(run(log)) == is_scan
