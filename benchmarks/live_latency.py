"""Time from a row's writing to its stage-1 verdict, and to the notice in Zeek's notice.log.

python -m benchmarks.live_latency
"""

import multiprocessing
import os
import signal
import tempfile
import time
from pathlib import Path

import click
import numpy as np

from nids_plugin.detector import Detector
from nids_plugin.flows import Flows
from nids_plugin.live.service import Service
from nids_plugin.notices import Notice
from nids_plugin.settings import load_settings
from testkit import builders, logs
from testkit.rig import Zeek, sensor_status, until

WRITES = 200  # a second
SCENE = 5  # seconds; each has a scan that lasts one
SCAN_ROWS = 1000


def scene(number: int, rate: int) -> list[bytes]:
    """What each write adds. A flow ends at the moment it is written, as in a real log."""
    when = builders.START + number * SCENE
    calm = builders.calm(rate * SCENE - SCAN_ROWS, number, when, SCENE, logs.HOSTS)
    calm.rows["ts"] -= calm.rows["duration"]
    scan = builders.scan(SCAN_ROWS, f"10.9.0.{number + 1}", start=when, seconds=1)
    lines = logs.render(builders.mix(calm, scan), "tsv").splitlines(keepends=True)
    size = rate // WRITES
    return [b"".join(lines[at : at + size]) for at in range(0, len(lines), size)]


def play(folder: Path, scenes: int, rate: int, plugin: int) -> None:
    """The sensor's side, in a process of its own. The first scene only warms the plugin up."""
    try:
        warm_up, *rest = (scene(number, rate) for number in range(scenes + 1))
        with (
            Zeek(folder / "zeek", folder / "state") as zeek,
            open(folder / "conn.log", "wb", 0) as log,
        ):
            log.write(logs.header("tsv") + b"".join(warm_up))
            until(lambda: zeek.notices() and sensor_status(folder / "state", "ship")["flows"])
            written, seen, start = [], {}, time.monotonic()
            pieces = [piece for pieces in rest for piece in pieces]
            for number in range(len(pieces) + 12 * WRITES):
                time.sleep(max(start + number / WRITES - time.monotonic(), 0))
                if number < len(pieces):
                    written.append(time.monotonic())
                    log.write(pieces[number])
                if number % 20 == 0:
                    seen = {n.get("src"): time.monotonic() for n in zeek.notices()} | seen
        noticed = [seen.get(f"10.9.0.{number + 2}", np.inf) for number in range(scenes)]
        np.savez(folder / "times.npz", written=written, noticed=noticed)
    finally:
        os.kill(plugin, signal.SIGTERM)


@click.command(help=__doc__)
@click.option("--rate", default=20_000, show_default=True, help="Flows a second.")
@click.option("--seconds", default=60, show_default=True)
def main(rate: int, seconds: int) -> None:
    judged: list[tuple[int, float]] = []
    feed = Detector.feed

    def timed_feed(self: Detector, flows: Flows) -> list[Notice]:
        notices = feed(self, flows)
        judged.append((self.counts["flows"], time.monotonic()))
        return notices

    Detector.feed = timed_feed  # type: ignore[method-assign]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        arguments = folder, seconds // SCENE, rate, os.getpid()
        sensor = multiprocessing.get_context("spawn").Process(target=play, args=arguments)
        sensor.start()
        settings = load_settings(follow=[folder / "conn.log"], state_dir=folder / "state")
        Service(("serve", "ship"), lambda: settings, once=False).run()
        sensor.join()
        with np.load(folder / "times.npz") as times:
            written, noticed = times["written"], times["noticed"]
    counts, moments = np.array(judged).T
    rows = rate * SCENE + (1 + np.arange(len(written))) * (rate // WRITES)
    delays = 1000 * (moments[np.searchsorted(counts, rows)] - written)
    print(
        "row to stage-1 verdict, ms: p50 {:.0f}, p99 {:.0f}, most {:.0f}".format(
            *np.percentile(delays, [50, 99, 100])
        )
    )
    waits = noticed - written[:: SCENE * WRITES]
    print(f"first row to notice.log, s: median {np.median(waits):.1f}, most {waits.max():.1f}")


if __name__ == "__main__":
    main()
