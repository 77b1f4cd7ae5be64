import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import shortcuts
from nids_plugin.detector import Detector
from nids_plugin.detector.allowlist import AllowList
from nids_plugin.model.bundle import load_bundle
from nids_plugin.model.engines.choice import open_engine
from testkit.builders import START, calm, flood, flows, guessing, mix, scan

LOG = mix(calm(), scan(start=START + 50), flood(start=START + 100), guessing())
FOUND = {
    ("NIDS::Scan", "10.0.0.5", "10.0.0.9"),
    ("NIDS::Flood", None, "10.0.0.80"),
    ("NIDS::Brute_Force", "203.0.113.7", "10.0.0.22"),
}


def detector(model="conn", **options):
    bundle = load_bundle(model)
    return Detector(bundle, open_engine(bundle, "onnx"), **options)


def run(log, **options):
    watcher = detector(**options)
    return watcher.feed(log) + watcher.finish()


def incidents(notices):
    return {(notice.note, notice.src, notice.dst) for notice in notices}


@pytest.fixture(scope="module")
def whole():
    return run(LOG)


def test_names_each_attack_once(whole):
    assert incidents(whole) == FOUND
    assert len(whole) == 3


@settings(max_examples=10)
@given(st.lists(st.integers(0, len(LOG)), max_size=30))
def test_batches_change_nothing(whole, cuts):
    watcher, edges = detector(), [0, *sorted(cuts), len(LOG)]
    notices = [n for i in range(len(cuts) + 1) for n in watcher.feed(LOG[edges[i] : edges[i + 1]])]
    assert notices + watcher.finish() == whole


def test_batches_change_nothing_once_the_history_has_wrapped():
    log = mix(calm(70_000, hosts=200), flood(40_000, start=START + 590), scan(start=START + 595))
    watcher = detector()
    notices = [n for at in range(0, len(log), 5003) for n in watcher.feed(log[at : at + 5003])]
    assert notices + watcher.finish() == run(log)
    assert len(notices) == 2


def test_the_screen_and_the_sampling_change_no_incident():
    assert incidents(run(LOG, thorough=True)) == FOUND


def test_a_flood_is_only_sampled():
    watcher = detector()
    watcher.feed(flood(50_000))
    assert watcher.counts["judged"] < 1000


@pytest.mark.parametrize("cut", [500, 3000, 6000])
def test_goes_on_from_a_stored_snapshot(whole, cut):
    first, second, file = detector(), detector(), io.BytesIO()
    notices = first.feed(LOG[:cut])
    np.savez(file, **first.snapshot())
    second.restore(np.load(io.BytesIO(file.getvalue())))
    assert notices + second.feed(LOG[cut:]) + second.finish() == whole


def test_a_tick_brings_out_what_is_pending():
    watcher = detector()
    assert watcher.feed(scan(seconds=0.5)) + watcher.tick(1) == []
    assert [notice.n for notice in watcher.tick(6)] == [1000]
    assert watcher.tick(7) + watcher.finish() == []


def test_a_reload_loses_nothing(whole):
    watcher, bundle = detector(), load_bundle("conn")
    notices = watcher.feed(LOG[:3000])
    watcher.swap(bundle, open_engine(bundle, "onnx"))
    assert notices + watcher.feed(LOG[3000:]) + watcher.finish() == whole


def test_the_allow_list_mutes_and_counts():
    watcher = detector(allow=AllowList.from_settings([{"src": "10.0.0.0/29", "reason": "ours"}]))
    notices = watcher.feed(LOG) + watcher.finish()
    assert {notice.note for notice in notices} == {"NIDS::Flood", "NIDS::Brute_Force"}
    assert 950 < watcher.counts["muted"] <= 1000


def test_a_new_allow_list_ends_an_open_incident():
    log, watcher = guessing(400, seconds=4000), detector()
    assert len(watcher.feed(log[:340])) == 1
    watcher.allow = AllowList.from_settings([{"note": "bruteforce", "port": 22, "reason": "test"}])
    assert watcher.feed(log[340:]) + watcher.finish() == []


def test_a_bots_flood_is_named_though_its_checksums_are_bad(public_data):
    log = str(public_data / "conn/iot23-infected/34-1.conn.log.gz")
    for thorough in (False, True):
        found = shortcuts.incidents(log, thorough)
        assert ("NIDS::Flood", "192.168.1.195", "123.59.209.185") in found


@pytest.mark.xfail(strict=True, reason="judging every flow also calls a burst of 121 SYNs C&C")
def test_the_screen_and_the_sampling_change_no_incident_in_a_public_log(public_data):
    log = str(public_data / "conn/iot23-infected/34-1.conn.log.gz")  # C&C, and a ragged flood
    assert shortcuts.incidents(log, thorough=False) == shortcuts.incidents(log, thorough=True)


@pytest.mark.parametrize(
    ("src", "dst", "port", "period", "sent", "received"),
    [
        ("203.0.113.9", "10.0.2.1", 80, 2, 120, 200),  # a load balancer's health check
        ("203.0.113.9", "10.0.2.1", 22, 300, 6000, 1200),  # a backup from cron
        ("10.0.0.2", "10.0.2.1", 3306, 0.02, 300, 400),  # an application and its database
    ],
)
def test_a_program_that_repeats_itself_is_no_attack(src, dst, port, period, sent, received):
    assert run(among_browsing(src, dst, port, period, sent, received)) == []


def test_a_connectivity_check_is_no_attack_to_the_model_and_none_at_all_on_many_hosts():
    """On one host, with conn.log alone, it is a beacon like any other."""
    watcher = detector()
    watcher.feed(among_browsing("10.0.0.2", "198.51.100.1", 80, 30, 90, 150))
    assert watcher.counts["flagged"] < 10
    everyone = ("10.0.1.1", np.arange(600) % 20)
    assert run(among_browsing(everyone, "198.51.100.1", 80, 1.5, 90, 150)) == []


def among_browsing(src, dst, port, period, sent, received):
    job = flows(
        START + period * np.arange(600), src, dst, dst_port=port, duration=min(period / 4, 0.1),
        src_packets=6, src_bytes=320 + sent, dst_packets=5, dst_bytes=270 + received,
    )  # fmt: skip
    return mix(job, calm(seconds=600 * period))
