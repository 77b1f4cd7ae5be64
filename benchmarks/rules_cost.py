"""The rules' CPU time beside that of reading the same conn.log, and for each DNS or HTTP event.

python -m benchmarks.rules_cost
"""

import tempfile
import time
from pathlib import Path

import click
import numpy as np

from nids_plugin.detector.rules import Rules
from nids_plugin.features.maker import FeatureMaker
from nids_plugin.networks import PRIVATE, Networks
from nids_plugin.readers import read_logs
from testkit import events, logs

BATCH = 16_384
REPEATS = 3


def cpu_seconds(work):
    began = time.process_time()
    work()
    return time.process_time() - began


def rules_seconds(flows, slices):
    describe, home = FeatureMaker(), Networks(PRIVATE)
    batches = [(batch, describe(batch)) for batch in slices(flows)]

    def watch(rules):
        return cpu_seconds(lambda: [rules.take(*batch, home.contain) for batch in batches])

    return min(watch(Rules()) for _ in range(REPEATS))


def by_flows(batches):
    return [flows[at : at + BATCH] for flows in batches for at in range(0, len(flows), BATCH)]


def by_events(all_events):
    return [events.stream(all_events[at : at + BATCH]) for at in range(0, len(all_events), BATCH)]


@click.command(help=__doc__)
@click.option("--rows", default=400_000, show_default=True)
def main(rows: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        log = Path(name, "conn.log")
        parts = [logs.render(part, "tsv") for part in logs.traffic("calm", rows)]
        log.write_bytes(b"".join([logs.header("tsv"), *parts]))
        reading = min(cpu_seconds(lambda: list(read_logs(log))) for _ in range(REPEATS))
        judging = rules_seconds(list(read_logs(log)), by_flows)
    print(f"conn.log: {1e9 * judging / rows:.0f} ns a flow, {judging / reading:.0%} of reading it")

    hosts = ("10.0.1.1", np.random.default_rng(0).integers(0, logs.HOSTS, rows))
    names = [f"www.{domain}" for domain in events.wordy_domains(rows)]
    for kind, some in {
        "ordinary look-ups": events.lookups(names, 0.001, hosts),
        "a tunnel": events.tunnel(rows, 0.001),
        "web requests": events.events(
            "http", events.times(rows, 0.001), hosts, name=names, action="GET", detail=names
        ),
    }.items():
        print(f"{kind}: {1e9 * rules_seconds(some, by_events) / rows:.0f} ns an event")


if __name__ == "__main__":
    main()
