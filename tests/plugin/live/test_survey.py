"""Which files are read depends on what they hold, never on their mtime or the host's clock."""

import json
import random
import shutil
import time
from unittest import mock

import pytest

from nids_plugin.live import catalogue
from nids_plugin.live import follower as follower_module
from nids_plugin.live import place as place_module
from nids_plugin.live.place import Place
from testkit import builders, logs
from tests.plugin.live.files import HEADER, age, append, follow, pack, read, rows

HOUR, DAY, YEAR = 3600, 86_400, 365 * 86_400


def hour(number, offset=0):
    """The numbers of an hour's rows."""
    return range(offset + number * HOUR, offset + (number + 1) * HOUR, 20)


def write(log, numbers):
    append(log, HEADER + rows(numbers.start, numbers.stop, numbers.step))
    return list(numbers)


def archive(log, numbers):
    """Rotates the live log as zeekctl does, and begins the next."""
    first = int(float(log.read_text().removeprefix(HEADER).split("\t")[0]))
    pack(log, log.parent / time.strftime("%Y-%m-%d/conn.%H:%M:%S.log.gz", time.gmtime(first)))
    return write(log, numbers)


def test_a_host_clock_that_was_once_a_year_fast_skips_nothing(log, monkeypatch):
    write(log, hour(0))
    follower = follow(log)
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda now=time.time: now() + YEAR)
        archive(log, hour(1))
        age(log, 0)
        read(follower)
    written = [n for number in (2, 3, 4) for n in archive(log, hour(number))]
    follower = follow(log, place=follower.place)
    assert (read(follower), follower.gaps) == (written, [])


@pytest.mark.parametrize("fast_from_the_start", [False, True])
def test_a_sensor_clock_that_was_once_a_year_fast_skips_nothing(
    log, monkeypatch, fast_from_the_start
):
    monkeypatch.setattr(place_module, "REMEMBERED", 2)
    write(log, hour(0, YEAR if fast_from_the_start else 0))
    follower = follow(log)
    for number in range(1, 9):
        read(follower)
        archive(log, hour(number, YEAR))
    read(follower)
    written = [n for number in (9, 10, 11) for n in archive(log, hour(number))]
    follower = follow(log, place=follower.place)
    assert (read(follower), follower.gaps) == (written, [])


def test_a_clock_set_back_into_days_long_read_is_reported(log, monkeypatch):
    monkeypatch.setattr(place_module, "REMEMBERED", 2)
    monkeypatch.setattr(follower_module, "LINGER", 0)  # else the rotated files are all still open
    write(log, hour(0))
    follower = follow(log)
    for number in range(1, 12):
        read(follower)
        archive(log, hour(number))
    read(follower)
    archive(log, hour(2, 1))
    live = archive(log, hour(3, 1))
    follower = follow(log, place=follower.place)
    assert read(follower) == live
    assert ["set back" in gap.msg for gap in follower.gaps] == [True]


def test_archives_copied_back_in_another_order_are_read_in_the_order_of_their_rows(log, tmp_path):
    write(log, hour(0))
    follower = follow(log)
    read(follower)
    written = [n for number in range(1, 7) for n in archive(log, hour(number))]
    stored = sorted(tmp_path.glob("*/*.gz"))
    random.Random(0).shuffle(stored)
    for number, path in enumerate(stored):
        age(path.rename(path.with_name(f"conn.{number}.log.gz")), number * DAY)
    follower = follow(log, place=follower.place)
    assert (read(follower), follower.gaps) == (written, [])


def test_touching_or_copying_old_archives_reads_nothing_again(log, tmp_path, monkeypatch):
    monkeypatch.setattr(place_module, "REMEMBERED", 3)
    write(log, hour(0))
    for number in range(1, 50):  # before the first start
        archive(log, hour(number))
    for path in tmp_path.glob("*/*.gz"):
        age(path, DAY)
    follower = follow(log)
    for number in range(50, 80):
        read(follower)
        archive(log, hour(number))
    read(follower)
    assert len(Place.parse(follower.place).finished) <= 4
    for path in list(tmp_path.glob("*/*.gz")):
        age(path, 0)
        shutil.copy(path, tmp_path / f"conn.{path.parent.name}-{path.name}")
    follower = follow(log, place=follower.place)
    assert (read(follower), follower.gaps) == ([], [])


