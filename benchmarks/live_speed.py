"""`run --once` against `scan`, as whole processes on the same logs.

python -m benchmarks.live_speed
"""

import resource
import subprocess
import tempfile
import time
from pathlib import Path

import click
import numpy as np

from benchmarks import logs
from tests.plugin.live.rig import PLUGIN


def seconds(*arguments: object) -> tuple[float, float]:
    """On the wall clock, and of CPU."""
    cpu, start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.monotonic()
    subprocess.run([*PLUGIN, *map(str, arguments)], check=True, capture_output=True)
    return time.monotonic() - start, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu


@click.command(help=__doc__)
@click.option("--rows", default=2_000_000, show_default=True)
@click.option("--kind", "kinds", multiple=True, default=logs.KINDS)
@click.option("--rounds", default=3, show_default=True, help="The best of these counts.")
def main(rows: int, kinds: tuple[str, ...], rounds: int) -> None:
    for kind in kinds:
        with tempfile.TemporaryDirectory() as name:
            log = logs.write_log(Path(name), kind, "tsv", rows)
            follow = "run", "--once", "--follow", log, "--state-dir"
            times = [(seconds("scan", log), seconds(*follow, f"{name}/{n}")) for n in range(rounds)]
        scan, live = np.min(times, axis=0)
        print(f"{kind}: scan {rows / scan[0]:,.0f} flows/s, live {rows / live[0]:,.0f};", end=" ")
        print("{:.0%} of scan's speed, {:.0%} by CPU time".format(*scan / live))


if __name__ == "__main__":
    main()
