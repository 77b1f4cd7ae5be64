import io
import json
import shutil
import subprocess

import numpy as np
import pytest
from zat.log_to_dataframe import LogToDataFrame
from zat.zeek_log_reader import ZeekLogReader

from nids_plugin.notices import Notice
from nids_plugin.output.notice_log import COLUMNS, HEADER, NoticeWriter

SCAN = Notice(
    1767225600.5, "NIDS::Scan", "10.0.0.5 probed 1,000 ports", uid="C1", src="10.0.0.5",
    p=np.uint16(22), n=np.int64(1000), confidence=np.float32(0.99), uids=("C1", "C2"),
)  # fmt: skip
HOSTILE = Notice(1.0, "NIDS::Flood", '"a\tb\n#close \x1b[2J é', uid="=1+1", uids=("a,b", "-"), n=7)


def written(notices, **options):
    stream = io.StringIO()
    writer = NoticeWriter(stream, **options)
    for notice in notices:
        writer.write([notice])
    writer.close()
    return stream.getvalue()


def test_both_of_zats_readers_read_it(tmp_path):
    (path := tmp_path / "notice.log").write_text(written([HOSTILE, SCAN]))
    frame = LogToDataFrame().create_dataframe(str(path))
    assert list(frame["n"]) == [7, 1000] and frame["msg"].iloc[1] == SCAN.msg
    rows = list(ZeekLogReader(str(path), strict=True).readrows())
    assert (rows[1]["p"], rows[1]["dst"], rows[1]["uids"]) == (22, "-", "C1,C2")


@pytest.mark.skipif(not shutil.which("zeek-cut"), reason="zeek-cut is not installed")
def test_zeek_cut_reads_it():
    cut = subprocess.check_output(["zeek-cut", "note", "n"], input=written([SCAN]), text=True)
    assert cut == "NIDS::Scan\t1000\n"


def test_hostile_text_stays_in_its_field():
    line = written([HOSTILE]).removeprefix(HEADER)
    row = dict(zip(COLUMNS, line.rstrip("\n").split("\t"), strict=True))
    assert row["msg"] == r"\x22a\x09b\x0a\x23close \x1b[2J \xc3\xa9"
    assert (row["uid"], row["uids"]) == (r"\x3d1+1", r"a\x2cb,\x2d")


def test_json_leaves_out_what_is_unset():
    assert json.loads(written([SCAN], json=True)) == {
        "ts": 1767225600.5, "uid": "C1", "note": "NIDS::Scan", "msg": SCAN.msg, "src": "10.0.0.5",
        "p": 22, "n": 1000, "confidence": 0.99, "uids": ["C1", "C2"], "repeat": 0,
    }  # fmt: skip


def test_no_notices():
    assert (written([]), written([], json=True)) == (HEADER, "")
