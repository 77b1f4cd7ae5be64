"""A deleted file is a gap. A quiet hour is not."""

import time

import pytest

from tests.plugin.live.files import HEADER, append, follow, pack, read, rows

HOUR = 3600


def hour(number, step=5):
    return rows(number * HOUR, (number + 1) * HOUR, step)


def stamped(number, text):
    opened, closed = (f"2026-01-01-{n:02}-00-00\n" for n in (number, number + 1))
    return f"{HEADER}#open\t{opened}{text}#close\t{closed}"


def stopped_after(log, text):
    """The place of a plugin that read this file, which was then archived."""
    append(log, text)
    follower = follow(log)
    read(follower)
    pack(log, log.with_name("conn.0.log.gz"))
    return follower.place


def gaps_after(log, place):
    follower = follow(log, place=place)
    read(follower)
    return follower.gaps


@pytest.mark.parametrize("form", [lambda _, text: HEADER + text, stamped])
def test_a_rotated_file_that_was_deleted_unopened_is_a_gap(log, form):
    place = stopped_after(log, form(0, hour(0)))
    append(log.with_name("conn.1.log"), form(1, hour(1)))
    append(log, form(3, hour(3)))
    (gap,) = gaps_after(log, place)
    assert gap.note == "NIDS::Log_Gap"
    assert "from 2026-01-01 01:59:55 to 2026-01-01 03:00:00 UTC" in gap.msg


def test_an_hour_without_rows_is_no_gap_in_a_log_that_often_pauses(log):
    place = stopped_after(log, HEADER + hour(0, step=1700))
    append(log, HEADER + hour(2, step=1700))
    assert gaps_after(log, place) == []


def test_an_hour_without_rows_is_no_gap_where_zeeks_stamps_cover_it(log):
    place = stopped_after(log, stamped(0, rows(0, 600)))
    append(log.with_name("conn.1.log"), stamped(1, ""))
    append(log, stamped(2, hour(2)))
    assert gaps_after(log, place) == []


def test_an_hour_without_rows_is_no_gap_when_we_watched_it_pass(log, monkeypatch):
    monkeypatch.setattr("nids_plugin.live.survey.WATCHING", 60.0)
    append(log, HEADER + hour(0))
    follower = follow(log)
    read(follower)
    pack(log, log.with_name("conn.0.log.gz"))
    read(follower)
    append(log, HEADER + hour(2))
    assert (len(read(follower)), follower.gaps) == (720, [])


def test_a_file_that_came_and_went_while_we_did_not_look_is_a_gap(log, monkeypatch):
    monkeypatch.setattr("nids_plugin.live.survey.WATCHING", 0.05)
    append(log, HEADER + hour(0))
    follower = follow(log)
    read(follower)
    log.unlink()
    time.sleep(0.1)
    append(log, HEADER + hour(2))
    read(follower)
    assert len(follower.gaps) == 1


def test_one_outage_does_not_hide_the_next_loss(log):
    place = stopped_after(log, HEADER + hour(0) + hour(10))
    append(log, HEADER + hour(12))
    assert len(gaps_after(log, place)) == 1


def test_one_loss_does_not_hide_the_next(log):
    place = stopped_after(log, HEADER + hour(0))
    for number in (2, 4, 6, 8):
        append(log.with_name(f"conn.{number}.log"), HEADER + hour(number))
    assert len(gaps_after(log, place)) == 4


def test_a_rotated_file_that_was_read_to_its_end_may_be_deleted(log):
    append(log, HEADER + hour(0))
    follower = follow(log)
    read(follower)
    moved = log.rename(log.with_name("conn.log.1"))
    read(follower)
    moved.unlink()
    append(log, HEADER + hour(1))
    assert gaps_after(log, follower.place) == []
