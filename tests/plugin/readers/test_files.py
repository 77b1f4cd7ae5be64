import bz2
import gzip
import io
import lzma
import sys
from types import SimpleNamespace

import pyarrow as pa
import pytest

from nids_plugin.errors import NidsError
from nids_plugin.flows import Flows
from nids_plugin.readers import read_logs
from testkit import builders, logs
from tests.plugin.readers.samples import TABLE, TEXT, assert_same, read, tsv

PACKERS = {
    "gzip": gzip.compress,
    "joined gzip": lambda data: gzip.compress(data[:999]) + gzip.compress(data[999:]),
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "zstd": lambda data: pa.compress(data, "zstd", asbytes=True),
    "lz4": lambda data: pa.compress(data, "lz4", asbytes=True),
}


@pytest.mark.parametrize("way", PACKERS)
def test_compression_is_told_by_content(tmp_path, way):
    assert_same(read(tmp_path, PACKERS[way](TEXT["tsv"].encode()))[0])


def test_compressed_stdin_with_progress(monkeypatch):
    packed, steps = gzip.compress(TEXT["json"].encode()), []
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=io.BytesIO(packed)))
    assert_same(Flows.concat(list(read_logs("-", progress=steps.append))))
    assert sum(steps) == len(packed)


def test_a_zeekctl_archive_is_read_once_and_in_time_order(tmp_path):
    archive, spool = tmp_path / "logs", tmp_path / "spool"
    files = {
        archive / "day/conn.9:00-10:00.log.gz": gzip.compress(tsv(TABLE[:10]).encode()),
        archive / "day/conn.10:00-11:00.log": tsv(TABLE[10:25]).encode(),
        archive / "day/conn.10:00-11:00.log.gz": b"\x1f\x8b still being written",
        archive / "day/conn.11:00-12:00.log": b"",
        archive / "day/conn-summary.9:00-10:00.log": b"a summary",
        archive / "day/weird.9:00-10:00.log": b"another log",
        archive / "eve.json": TEXT["eve"].encode(),
        spool / "conn.log": tsv(TABLE[25:]).encode(),
    }
    for path, content in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    (archive / "current").symlink_to(spool)
    (spool / "loop").symlink_to(archive)
    assert_same(Flows.concat(list(read_logs([spool / "conn.log", archive]))))


def test_a_suricata_folder(tmp_path):
    lines = TEXT["eve"].splitlines(keepends=True)
    (tmp_path / "eve.json.1").write_text("".join(lines[:20]))
    (tmp_path / "eve.json").write_text("".join(lines[20:]))
    (tmp_path / "fast.log").write_text("alerts")
    assert_same(Flows.concat(list(read_logs(tmp_path))))


def test_nothing_to_read(tmp_path):
    with pytest.raises(NidsError, match=r"no conn\.\* or eve.* in this folder"):
        list(read_logs(tmp_path))
    with pytest.raises(NidsError, match="no flow"):
        list(read_logs(tmp_path, profile="flow"))
    with pytest.raises(NidsError, match="no such file"):
        list(read_logs(tmp_path / "absent"))


def test_batches_are_bounded(tmp_path):
    log = builders.flood(70_000)
    (tmp_path / "conn.log").write_bytes(logs.header("tsv") + logs.render(log, "tsv"))
    batches = list(read_logs(tmp_path))
    assert max(map(len, batches)) <= 32_768
    assert_same(Flows.concat(batches), log)
