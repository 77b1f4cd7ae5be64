import gzip
import os
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nids_plugin.live import catalogue
from nids_plugin.live import follower as module
from tests.plugin.live.files import HEADER, append, follow, pack, read, rows


def test_waits_for_the_file_and_for_the_end_of_a_line(log):
    follower, text = follow(log), HEADER + rows(0, 3)
    assert read(follower) == []
    append(log, text[:30])
    assert read(follower) == []
    append(log, text[30:-2])
    assert read(follower) == [0, 1]
    append(log, text[-2:])
    assert read(follower) == [2]
    assert (follower.problems.count, follower.gaps) == (0, [])


def test_a_first_start_leaves_the_archive_alone(log):
    append(log.with_name("conn.2026-01-01-00-00-00.log"), HEADER + rows(0, 5))
    append(log, HEADER + rows(5, 7))
    assert read(follow(log)) == [5, 6]


def test_rows_written_after_the_rename_and_before_the_deletion_are_read(log):
    append(log, HEADER + rows(0, 2))
    follower = follow(log)
    read(follower)
    moved = log.rename(log.with_name("conn.log.1"))
    append(log, HEADER + rows(4, 5))
    assert read(follower) == [4]
    append(moved, rows(2, 4))
    moved.unlink()
    assert read(follower) == [2, 3]


def test_catches_up_through_a_zeekctl_archive(tmp_path):
    spool, logs = tmp_path / "spool/logger", tmp_path / "logs"
    append(spool / "conn.log", HEADER + rows(0, 3))
    logs.mkdir()
    (logs / "current").symlink_to(spool)
    follower = follow(logs / "current/conn.log")
    assert read(follower) == [0, 1, 2]
    append(spool / "conn.log", rows(3, 5))
    for hour in range(100):  # more than are opened at once
        stored = logs / f"2026-01-0{1 + hour // 24}/conn.{hour % 24:02}:00:00-00:00:00.log.gz"
        pack(spool / "conn.log", stored)
        append(spool / "conn.log", HEADER + rows(5 + hour, 6 + hour))
    shutil.make_archive(str(logs / "2026-01-01/conn.2026"), "gztar", spool)
    append(logs / "2026-01-01/conn-summary.00:00:00-01:00:00.log", "Connections 5\n")
    follower = follow(logs / "current/conn.log", place=follower.place)
    assert read(follower) == list(range(3, 105))
    assert (follower.problems.count, follower.gaps) == (0, [])


def test_the_plain_file_is_preferred_to_one_that_is_half_compressed(log):
    place = follow(log).place
    text = (HEADER + rows(0, 9000)).encode()
    log.with_name("conn.log.1").write_bytes(text)
    log.with_name("conn.log.1.gz").write_bytes(gzip.compress(text)[:-9000])
    assert read(follow(log, place=place)) == list(range(9000))


def test_a_damaged_archive_gives_its_rows_and_a_gap(log):
    place = follow(log).place
    stored = log.with_name("conn.log.1.gz")
    stored.write_bytes(gzip.compress((HEADER + rows(0, 9000)).encode())[:-9000])
    follower = follow(log, place=place)
    found = read(follower)
    assert len(found) > 5000 and found == list(range(len(found)))
    assert "cut short" in follower.gaps[0].msg


@pytest.mark.parametrize("appending", [True, False])
def test_copy_and_truncate(log, appending):
    with log.open("a" if appending else "w", buffering=1) as writer:
        writer.write(HEADER + rows(0, 200))
        follower = follow(log)
        read(follower)
        writer.write(rows(200, 202))
        shutil.copy(log, log.with_name("conn.log.1"))
        os.truncate(log, 0)
        writer.write(rows(202, 900))  # no header, and already longer than before
    assert read(follower) == list(range(200, 900))
    assert (follower.problems.count, follower.gaps) == (0, [])


def test_a_truncated_log_takes_its_header_from_a_copy_that_is_still_unread(log):
    place = follow(log).place
    append(log.with_name("conn.log.2"), HEADER + rows(0, 200))
    append(log.with_name("conn.log.1"), rows(200, 400))
    append(log, rows(400, 600))
    follower = follow(log, place=place)
    assert (read(follower), follower.gaps) == (list(range(600)), [])


