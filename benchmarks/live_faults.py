"""Kills, rotations, clock changes and deletions at random, against an undisturbed scan.

It needs Zeek.

python -m benchmarks.live_faults
"""

import tempfile
from collections import Counter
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
    print(f"rows written: {dict(outcome.written)}\nrows counted: {dict(outcome.counted)}")
    for title, tally in (("scan", outcome.expected), ("notice.log", outcome.found)):
        print(f"incidents in {title}: {dict(Counter(key[0] for key in tally.elements()))}")
    print(f"lost: {list(lost)}\nextra: {list(extra)}\nrepeated notices: {outcome.repeats}")
    unreported, false = outcome.deleted - outcome.reported, outcome.reported - outcome.deleted
    print(f"files deleted: {len(outcome.deleted)}\nunreported: {unreported}\nfalse gaps: {false}")
    wrong = lost, extra, outcome.repeats, unreported, false, outcome.written != outcome.counted
    raise SystemExit(any(wrong))


if __name__ == "__main__":
    main()
