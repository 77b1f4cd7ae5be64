import json
from dataclasses import replace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from nids_plugin.detector.channels import Channels
from nids_plugin.detector.channels.measures import COLUMNS, measure
from nids_plugin.detector.channels.memory import Memory
from nids_plugin.detector.channels.popularity import (
    DYNAMIC,
    HOSTED,
    LISTED,
    UNLISTED,
    WELL_KNOWN,
    is_provider,
    popularity,
)  # fmt: skip
from nids_plugin.detector.channels.weights import KINDS
from nids_plugin.detector.snapshot import fill_by_name
from nids_plugin.readers import merge
from nids_plugin.units import DAY, HOUR, MINUTE
from testkit.builders import START, calm, flood
from testkit.channels import (
    DOMAIN,
    Watcher,
    answer,
    browsing,
    findings,
    office,
    polls,
    timer,
    transfer,
    within,
)  # fmt: skip
from testkit.events import CLIENT, OUTSIDER, stream


def busy_day(seed):
    named = polls(timer(80, MINUTE, 0.2, seed=seed))
    rotating = polls(timer(200, 30), dst=("192.0.2.50", np.arange(200) // 40), dst_port=4711)
    return stream(
        calm(300, seed, seconds=HOUR), *browsing(), answer(DOMAIN), named,
        within(named, "ssl", name=DOMAIN), rotating, transfer(20e9, dst="192.0.2.99"),
    )  # fmt: skip


def restarted(watcher):
    channels = Channels()
    fill_by_name(channels.state, watcher.channels.state)
    channels.load(json.loads(json.dumps(watcher.channels.save())))
    watcher.channels = channels


@settings(max_examples=10)
@given(st.integers(0, 3), st.lists(st.integers(0, 200), max_size=5), st.integers(0, 5))
def test_any_batches_and_a_restart_give_the_same_findings(seed, sizes, restart):
    rest, whole, cut = busy_day(seed), Watcher(), Watcher()
    expected, found, before = whole.take(rest), [], 0
    for at, size in enumerate([*sizes, merge.items(rest)]):
        batch, rest = merge.split(rest, size)
        if at == restart:
            restarted(cut)
        found += [replace(f, position=f.position + before) for f in cut.take(batch)]
        before += len(batch)
    assert {finding.family for finding in expected} == {"c2", "exfiltration"}
    assert found == expected
    assert cut.channels.leads() == whole.channels.leads()


def test_a_flood_and_a_sweep_do_not_push_a_channel_out():
    n, beacon = 200_000, polls(timer(30, MINUTE))
    ts = START + 15 * MINUTE + np.linspace(0, 50, n)
    sweep = polls(ts, "10.0.9.9", ("11.0.0.0", np.arange(n)))
    found = findings(office(), beacon, sweep, flood(5000, start=START + 900))
    assert found[0].ts == findings(office(), beacon)[0].ts


def test_one_address_on_two_vlans_is_two_hosts():
    beacons = [polls(timer(60, MINUTE), vlan=vlan, dst_port=4711) for vlan in (10, 20)]
    assert {(f.src, f.vlan) for f in findings(office(), *beacons)} == {(CLIENT, 10), (CLIENT, 20)}


def test_a_wrongly_dated_row_and_a_clock_set_back_cost_no_beacon():
    watcher = Watcher()
    for batch in (office(), polls([START + 9000 * DAY]), polls(timer(8, MINUTE))):
        watcher.take(batch)
    found = watcher.take(polls(timer(90, MINUTE, start=START - 400 * DAY)))
    assert found[0].dst == OUTSIDER and "days" not in found[0].sentence


def test_the_state_is_small():
    assert sum(array.nbytes for array in Channels().state.values()) < 29e6


def test_every_column_is_declared_measured_and_weighed():
    weighed = {name for kind in KINDS for name in kind.weights}
    assert set(COLUMNS) == set(measure(Memory().everything())) == weighed


def test_the_lists_are_read_as_they_are_laid_out():
    assert popularity("any.host.wikipedia.org") == WELL_KNOWN
    assert popularity("zeek.org") == LISTED
    assert popularity("anybody.duckdns.org") == popularity("anybody.ddns.net") == DYNAMIC
    for name in (DOMAIN, "www.example.com", "", '"', "zzzzzzzz.zz", "\ufffd"):
        assert popularity(name) == UNLISTED
    assert popularity("anybody.github.io") == popularity("any.cloudfront.net") == HOSTED
    assert is_provider("17.1.2.3") and not is_provider(OUTSIDER)
