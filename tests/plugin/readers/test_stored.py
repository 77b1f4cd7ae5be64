"""However a sensor's logs were cut into files, they give one stream."""

import gzip
import io
import tarfile
import zipfile
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nids_plugin.api import scan_flows, scan_logs
from nids_plugin.errors import NidsError
from nids_plugin.flows import Flows
from nids_plugin.model.bundle import load_bundle
from nids_plugin.model.engines.choice import open_engine
from nids_plugin.readers import Problems, archives, merge, newest_first, read_logs, stored
from testkit import builders, logs
from testkit.builders import START
from testkit.other_logs import as_json, as_table, beside, eve_record
from tests.plugin.readers.samples import HEADER, TEXT, assert_same, stream

DAY = builders.mix(
    builders.calm(900, seconds=7200.0),
    builders.scan(200, start=START + 1000),
    builders.guessing(60, start=START + 3000),
)
LINES = logs.render(DAY, "tsv").decode().splitlines(keepends=True)
OTHERS = beside(DAY)
WHOLE = {"conn.log": HEADER + "".join(LINES)} | {
    f"{log}.log": as_table(log, records) for log, records in OTHERS.items()
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def flows_of(paths, problems=None):
    return Flows.concat(list(read_logs(paths, problems)))


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return write(tmp_path_factory.mktemp("whole"), WHOLE)


@pytest.fixture(scope="module")
def model():
    bundle = load_bundle("conn")
    return {"model": bundle, "engine": open_engine(bundle, "onnx")}


def test_the_other_logs_are_found_and_each_event_comes_before_its_flow(whole):
    problems = Problems()
    found = {name: place for place, name in enumerate(stream(read_logs(whole, problems)))}
    assert problems.read == {"conn": len(DAY), "dns": 301, "ssl": 600}
    assert all(found[f"{log} {r['uid']}"] < found[r["uid"]] for log in OTHERS for r in OTHERS[log])
    assert_same(flows_of(whole), DAY)


CUTS = st.lists(st.floats(0, 1), max_size=4)


def pieces(rows, cuts):
    places = sorted({0, *(int(cut * len(rows)) for cut in cuts), len(rows)})
    return [rows[a:b] for a, b in pairwise(places)]


@settings(max_examples=6, deadline=None)
@given(cuts=st.tuples(CUTS, CUTS, CUTS, CUTS), block=st.sampled_from([3000, 20_000, 1 << 20]))
def test_any_cutting_into_files_and_batches_gives_the_same_notices(
    tmp_path_factory, whole, model, cuts, block
):
    # The names say nothing of the order.
    files = {
        f"conn.{9 - n}.log": HEADER + "".join(part) for n, part in enumerate(pieces(LINES, cuts[0]))
    }
    for log, own in zip(OTHERS, cuts[1:], strict=False):
        for n, part in enumerate(pieces(OTHERS[log], own)):
            files[f"{n % 2}/{log}.{n}.log"] = as_json(part) if n % 2 else as_table(log, part)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stored, "BLOCK", block)
        patch.setattr(newest_first, "SAMPLE", 50)
        rest = flows_of(write(tmp_path_factory.mktemp("cut"), files))
    assert stream([rest]) == stream(read_logs(whole))
    batches = []
    for cut in cuts[3]:
        batch, rest = merge.split(rest, int(cut * merge.items(rest)))
        batches.append(batch)
    notices = scan_logs([whole], **model).notices
    assert len(notices) >= 2 and scan_flows([*batches, rest], **model).notices == notices


@pytest.mark.parametrize(
    "names",
    [
        ("conn.9.log", "conn.10.log", "conn.log"),
        ("conn.log.2", "conn.log.1", "conn.log"),
        ("2026-01-01/conn.log", "2026-01-02/conn.log", "current/conn.log"),
    ],
)
def test_names_order_the_files_whose_rows_cannot(tmp_path, names):
    """Zeek writes a burst of probes in no order."""
    burst = builders.scan(300).take(np.random.default_rng(0).permutation(300))
    parts = (HEADER + logs.render(burst[at : at + 100], "tsv").decode() for at in (0, 100, 200))
    assert_same(flows_of(write(tmp_path, dict(zip(names, parts, strict=True)))), burst)


@pytest.mark.parametrize("hours", [1, 2])
def test_several_loggers_are_read_side_by_side(tmp_path, hours):
    files = {
        f"logger-{logger}/conn.{hour}.log": HEADER + "".join(part[logger::3])
        for hour, part in enumerate(pieces(LINES, [1 / hours]))
        for logger in range(3)
    }
    assert_same(flows_of(write(tmp_path, files)), DAY)


