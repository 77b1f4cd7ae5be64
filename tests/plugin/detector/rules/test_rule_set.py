import json
from dataclasses import replace
from itertools import pairwise

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from nids_plugin.detector.rules import Rules
from nids_plugin.detector.snapshot import fill_by_name
from nids_plugin.events import FAILED, INJECTION, SUCCEEDED
from nids_plugin.flows import Flows
from testkit import builders, company
from testkit.builders import START
from testkit.events import (
    NXDOMAIN,
    OUTSIDER,
    RESOLVER,
    SERVER,
    Watcher,
    encoded,
    events,
    lookups,
    random_domains,
    sessions,
    stream,
    times,
    tunnel,
)

ATTACKS = (
    tunnel(100, every=3),
    tunnel(100, every=3, src=RESOLVER, dst=OUTSIDER, start=START + 0.01),
    lookups(random_domains(60), 5, "10.0.3.1", **NXDOMAIN),
    builders.flows(
        times(250, 2), "10.0.3.2", OUTSIDER, proto=17, dst_port=53,
        src_packets=1, src_bytes=230, dst_packets=1, dst_bytes=300,
    ),
    *company.deployment(times(9, 40), "10.0.3.3", ("10.1.0.1", np.arange(9))),
    *company.helpdesk(times(9, 50), "10.0.3.4", ("10.1.0.1", np.arange(9))),
    events("dce_rpc", times(40, 2), "10.0.3.5", action="NetrServerAuthenticate3"),
    events("ntlm", times(30, 9), "10.0.3.6", user=random_domains(30), outcome=FAILED, agent="pc6"),
    sessions(times(150, 3), "10.0.3.7", SERVER, 389, 60 + np.arange(150) % 9, 110),
    events("ssh", times(21, 9), "10.0.3.8", outcome=[FAILED] * 20 + [SUCCEEDED]),
    events("http", times(70, 1), "10.0.3.9", status=401),
    events("http", times(20, 9), "10.0.3.10", flags=INJECTION, uri_length=np.arange(20)),
    events("http", times(1200, 0.02, START + 99), "10.0.3.11", action="GET"),
)  # fmt: skip
STREAM = stream(builders.calm(600), *ATTACKS)
WHOLE = Watcher().take(STREAM)


def cut(flows, places):
    """Batches that end at any of the places, between two events too."""
    positions = flows.events.rows["position"]
    is_event = np.zeros(len(flows) + len(positions), bool)
    is_event[positions + np.arange(len(positions))] = True
    before = np.concatenate([[0], np.cumsum(is_event)])
    for start, stop in pairwise([0, *sorted(places), len(is_event)]):
        first = start - before[start]
        some = flows.events[before[start] : before[stop]]
        rows = slice(first, stop - before[stop])
        placed = some.placed(some.rows["position"] - first) if len(some) else None
        yield int(first), Flows(flows.rows[rows], flows.uid[rows], events=placed)


def test_every_attack_is_found_in_the_streams_order():
    assert {finding.src for finding in WHOLE} == {
        "10.0.1.7",
        *(f"10.0.3.{n}" for n in range(1, 12)),
    }
    assert [f.position for f in WHOLE] == sorted(f.position for f in WHOLE)


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, len(STREAM) + len(STREAM.events)), max_size=12), st.integers(0, 12))
def test_cuts_and_a_restart_change_no_finding(places, restart_before):
    watcher, found = Watcher(), []
    for number, (first, batch) in enumerate(cut(STREAM, places)):
        if number == restart_before:
            old, watcher.rules = watcher.rules, Rules()
            fill_by_name(watcher.rules.state, old.state)
            watcher.rules.load(json.loads(json.dumps(old.save())))
        found += [replace(f, position=first + f.position) for f in watcher.take(batch)]
    assert found == WHOLE
    assert watcher.rules.host_name("10.0.3.6") == "pc6"


def test_a_hundred_times_as_much_other_traffic_changes_no_finding():
    rng, n = np.random.default_rng(0), 100_000
    hosts = ("10.8.0.0", rng.integers(0, 30_000, n))
    names = [f"{name}{at % 20_000}.org" for at, name in enumerate(encoded(50, 20, "a") * (n // 50))]
    crowd = (
        lookups(names, 600 / n, hosts, "10.7.0.1"),
        events("http", times(n, 600 / n), hosts, "198.51.100.9", action="GET", status=404),
    )
    assert Watcher().take(stream(builders.calm(600), *ATTACKS, *crowd)) == WHOLE
