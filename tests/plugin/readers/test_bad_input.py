"""Good rows are used, bad ones are named by line, and the wrong file gets one clear line."""

import gzip
import io
import json
import sys
import tracemalloc
from types import SimpleNamespace

import pytest

from nids_plugin.errors import NidsError
from nids_plugin.flows import Flows
from nids_plugin.readers import Decoder, Problems, read_logs
from nids_plugin.readers.files import parse_file
from testkit import builders, logs
from tests.plugin.readers import fuzz
from tests.plugin.readers.samples import (
    FLOWS,
    HEADER,
    HEADER_LINES,
    RECORDS,
    TABLE,
    TEXT,
    assert_same,
    changed,
    json_lines,
    read,
    tsv,
)

ALL_BUT_THE_SIXTH = Flows.concat([FLOWS[:5], FLOWS[6:]])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("id_orig_h", "10.0."),
        ("id_resp_h", "fe80:"),
        ("id_resp_h", "-"),
        ("id_resp_p", "70000"),
        ("ts", "2024-02-30T10:00:00Z"),
        ("ts", "02/03/2024 10:00:00"),
        ("ts", "1.76723E+09x"),
        ("ts", "#N/A"),
        ("ts", "-5"),
        ("ts", "-"),
        ("ts", "9999999999"),
        ("duration", "inf"),
        ("orig_pkts", "-3"),
        ("orig_pkts", "many"),
        ("conn_state", "\x1b[2J"),
    ],
)
@pytest.mark.parametrize("form", ["tsv", "json"])
def test_one_bad_value(tmp_path, form, name, value):
    record = RECORDS[5] | {name.replace("id_", "id."): value}
    text = {
        "tsv": tsv(changed(5, **{name: value})),
        "json": json_lines([*RECORDS[:5], record, *RECORDS[6:]]),
    }
    flows, problems = read(tmp_path, text[form])
    assert_same(flows, ALL_BUT_THE_SIXTH)
    ((file, line, cause),) = problems.examples
    assert (file, line) == (str(tmp_path / "conn.log"), 6 + HEADER_LINES * (form == "tsv"))
    assert name in cause
    assert all(shown.isprintable() for shown in problems.summary())


@pytest.mark.parametrize("form", logs.FORMATS)
def test_a_row_cut_short_deep_in_a_large_log(tmp_path, form):
    log = builders.calm(6000)
    lines = (logs.header(form) + logs.render(log, form)).split(b"\n")
    lines[-1001] = lines[-1001][:60]
    flows, problems = read(tmp_path, b"\n".join(lines))
    assert_same(flows, Flows.concat([log[:5000], log[5001:]]))
    assert [problem.line for problem in problems.examples] == [len(lines) - 1000]


@pytest.mark.parametrize("form", ["json", "eve"])
def test_json_that_starts_in_the_middle_of_a_row(tmp_path, form):
    flows, problems = read(tmp_path, TEXT[form][20:])
    assert_same(flows, FLOWS[1:])
    assert [problem.line for problem in problems.examples] == [1]


def test_rows_above_the_header_are_not_taken_for_a_title(tmp_path):
    flows, problems = read(tmp_path, tsv(TABLE[:2], "Monday's log\n") + tsv(TABLE[2:]))
    assert_same(flows, FLOWS[2:])
    assert [problem.line for problem in problems.examples] == [2, 3]


