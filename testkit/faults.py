"""Writes a sensor's logs while things go wrong at random. benchmarks/ runs it at length."""

import contextlib
import random
import re
import time
from collections import Counter
from datetime import datetime
from typing import NamedTuple

from nids_plugin.api import scan_flows, scan_logs
from nids_plugin.live.gaps import GAP
from nids_plugin.live.status import read_status
from nids_plugin.notices import notice_fields
from testkit import builders, logs, other_logs
from testkit.rig import ATTACK_NOTES, sensor_status, until
from testkit.site import LOGS, Site, header, table

SCENE_SECONDS = 300
KILLS = ("kill_server", "kill_shipper", "move_clock", "shuffle_mtimes", "delete_archives")
KINDS = (*KILLS, "rotate", "copy_and_truncate")


class Outcome(NamedTuple):
    faults: Counter
    written: Counter  # flows and events, without those that were deleted
    counted: Counter  # by the detector, and how many of them came twice
    expected: Counter  # notices of an undisturbed scan: see `tally`
    found: Counter
    repeats: int  # notices that agree with an earlier one in incident and number
    deleted: set  # (log, scene)
    reported: set  # the same, from the notices of gaps


def scene(number, flows):
    """Each log's rows for an office in which a new host scans and, now and then, another floods."""
    start = builders.START + number * SCENE_SECONDS
    attacks = [builders.scan(500, f"10.9.{number // 250}.{1 + number % 250}", start=start + 30)]
    if number % 3 == 1:
        victim = f"10.8.{number // 250}.{1 + number % 250}"
        attacks.append(builders.flood(4000, victim, start + 70, seed=number))
    rest = flows - sum(map(len, attacks))
    calm = builders.calm(rest, number, start, SCENE_SECONDS, hosts=rest // 20)
    # A sensor logs a flow when it has ended, so none may last into the next scene.
    time_left = start + SCENE_SECONDS - calm.rows["ts"]
    calm.rows["duration"] = calm.rows["duration"].clip(max=time_left.round(6))
    records = other_logs.beside(calm)
    connection = ("uid", "id.orig_h", "id.orig_p", "id.resp_h")
    records["http"] = [
        other_logs.zeek_record(
            "http", tls["ts"], **{name: tls[name] for name in connection},
            host=tls["server_name"], method="GET", uri="/", status_code=200,
        )
        for tls in records["ssl"][::2]
    ]  # fmt: skip
    rows = {log: table(log, own)[1] for log, own in records.items()}
    return {"conn": logs.render(builders.mix(calm, *attacks), "tsv"), **rows}


def tally(notices):
    """The incidents that were opened and those that were closed, by type and hosts."""
    opened, found = {}, Counter()
    for notice in notices:
        if notice["note"] in ATTACK_NOTES:
            subject = notice["note"], notice.get("src"), notice.get("dst")
            found[("opened", *subject)] += notice["incident"] not in opened
            subject = opened.setdefault(notice["incident"], subject)
            found[("closed", *subject)] += bool(notice.get("ended"))
    return +found


def plan(rng, scenes, with_zeek):
    """A fault for each scene. Only a scene between two that are read can be seen to be gone."""
    kinds = [*KINDS, "kill_server", "kill_shipper"]
    if with_zeek:
        kinds.insert(len(KINDS), "restart_zeek")
    faults = (kinds * scenes)[:scenes]
    while True:
        rng.shuffle(faults)
        gone = [number for number, fault in enumerate(faults) if fault == "delete_archives"]
        if all(1 < number < scenes - 1 and number - 1 not in gone for number in gone):
            return faults


def run(folder, *, scenes, flows_each, seed, with_zeek):
    """One fault for each scene, at a random point of its writing or judging."""
    rng, written, whole = random.Random(seed), Counter(), folder / "whole"
    faults = plan(rng, scenes, with_zeek)
    whole.mkdir()
    scan_flows(
        [builders.scan()]
    )  # compiles the kernels, which a process that is killed never would
    with contextlib.ExitStack() as stack:
        site, killed_at = Site(folder, stack, rng, with_zeek), 0
        copies = {log: stack.enter_context((whole / f"{log}.log").open("wb", 0)) for log in LOGS}
        for log, copy in copies.items():
            copy.write(header(log))
        for number, fault in enumerate(faults):
            rows = scene(number, flows_each)
            if rng.random() < 0.75:  # otherwise the fault meets a site that is still recovering
                until(lambda before=killed_at: site.connections() > before)
            killed_at = site.connections() if fault in KILLS else killed_at
            if fault == "delete_archives":
                _write_and_delete(site, rows)
                continue
            _write_around(fault, site, rows)
            for log, data in rows.items():
                copies[log].write(data)
                written["flows" if log == "conn" else "events"] += data.count(b"\n")
        expected = tally(map(notice_fields, scan_logs([whole]).notices))
        until(lambda: site.connections() > killed_at)
        counted = _finish(site, written)
        notices = site.notices()
    numbers = Counter((n["note"], n["incident"], n["repeat"]) for n in notices if "incident" in n)
    gone = [number for number, fault in enumerate(faults) if fault == "delete_archives"]
    return Outcome(
        Counter(faults), written, counted, expected, tally(notices), numbers.total() - len(numbers),
        {(log, number) for log in LOGS for number in gone},
        {_lost(notice["msg"]) for notice in notices if notice["note"] == GAP},
    )  # fmt: skip


def _write_around(fault, site, rows):
    cuts = {log: site.rng.randrange(len(data)) for log, data in rows.items()}
    if not fault.startswith(("kill", "restart")):  # logs are rotated between two lines
        cuts = {log: rows[log].index(b"\n", cut) + 1 for log, cut in cuts.items()}
    for log, data in rows.items():
        site.write(log, data[: cuts[log]])
    time.sleep(site.rng.choice([0.05, 0.3, 1.5]) * site.rng.random())
    getattr(site, fault)()
    for log, data in rows.items():
        site.write(log, data[cuts[log] :])


def _write_and_delete(site, rows):
    site.shipper.kill()
    site.rotate()
    for log, data in rows.items():
        site.write(log, data)
    for archive in site.rotate():
        archive.unlink()
    site.shipper.start()


def _lost(message):
    """The log and the scene in the middle of a gap; the message itself, if it names no span."""
    match = re.search(r"/(\w+)[^/]*: the log has no rows from (.+) to (.+) UTC", message)
    if not match:
        return message, -1
    start, end = (
        datetime.fromisoformat(f"{text}+00:00").timestamp() for text in match.groups()[1:]
    )
    return match[1], int((start + end) / 2 - builders.START) // SCENE_SECONDS


def _finish(site, written):
    """Let all be judged and delivered, and stop. Returns what the detector counted."""

    def counted():
        status = sensor_status(site.state, "serve")
        return +Counter({name: status.get(name, 0) for name in ("flows", "events", "doubled")})

    with contextlib.suppress(AssertionError):  # if it stalls, the caller sees how many are missing
        while not (before := counted()) >= written:
            until(lambda before=before: counted() != before, pause=0.5)
    assert site.shipper.stop() == 0
    site.shipper.start()  # Zeek may not have taken every notice yet
    until(lambda: _all_delivered(site), pause=0.5)
    assert site.server.stop() == 0
    if site.zeek:
        site.zeek.stop()
    return counted()


def _all_delivered(site):
    if read_status(site.state).get("ship", {}).get("pid") != site.shipper.child.pid:
        return False  # that is the last shipper's report
    status = sensor_status(site.state, "ship")
    return status.get("undelivered") == 0 and not status["fault"]