def test_a_file_that_is_gone_is_one_gap_unless_its_folder_is_named(log, tmp_path):
    append(log, HEADER + rows(0, 2))
    first = follow(log)
    read(first)
    append(log, rows(2, 4))
    pack(log, tmp_path / "elsewhere/2026-01-01/conn.1.log.gz")
    append(log, HEADER + rows(4, 6))
    follower = follow(log, place=first.place)
    assert read(follower) == [4, 5]
    assert [gap.note for gap in follower.gaps] == ["NIDS::Log_Gap"]
    assert "after line 10" in follower.gaps[0].msg
    follower = follow(log, place=first.place, archives=[tmp_path / "elsewhere"])
    assert (read(follower), follower.gaps) == ([2, 3, 4, 5], [])


def test_a_header_that_changes_inside_the_file_is_remembered(log):
    def with_column_first(text):
        return "".join(f"eth0\t{line}\n" for line in text.splitlines())

    changed = HEADER.replace("#fields", "#fields\tnic").replace("#types", "#types\tstring")
    append(log, HEADER + rows(0, 2) + changed + with_column_first(rows(2, 4)))
    follower = follow(log)
    assert read(follower) == [0, 1, 2, 3]
    append(log, with_column_first(rows(4, 6)))
    assert read(follow(log, place=follower.place)) == [4, 5]


def test_several_loggers_are_merged_by_time(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "CHUNK", 4000)
    logs = [tmp_path / f"logger-{n}/conn.log" for n in (1, 2)]
    lines = rows(0, 4000).splitlines(keepends=True)
    for n, log in enumerate(logs):
        append(log, HEADER + "".join(lines[n::2]))
    found = read(follow(*logs))
    assert sorted(found) == list(range(4000))
    assert max(abs(number - at) for at, number in enumerate(found)) < 200


def test_an_endless_line_costs_one_bad_row(log):
    append(log, HEADER + rows(0, 1) + "x" * (20 << 20) + "\n" + rows(1, 2))
    follower = follow(log)
    assert (read(follower), follower.problems.count) == ([0, 1], 1)


def test_a_log_of_mostly_bad_rows_is_reported(log):
    append(log, HEADER + rows(0, 1) + rows(1, 200).replace("10.0.0.1", "10.0"))
    follower = follow(log)
    assert read(follower) == [0]
    assert "most rows are bad" in follower.gaps[0].msg


def test_the_wrong_log_is_named(log):
    append(log, "#path\tweird\n#fields\tts\tquery\n1.0\texample.org\n")
    follower = follow(log)
    assert read(follower) == []
    assert "weird log" in follower.gaps[0].msg


@given(
    st.lists(st.sampled_from(["write", "read", "rename", "pack", "copy", "restart"]), max_size=30)
)
def test_any_history_gives_each_row_once(tmp_path_factory, steps):
    log = tmp_path_factory.mktemp("history") / "conn.log"
    follower, found, written = follow(log), [], 0
    for number, step in enumerate(["write", "read", *steps, "read"]):
        rotated = log.with_name(f"conn.log.{number}")
        if step == "write":
            append(log, HEADER * (not log.exists()) + rows(written, written + 3))
            written += 3
        elif step == "read":
            found += read(follower)
        elif step == "restart":
            follower.close()
            follower = follow(log, place=follower.place)
        elif log.exists() and step == "copy":
            shutil.copy(log, rotated)
            os.truncate(log, 0)
        elif log.exists():
            log.rename(rotated) if step == "rename" else pack(
                log, rotated.with_suffix(f".{number}.gz")
            )
        assert not follower.gaps
    follower.close()
    assert sorted(found) == list(range(written))


def test_a_log_that_cannot_be_read_is_a_fault_and_holds_up_no_other(log, monkeypatch):
    class Closed(catalogue.LogFile):
        def __init__(self, path):
            if path.name == "dns.log":
                raise PermissionError(13, "Permission denied")
            super().__init__(path)

    monkeypatch.setattr(catalogue, "LogFile", Closed)
    monkeypatch.setattr(module, "MAX_OPEN", 3)
    append(log.with_name("dns.log"), "")
    place = follow(log).place
    for number in range(9):
        append(log.with_name(f"conn.{number}.log"), HEADER + rows(number, number + 1))
    follower = follow(log, place=place)
    assert read(follower) == list(range(9))
    assert "dns.log: Permission denied" in follower.fault