@pytest.mark.parametrize("name", ["%Y-%m-%d/conn.%H.log", "conn.%Y-%m-%d-%H-00-00.log"])
def test_old_days_of_an_archive_are_not_opened(log, tmp_path, name):
    for day in range(30):
        write(
            tmp_path / time.strftime(name, time.gmtime(builders.START + day * DAY)), hour(24 * day)
        )
    live = write(log, hour(24 * 30))
    with mock.patch.object(catalogue, "LogFile", wraps=catalogue.LogFile) as opened:
        assert read(follow(log)) == live
    assert opened.call_count == 2


def test_a_folder_that_appears_later_is_a_first_start(tmp_path):
    log = tmp_path / "mounted/conn.log"
    follower = follow(log)
    assert (read(follower), follower.place) == ([], "")
    write(log, hour(0))
    live = archive(log, hour(1))
    assert read(follower) == live


def test_zeeks_own_systemd_layout_is_followed_across_a_restart(tmp_path):
    spool, stored = tmp_path / "var/spool/zeek", tmp_path / "var/logs/zeek/2026-01-01"
    log = spool / "logger-1/conn.log"
    write(log, range(0, 10))
    follower = follow(log)
    read(follower)
    append(log, rows(10, 20))
    pack(log, stored / "conn.00:00:00-00:00:20-logger-1.log.gz")
    write(spool / "log-queue/conn__2026-01-01-00-00-20__2026-01-01-00-00-30__.log", range(20, 30))
    write(log, range(30, 40, 2))
    write(spool / "logger-2/conn.log", range(31, 40, 2))
    for followed in (log, spool):
        resumed = follow(followed, place=follower.place)
        assert (read(resumed), resumed.gaps) == (list(range(10, 40)), [])


@pytest.mark.parametrize("named", [".", "eve.json", "eve-2026-01-01-01:00.json"])
def test_security_onions_dated_files_are_followed_across_a_restart(tmp_path, named):
    def eve(number):
        path = tmp_path / f"eve-2026-01-01-{number:02}:00.json"
        flows = builders.calm(200, number, builders.START + number * HOUR, HOUR)
        path.write_bytes(logs.render(flows, "eve"))
        return path

    eve(0)
    first = eve(1)
    follower = follow(tmp_path / named)
    assert len(read(follower)) == 200
    pack(first, first.with_suffix(".json.gz"))
    eve(2), eve(3)
    follower = follow(tmp_path / named, place=follower.place)
    assert len(read(follower)) == 400
    eve(4)
    assert (len(read(follower)), follower.gaps) == (200, [])
    assert follower.sources.from_suricata


def test_a_place_of_release_0_1_0_is_taken_up(log):
    write(log, hour(0))
    for number in (1, 2, 3):
        archive(log, hour(number))
    follower = follow(log)
    read(follower)
    ((identity, mark),) = Place.parse(follower.place).marks.items()
    kept = {name: getattr(mark, name) for name in ("name", "header", "offset", "line")}
    marks = {identity: {**kept, "reached": builders.START + 4 * HOUR - 60}}
    old = {"version": 1, "since": 2e9, "marks": marks, "finished": [], "header": mark.header}
    append(log, rows(4 * HOUR - 5, 4 * HOUR))
    written = [n for number in (4, 5) for n in archive(log, hour(number))]
    follower = follow(log, place=json.dumps(old))
    assert read(follower) == [*range(4 * HOUR - 5, 4 * HOUR), *written]
    assert follower.gaps == []


def test_a_damaged_place_is_reported_and_the_other_one_is_used(log):
    write(log, range(0, 5))
    first = follow(log)
    read(first)
    append(log, rows(5, 7))
    follower = follow(log)
    follower.seek(first.place[:-9], first.place)
    assert read(follower) == [5, 6]
    assert "place" in follower.gaps[0].msg
