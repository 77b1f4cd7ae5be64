"""Kills, restarts and rotations at random moments, against an undisturbed scan. Needs Zeek.

python -m benchmarks.live_faults
"""

import tempfile
from pathlib import Path

import click

from testkit import faults


@click.command(help=__doc__)
@click.option("--faults", "count", default=64, show_default=True)
@click.option("--flows", default=1_024_000, show_default=True)
@click.option("--seed", default=0, show_default=True)
def main(count: int, flows: int, seed: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        outcome = faults.run(
            Path(folder), scenes=count, flows_each=flows // count, seed=seed, with_zeek=True
        )
    lost, extra = outcome.expected - outcome.found, outcome.found - outcome.expected
    print(f"faults: {dict(outcome.faults)}")
    print(f"flows: {outcome.flows:,} written, {outcome.counted:,} counted")
    print(f"notices: {outcome.expected.total()} from scan, {outcome.found.total()} in notice.log")
    print(f"lost: {list(lost)}\nrepeated or extra: {list(extra)}")
    raise SystemExit(bool(lost or extra or outcome.flows != outcome.counted))


if __name__ == "__main__":
    main()
