"""All of a sensor's logs as one stream: the same live as stored, whatever happens on the way."""

import functools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nids_plugin.api import scan_logs
from nids_plugin.detector import Detector
from nids_plugin.events import LOGS as EVENT_LOGS
from nids_plugin.flows import Flows
from nids_plugin.live import follower as module
from nids_plugin.live.messages import Batch, decode, encode
from nids_plugin.live.watch import Model
from nids_plugin.readers import merge, read_logs
from nids_plugin.settings import load_settings
from testkit import builders, faults, logs, other_logs
from testkit.rig import ATTACK_NOTES
from testkit.site import LOGS, header
from tests.plugin.live.files import HEADER, append, follow, pack, read, rows


def batches(follower):
    """What is there now, as the detecting half gets it."""
    while (flows := follower.read()) is not None or not follower.caught_up:
        if flows is not None:
            yield decode(encode(Batch(1, 0, follower.place), flows))[1]


def contents(stream):
    """Each flow and event, in the stream's order."""
    whole = Flows.concat(list(stream))
    found = np.array([f"conn {uid}" for uid in whole.uid.to_pylist()], object)
    events = zip(whole.events.rows["log"], whole.events.uid.to_pylist(), strict=True)
    names = [f"{EVENT_LOGS[log]} {uid}" for log, uid in events]
    return np.insert(found, whole.events.rows["position"].astype(int), names).tolist()


def write(folder, texts):
    for log, text in texts.items():
        path = folder / f"{log}.log"
        append(path, text.decode() if path.exists() else (header(log) + text).decode())


@functools.cache
def traffic():
    """Each log's lines for two scans and a flood."""
    scenes = [faults.scene(number, flows) for number, flows in enumerate((900, 4900))]
    lines = {log: b"".join(s[log] for s in scenes).splitlines(keepends=True) for log in LOGS}
    lines["conn"].sort(key=lambda line: float(line.split()[0]) + float(line.split()[8]))  # its end
    return lines


def everything():
    return {log: b"".join(lines) for log, lines in traffic().items()}


def incidents(notices):
    first = [notice for notice in notices if notice.note in ATTACK_NOTES and not notice.repeat]
    return Counter((notice.note, notice.src, notice.dst) for notice in first)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    write(folder, everything())
    return contents(read_logs([folder])), incidents(scan_logs([folder]).notices)


@pytest.fixture(scope="module")
def model():
    return Model.load(load_settings())


def test_a_backlog_comes_in_the_stored_order_though_every_batch_is_the_last_before_a_crash(
    tmp_path, monkeypatch, stored
):
    write(tmp_path, everything())
    place, found = "", []
    for size in (9000, 60_000, 20_000) * 50:  # nor need a restart cut the files as before
        monkeypatch.setattr(module, "CHUNK", size)
        follower = follow(tmp_path, place=place)
        batch, place = next(batches(follower), None), follower.place
        follower.close()
        if batch is None:
            break
        found.append(batch)
    assert len(found) > 10 and max(map(merge.items, found)) < 2500
    assert contents(found) == stored[0]
    assert follower.logs == ["conn.log", "dns.log", "ssl.log", "http.log"]


STEP = st.tuples(st.integers(1, 9), st.sets(st.sampled_from(LOGS)), st.booleans(), st.booleans())


@settings(max_examples=6)
@given(st.lists(STEP, min_size=2, max_size=6))
def test_any_history_gives_each_row_once_and_the_stored_incidents(
    tmp_path_factory, stored, model, steps
):
    folder = tmp_path_factory.mktemp("live")
    follower, detector = follow(folder / "conn.log"), Detector(model.bundle, model.engine)
    shares = np.cumsum([0, *(step[0] for step in steps)]) / sum(step[0] for step in steps)
    found, notices = [], []
    for number, (_, rotated, restart, running) in enumerate(steps):
        for log, lines in traffic().items():
            first, end = (round(share * len(lines)) for share in shares[number : number + 2])
            write(folder, {log: b"".join(lines[first:end])})
            if log in rotated:
                pack(folder / f"{log}.log", folder / f"2026-01-01/{log}.{number}.log.gz")
        if restart:
            follower.close()
            follower = follow(folder / "conn.log", place=follower.place)
        if running or number == len(steps) - 1:
            for batch in batches(follower):
                found.append(batch)
                notices += detector.feed(batch)
            notices += detector.tick(0.5)
        assert not follower.gaps
    follower.close()
    assert sorted(contents(found)) == sorted(stored[0])
    assert incidents(notices + detector.tick(30)) == stored[1] and len(stored[1]) == 3


def test_a_silent_log_holds_up_nothing(log):
    lookup = other_logs.zeek_record("dns", builders.START)
    append(log.with_name("dns.log"), other_logs.as_table("dns", [lookup]))
    append(log.with_name("ssl.log"), header("ssl").decode() + "17672")
    follower = follow(log)
    append(log, HEADER + rows(5000, 5003))
    assert read(follower) == [5000, 5001, 5002]


def test_a_folder_without_flows_gives_its_other_logs(tmp_path):
    write(tmp_path, {"dns": everything()["dns"]})
    assert sum(map(merge.items, batches(follow(tmp_path)))) == len(traffic()["dns"])


def test_a_log_that_is_written_twice_is_read_once_even_while_it_is_rotated(tmp_path, log):
    flows = builders.calm(20)
    for name, form in (("conn.log", "tsv"), ("json_streaming_conn.log", "json")):
        (tmp_path / name).write_bytes(logs.header(form) + logs.render(flows, form))
    follower = follow(tmp_path)
    assert sum(map(len, batches(follower))) == 20
    pack(log, tmp_path / "conn.1.log.gz")
    assert list(batches(follow(tmp_path, place=follower.place))) == []
    (tmp_path / "conn.1.log.gz").unlink()
    assert sum(map(len, batches(follow(tmp_path)))) == 20


@pytest.mark.parametrize("named", [".", "eve.json", "eve.2.json"])
def test_suricatas_threads_are_found_and_merged(tmp_path, named):
    lines = logs.render(builders.calm(300), "eve").splitlines(keepends=True)
    follower = follow(tmp_path / named)
    (tmp_path / "eve.1.json").write_text('{"event_type":"stats"}\n')
    for thread in range(3):
        (tmp_path / f"eve.{thread + 2}.json").write_bytes(b"".join(lines[thread::3]))
    times = merge.times(Flows.concat(list(batches(follower))))
    assert len(times) == 300 and (np.diff(times) >= 0).all()
    assert follower.gaps == []