def test_gzip_cut_short(tmp_path):
    log = builders.calm(5000)
    packed = gzip.compress(logs.header("tsv") + logs.render(log, "tsv"))
    flows, problems = read(tmp_path, packed[: len(packed) // 2])
    assert 2400 < len(flows) < 2600
    assert_same(flows, log[: len(flows)])
    ((_, line, cause),) = problems.examples
    assert line == HEADER_LINES + len(flows) + 1 and "cut short" in cause


WEIRD = {"ts": 1.0, "uid": "C1", "id.orig_h": "10.0.0.1", "name": "bad_TCP_checksum"}
WRONG = {
    "": "the file is empty",
    "\n\n": "not a Zeek conn.log",
    "Dear diary\n" * 500: "not a Zeek conn.log",
    json.dumps(RECORDS): "not one JSON object a line",
    json.dumps(RECORDS[0], indent=2): "not one JSON object a line",
    tsv(TABLE, ""): "no #fields line.*zeek-cut -m",
    "#path\tweird\n#fields\tts\tuid\tname\n#types\ttime\tstring\tstring\n": "Zeek's weird log",
    json_lines([WEIRD]): "not a conn.log",
    json_lines([WEIRD | {"_path": "weird"}]): "Zeek's weird log",
    json_lines([{"event_type": "alert"}]): "no flow events",
    TEXT["tsv"].replace("orig_pkts", "other"): "missing column: orig_pkts",
    TEXT["json"].replace("orig_pkts", "other"): "missing column: orig_pkts",
    TEXT["tsv"].replace("service", "proto"): "names proto twice",
    tsv(TABLE[:3] + [row[:4] for row in TABLE]): "40 of 43 rows are bad; line 11: 4 columns",
    TEXT["tsv"]
    .replace("tcp", "a")
    .replace("udp", "b")
    .replace("ip_proto", "c"): "no flow has a known",
    b"\xd4\xc3\xb2\xa1\x02\x00\x04\x00": "packet capture",
    gzip.compress(b"\n\r\r\n\x1c\x00\x00\x00", mtime=0): "packet capture",
    TEXT["tsv"].encode("utf-16"): "UTF-16",
    b"\x1f\x8b\x08 not really": "damaged",
}


@pytest.mark.parametrize("content", WRONG, ids=[f"{n} {m}" for n, m in enumerate(WRONG.values())])
def test_the_wrong_file(tmp_path, content):
    with pytest.raises(NidsError, match=f"conn.log: .*{WRONG[content]}") as caught:
        read(tmp_path, content)
    assert "\n" not in str(caught.value)


def test_a_log_with_no_rows_is_fine(tmp_path):
    (tmp_path / "conn.log").write_text(HEADER + "#close\t2026-01-01-00-00-00\n")
    assert list(read_logs(tmp_path / "conn.log")) == []


class EndlessLine(io.RawIOBase):
    given = 0

    def readinto(self, buffer):
        start = HEADER.encode() if not self.given else b""
        buffer[:] = start.ljust(len(buffer), b"x")
        self.given += len(buffer)
        return len(buffer)


def test_an_endless_line_is_refused_early_in_little_memory(monkeypatch):
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=EndlessLine()))
    tracemalloc.start()
    with pytest.raises(NidsError, match="stdin: line 8 is longer than 8 MB"):
        list(read_logs("-"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sys.stdin.buffer.given < 100e6 and peak < 40e6


def test_a_long_line_costs_only_itself(tmp_path):
    flows, problems = read(tmp_path, tsv([*TABLE[:5], ["x" * 20_000_000], *TABLE[6:]]))
    assert_same(flows, ALL_BUT_THE_SIXTH)
    assert [problem.line for problem in problems.examples] == [HEADER_LINES + 6]


def test_one_unusable_file_does_not_lose_the_others(tmp_path):
    (tmp_path / "conn.1.log").write_text("junk\n")
    (tmp_path / "conn.2.log").write_text(TEXT["tsv"])
    problems = Problems()
    assert_same(Flows.concat(list(read_logs(tmp_path, problems))))
    assert len(problems.refused) == 1 and "conn.1.log" in problems.summary()[0]
    with pytest.raises(NidsError, match=r"conn\.1\.log"):
        list(read_logs(tmp_path))  # with nowhere to report it, it must not pass in silence


@pytest.mark.parametrize(
    ("start", "line", "cause"),
    [
        (HEADER, "x", "rows are bad"),
        (HEADER, "", "hold no row"),
        (HEADER, "#", "hold no row"),
        ("", "", "hold no row"),
        (TEXT["json"], "{}", "rows are bad"),
        (TEXT["eve"], "x", "rows are bad"),
    ],
    ids=["junk", "blank", "comments", "no header", "empty JSON", "junk in EVE"],
)
def test_endless_useless_lines_are_given_up_early(tmp_path, start, line, cause):
    (tmp_path / "conn.log").write_text(start + f"{line}\n" * 3_000_000)
    decoder = Decoder("conn.log", Problems(), may_give_up=True)
    with pytest.raises(NidsError, match=cause):
        list(parse_file(tmp_path / "conn.log", decoder))
    assert decoder.line < 1_200_000


def test_a_sheet_that_was_saved_to_its_last_row(tmp_path):
    assert_same(read(tmp_path, TEXT["tsv"] + ("\t" * 21 + "\n") * 300_000)[0])


def test_damaged_at_random(tmp_path):
    for seed in range(180):
        fuzz.try_one(seed, tmp_path)
