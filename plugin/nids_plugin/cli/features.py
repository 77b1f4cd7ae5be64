"""`nids-plugin features`: what the model sees, as CSV."""

from __future__ import annotations

import sys
from typing import Any

import click

from nids_plugin.cli import options


@click.command("features")
@options.logs
@options.local_nets
@options.config
def command(logs: tuple[str, ...], config: str | None, **flags: Any) -> None:
    """Print each flow's features as CSV.

    For flow.log the columns are CICFlowMeter's. For other logs they are the uid and the `conn`
    profile, as the model gets it: counts, sizes and times are logarithms.

    \b
    Example:
      nids-plugin features flow.log > flows.csv
    """
    import pyarrow as pa
    import pyarrow.compute as pc
    from pyarrow import csv

    from nids_plugin.features.maker import COLUMNS, FeatureMaker
    from nids_plugin.readers import Problems, cicflowmeter, read_logs
    from nids_plugin.settings import load_settings

    describe, problems = FeatureMaker(load_settings(config, **flags).local_nets), Problems()
    for number, flows in enumerate(filter(len, read_logs(logs, problems))):
        if flows.profile == "flow":
            columns = cicflowmeter.table(flows)
        else:
            # A uid is the log's own text: keep it from a terminal and a spreadsheet.
            uid = pc.replace_substring_regex(flows.uid, r"^[^0-9A-Za-z]|[^ -~]", "_")
            columns = {"uid": uid, **dict(zip(COLUMNS, describe(flows).conn.T, strict=True))}
        csv.write_csv(
            pa.table(columns), sys.stdout.buffer, csv.WriteOptions(include_header=number == 0)
        )
    for line in problems.summary():
        click.echo(line, err=True)
    sys.exit(bool(problems.refused))