def test_suricatas_threads_of_which_some_logged_no_flows(tmp_path):
    lines = logs.render(DAY, "eve").decode().splitlines(keepends=True)
    files = {f"eve.{n}.json": "".join(lines[n::2]) for n in range(2)}
    files |= {"eve.2.json": as_json([eve_record("dns")]), "eve.3.json": '{"event_type":"stats"}\n'}
    problems = Problems()
    assert_same(found := flows_of(write(tmp_path, files), problems), DAY)
    assert len(found.events) == 1 and problems.summary() == []


@pytest.mark.parametrize("name", ["json_streaming_conn", "conn_red", "open_conn", "conn_long"])
def test_a_log_that_repeats_conn_log_adds_nothing(tmp_path, name):
    again = logs.render(DAY[100:900], "json").decode()
    problems = Problems()
    found = flows_of(
        write(tmp_path, {"conn.log": WHOLE["conn.log"], f"{name}.log": again}), problems
    )
    assert_same(found, DAY)
    assert problems.doubled == 800


def test_a_log_of_open_connections_is_told_by_its_name_or_its_path(tmp_path):
    files = {
        "open_conn.log": TEXT["json"],
        "a.log": TEXT["tsv"].replace("#path\tconn", "#path\tconn_long"),
        "b.log": TEXT["json"].replace("{", '{"_path":"open_conn",'),
    }
    assert all(flows_of(write(tmp_path, files) / name).rows["open"].all() for name in files)


@pytest.mark.parametrize("block", [5000, 1 << 20])
def test_a_table_sorted_newest_first(tmp_path, monkeypatch, whole, block):
    monkeypatch.setattr(stored, "BLOCK", block)
    newest = [LINES[place] for place in np.argsort(-DAY.rows["ts"])]
    files = {f"{log}.log": as_table(log, records[::-1]) for log, records in OTHERS.items()}
    write(tmp_path, files | {"conn.log": HEADER + "".join(newest)})
    assert stream(read_logs(tmp_path)) == stream(read_logs(whole))


def test_a_folder_with_no_conn_log_gives_its_events_and_says_what_is_missing(tmp_path):
    problems = Problems()
    found = flows_of(write(tmp_path, {"dns.log": WHOLE["dns.log"]}), problems)
    assert (len(found), len(found.events), problems.refused) == (0, 301, [])
    assert "No conn.log" in problems.summary()[0]


def test_malcolms_names_and_files_that_only_look_like_logs(tmp_path):
    files = {
        "conn(a,17).log": TEXT["tsv"],
        "ssl(a,17).log": WHOLE["ssl.log"],
        "dns(a,17).log": "#path\tdns\n",
        "http.log": "",
    }
    files |= dict.fromkeys(("dns-tunnel.pcap", "ssh_config", "http-flood.weird.log"), "junk")
    problems = Problems()
    flows_of(write(tmp_path, files), problems)
    assert (set(problems.read), problems.summary()) == ({"conn", "ssl"}, [])


def test_a_broken_dns_log_does_not_cost_the_flows(tmp_path):
    problems = Problems()
    assert_same(flows_of(write(tmp_path, {"conn.log": TEXT["tsv"], "dns.log": "junk"}), problems))
    assert "dns.log" in problems.refused[0]


def archive(path, members):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as zipped:
            for name, data in members.items():
                zipped.writestr(name, data)
    else:
        with tarfile.open(path, "w:gz") as tar:
            for name, data in members.items():
                member = tarfile.TarInfo(name)
                member.size = len(data)
                tar.addfile(member, io.BytesIO(data))
    return path


@pytest.mark.parametrize("name", ["logs.zip", "logs.tar.gz"])
def test_an_archive_is_read_as_its_folder(tmp_path, whole, name):
    members = {
        "../conn.log": WHOLE["conn.log"].encode(),
        "day/dns.log.gz": gzip.compress(WHOLE["dns.log"].encode()),
        "day/ssl.log": WHOLE["ssl.log"].encode(),
        "__MACOSX/._conn.log": b"junk",
        "README": b"junk",
    }
    assert stream(read_logs(archive(tmp_path / name, members))) == stream(read_logs(whole))
    with pytest.raises(NidsError, match=r"no conn.* in this archive"):
        flows_of(archive(tmp_path / name, {"xl/sheet1.xml": b"<a/>"}))


@pytest.mark.parametrize("name", ["logs.zip", "logs.tar.gz"])
def test_an_archive_made_to_fill_the_disk_is_refused(tmp_path, monkeypatch, name):
    monkeypatch.setattr(archives, "ALWAYS_ALLOWED", 0)
    with pytest.raises(NidsError, match="unpacks to more than"):
        flows_of(archive(tmp_path / name, {"conn.log": bytes(3 << 20)}))


def test_an_archive_cut_short_gives_what_it_holds(tmp_path):
    path = archive(tmp_path / "a.tgz", {name: text.encode() for name, text in WHOLE.items()})
    path.write_bytes(path.read_bytes()[:-3000])
    problems = Problems()
    assert_same(flows_of(path, problems), DAY)
    assert "cannot be read to its end" in problems.refused[0]
