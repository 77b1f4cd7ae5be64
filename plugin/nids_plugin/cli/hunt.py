"""`nids-plugin hunt`: stored logs to ranked leads."""

from __future__ import annotations

import json
import sys
from typing import Any

import click

from nids_plugin.cli import options
from nids_plugin.cli.report import check_page_path
from nids_plugin.cli.sensors import results_of, scan_here, scanner, sensors_of
from nids_plugin.errors import NidsError
from nids_plugin.phrases import count

_TABLE_ROWS = 30


@click.command("hunt")
@options.logs
@click.option("--json", "as_json", is_flag=True, help="Print each lead as a line of JSON.")
@click.option("--html", type=click.Path(dir_okay=False), help="Write one self-contained page.")
@click.option(
    "--top",
    type=click.IntRange(0),
    help=f"Leads to print; 0 for all. Default: {_TABLE_ROWS}, or all with --json.",
)
@options.model
@options.engine
@options.local_nets
@options.config
def command(
    logs: tuple[str, ...],
    as_json: bool,
    html: str | None,
    top: int | None,
    config: str | None,
    **flags: Any,
) -> None:
    """Rank beacons, long connections, uploads, rare destinations and odd DNS.

    The incidents of high priority come first, and then the leads that are too weak for a notice.
    LOG is as for `scan`.

    \b
    Example:
      nids-plugin hunt /opt/zeek/logs/2026-03-0* --html leads.html
    """
    from nids_plugin.output.hunting import hunt_rows, hunt_table
    from nids_plugin.output.report.page import render
    from nids_plugin.output.report.review import review
    from nids_plugin.output.report.terminal import columns
    from nids_plugin.settings import load_settings

    if html == "-" and as_json:
        raise NidsError("--json and --html - both print: give one at a time")
    if html:
        check_page_path(html, [*logs, config])
    settings = load_settings(config, **flags)
    scanned = scan_here(sensors_of(logs), scanner(settings, flags["model"], leads=True))
    results = results_of(scanned)
    complaints = [line for _, problems in scanned for line in problems.summary()]
    reviewed = review(
        [notice for result in results for notice in result.notices],
        coverage=[result.coverage for result in results if result.coverage],
        local_nets=settings.local_nets,
    )
    rows = hunt_rows(reviewed, [lead for result in results for lead in result.leads])

    listed = sum(row["incident"] is not None for row in rows)
    flows = count(sum(result.counts["flows"] for result in results), "flow")
    summary = f"{count(listed, 'incident')} and {count(len(rows) - listed, 'lead')} from {flows}."
    if others := len(reviewed.incidents) - listed:
        summary += f" `scan` also reports {count(others, 'lesser incident')}."
    if html:
        page = render(
            rows, title="Leads", noun="lead", summary=summary, facts=reviewed.facts(),
            warnings=reviewed.warnings() + complaints, period=reviewed.period,
        )  # fmt: skip
        with click.open_file(html, "w", encoding="utf-8") as stream:
            stream.write(page)
        summary += f" Wrote {html}"
    if as_json:
        sys.stdout.writelines(json.dumps(row) + "\n" for row in rows[: top or None])
    elif rows and not html:
        shown = rows[: _TABLE_ROWS if top is None else top or None]
        click.echo(columns(hunt_table(shown)))
        if len(shown) < len(rows):
            summary += f" These are the first {len(shown)}; --top 0 lists all."
    for line in (*complaints, summary):
        click.echo(line, err=True)
    if any(problems.refused for _, problems in scanned):
        sys.exit(1)
