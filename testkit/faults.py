"""Writes a log while killing, restarting and rotating at random. benchmarks/ runs it at length."""

import contextlib
import gzip
import os
import random
import shutil
import time
from collections import Counter
from typing import NamedTuple

from nids_plugin.api import scan_logs
from nids_plugin.live.status import read_status
from nids_plugin.settings import load_settings
from testkit import builders, logs
from testkit.rig import Zeek, json_lines, plugin, sensor_status, until

SCENE_SECONDS = 120


class Outcome(NamedTuple):
    faults: Counter
    flows: int  # written
    counted: int  # by the detector
    expected: Counter  # of (note, src, dst), in an undisturbed scan
    found: Counter


def scene(number, flows):
    """Two minutes of an office, in which a new host scans and, now and then, another floods."""
    start = builders.START + number * SCENE_SECONDS
    attacks = [builders.scan(500, f"10.9.{number // 250}.{1 + number % 250}", start=start + 30)]
    if number % 3 == 1:
        victim = f"10.8.{number // 250}.{1 + number % 250}"
        attacks.append(builders.flood(4000, victim, start + 70, seed=number))
    rest = flows - sum(map(len, attacks))
    calm = builders.calm(rest, number, start, SCENE_SECONDS, hosts=rest // 20)
    return logs.render(builders.mix(calm, *attacks), "tsv")


class Site:
    """A log, and all that reads it."""

    def __init__(self, folder, stack, with_zeek):
        self.log, self.state = folder / "logs/conn.log", folder / "state"
        self.alerts, self.rotations = folder / "alerts.json", 0
        self.log.parent.mkdir()
        self.log.write_bytes(logs.header("tsv"))
        (folder / "nids.toml").write_text('state_dir = "state"\ncheckpoint_seconds = 3\n')
        config, eve = ["--config", folder / "nids.toml"], ["--eve", self.alerts] * (not with_zeek)
        self.server = stack.enter_context(plugin("serve", *config))
        self.shipper = stack.enter_context(plugin("ship", "--follow", self.log, *config, *eve))
        self.zeek = stack.enter_context(Zeek(folder / "zeek", self.state)) if with_zeek else None
        until(lambda: "following" in self.shipper.said)

    def write(self, data):
        with self.log.open("ab") as out:
            out.write(data)

    def kill_server(self):
        self.server.kill()
        self.server.start()

    def kill_shipper(self):
        self.shipper.kill()
        self.shipper.start()

    def restart_zeek(self):
        self.zeek.stop()
        self.zeek.start()

    def rotate(self):
        self.rotations += 1
        moved = self.log.rename(self.log.with_name(f"conn.{self.rotations}.log"))
        self.log.write_bytes(logs.header("tsv"))
        (day := self.log.with_name("2026-01-01")).mkdir(exist_ok=True)
        with moved.open("rb") as plain, gzip.open(day / f"{moved.name}.gz", "wb", 1) as packed:
            shutil.copyfileobj(plain, packed)
        moved.unlink()

    def copy_and_truncate(self):
        self.rotations += 1
        shutil.copy(self.log, self.log.with_name(f"conn.log.{self.rotations}"))
        os.truncate(self.log, 0)

    def connections(self):
        return self.server.said.count(" connected")

    def notices(self):
        if self.zeek:
            return Counter((n["note"], n.get("src"), n.get("dst")) for n in self.zeek.notices())
        return Counter(
            (
                a["alert"]["signature"],
                *(a[k] if a[k] != "0.0.0.0" else None for k in ("src_ip", "dest_ip")),
            )
            for a in json_lines(self.alerts)
        )


def run(folder, *, scenes, flows_each, seed, with_zeek):
    """One fault for each scene, at a random point of its writing or judging."""
    rng, done = random.Random(seed), Counter()
    kinds = ["kill_server", "kill_shipper", "rotate", "kill_server", "kill_shipper"]
    kinds += ["copy_and_truncate"] + ["restart_zeek"] * 2 * with_zeek
    plan = (kinds * scenes)[:scenes]
    rng.shuffle(plan)
    with contextlib.ExitStack() as stack, (folder / "whole.log").open("wb") as whole:
        site = Site(folder, stack, with_zeek)
        whole.write(logs.header("tsv"))
        killed_at = 0
        for number, fault in enumerate(plan):
            data = scene(number, flows_each)
            whole.write(data)
            if rng.random() < 0.75:  # otherwise the fault meets a site that is still recovering
                until(lambda before=killed_at: site.connections() > before)
            cut = rng.randrange(len(data))
            if fault in ("rotate", "copy_and_truncate"):
                cut = data.index(b"\n", cut) + 1
            site.write(data[:cut])
            time.sleep(rng.choice([0.05, 0.3, 1.5]) * rng.random())
            killed_at = site.connections() if fault.startswith("kill") else killed_at
            getattr(site, fault)()
            done[fault] += 1
            site.write(data[cut:])
        whole.flush()
        scanned = scan_logs([folder / "whole.log"], model=load_settings().model)
        until(lambda: site.connections() > killed_at)
        until(lambda: sensor_status(site.state, "serve").get("flows", 0) >= scenes * flows_each)
        assert site.shipper.stop() == 0
        site.shipper.start()  # Zeek may not have taken every notice yet
        until(lambda: _all_delivered(site), pause=0.5)
        assert site.server.stop() == 0
        if site.zeek:
            site.zeek.stop()
        counted = sensor_status(site.state, "serve")["flows"]
        expected = Counter((notice.note, notice.src, notice.dst) for notice in scanned.notices)
        return Outcome(done, scenes * flows_each, counted, expected, site.notices())


def _all_delivered(site):
    if read_status(site.state).get("ship", {}).get("pid") != site.shipper.child.pid:
        return False  # that is the last shipper's report
    status = sensor_status(site.state, "ship")
    return status.get("undelivered") == 0 and not status["fault"]
