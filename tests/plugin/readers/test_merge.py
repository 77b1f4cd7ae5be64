from dataclasses import replace
from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from nids_plugin import arrays
from nids_plugin.events import EVENT, Events
from nids_plugin.flows import ROW, Flows
from nids_plugin.readers import Merge, merge
from tests.plugin.readers.samples import stream


def flows(name, ends, **columns):
    rows = np.zeros(len(ends), ROW)
    rows["duration"] = ends
    for column, values in columns.items():
        rows[column] = values
    return Flows(rows, arrays.strings([f"{name}{n}" for n in range(len(ends))]))


def events(name, times):
    rows = np.zeros(len(times), EVENT)
    rows["ts"] = times
    return Events.of(rows, uid=arrays.strings([f"{name}{n}" for n in range(len(times))]))


def at_once(*sources):
    merged = Merge()
    for key, batch in enumerate(sources):
        merged.add(key, batch)
    return merged.take()


def test_a_flow_comes_after_its_events_and_no_log_is_reordered():
    found = at_once(Flows.of_events(events("q", [1, 9, 3, 20])), flows("f", [9, 2, 30]))
    assert stream(found) == ["dns q0", "dns q1", "dns q2", "f0", "f1", "dns q3", "f2"]


def test_a_wrongly_dated_row_does_not_hold_back_its_log():
    ends = np.arange(40) * 100.0
    wrong = np.where(np.arange(40) == 3, 4e9, ends)
    found = stream(at_once(flows("a", wrong), flows("b", ends)))
    assert found.index("a20") == found.index("b20") - 1


def test_only_a_log_that_is_waited_for_holds_up_the_rest():
    merged = Merge()
    merged.add("conn", flows("f", np.arange(20)))
    assert merged.take(waiting_for=["dns"]) == [] and merged.needs("dns")
    merged.add("dns", Flows.of_events(events("q", np.arange(10))))
    assert len(stream(merged.take(waiting_for=["dns"]))) == 10
    assert (merged.held("conn"), merged.held("dns")) == (15, 5)
    assert len(stream(merged.take())) == 20


TIMES = st.lists(st.sampled_from([0, 1, 2, 3, 50, 400, 900, 1e6]), min_size=1, max_size=25)


@given(st.lists(st.tuples(TIMES, TIMES), min_size=2, max_size=3), st.randoms(use_true_random=False))
def test_any_cutting_gives_the_same_stream(logs, rng):
    sources = [
        flows(f"{key}f", np.cumsum(ends) % 2e6).with_events(events(f"{key}e", np.cumsum(times)))
        for key, (ends, times) in enumerate(logs)
    ]
    unread, merged, found = dict(enumerate(sources)), Merge(), []
    while unread:
        key = rng.choice(list(unread))
        some, unread[key] = merge.split(
            unread[key], min(rng.randint(1, 9), merge.items(unread[key]))
        )
        merged.add(key, some)
        if not merge.items(unread[key]):
            del unread[key]
        found += merged.take(waiting_for=unread)
    assert stream(found) == stream(at_once(*sources))


def test_what_has_come_out_can_be_skipped():
    batch = flows("f", [1, 3]).with_events(events("q", [0, 2, 4]))
    for count, (before, after) in enumerate(pairwise(stream([batch]))):
        assert stream([merge.skip(batch, count)])[:2] == [before, after]


def test_doubles_come_out_once_and_events_keep_their_places():
    batch = flows("f", [1, 3]).with_events(events("q", [0, 2, 4]))
    assert stream(at_once(batch, batch, batch)) == stream([batch])


def test_flows_with_no_uid_are_doubles_only_if_all_agrees():
    batch = replace(flows("f", [1, 1, 1, 1], src_bytes=[5, 5, 6, 5]), uid=arrays.blanks(4))
    batch.rows["vlan"][3] = 7
    assert Flows.concat(at_once(batch)).rows[["src_bytes", "vlan"]].tolist() == [
        (5, 0),
        (6, 0),
        (5, 7),
    ]


def test_an_open_connection_shows_early_and_its_later_rows_are_updates():
    hourly = flows("f", [3600, 3600, 7200, 9000], src_packets=[5, 5, 9, 12], open=1)
    hourly = replace(hourly, uid=arrays.strings(["f0"] * 4))
    rows = Flows.concat(at_once(flows("f", [9000], src_packets=12), hourly)).rows
    assert rows[["duration", "open", "update"]].tolist() == [
        (3600, 1, 0),
        (7200, 1, 1),
        (9000, 0, 1),
    ]
