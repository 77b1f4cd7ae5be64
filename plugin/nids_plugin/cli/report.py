"""`nids-plugin report`: review a notice.log."""

from __future__ import annotations

import gc
import sys
from datetime import datetime, timezone
from typing import Any

import click

from nids_plugin.cli import options
from nids_plugin.errors import NidsError


@click.command("report")
@options.logs
@click.option("--html", type=click.Path(dir_okay=False), help="Write one self-contained page.")
@click.option("--top", type=click.IntRange(0), default=30, help="Rows to print; 0 for all.")
@click.option("--show", metavar="ID", help="Print all that is known about one incident.")
@click.option("--allow", metavar="ID", help="Print the allow-list entry that mutes one incident.")
@click.option("--since", type=click.DateTime(), metavar="DATE", help="Leave out older ones (UTC).")
@click.option("--all", "everything", is_flag=True, help="Include other scripts' notices.")
@options.local_nets
@options.config
def command(
    logs: tuple[str, ...],
    html: str | None,
    top: int,
    show: str | None,
    allow: str | None,
    since: datetime | None,
    everything: bool,
    config: str | None,
    **flags: Any,
) -> None:
    """Rank the incidents in a notice.log.

    LOG is a notice.log from `scan` or from Zeek, TSV or JSON, plain or compressed; a folder of
    rotated ones; or - for stdin. Incidents that the allow-list now covers are left out.

    \b
    Example:
      nids-plugin report notice.log --html report.html
      nids-plugin report notice.log --allow 3fa85f64 >> nids.toml
    """
    from nids_plugin.output.report import page, terminal
    from nids_plugin.output.report.load import read_notices
    from nids_plugin.output.report.review import review
    from nids_plugin.readers import Problems
    from nids_plugin.settings import load_settings

    if html and html.endswith((".log", ".gz", ".json")):
        raise NidsError(f"--html takes the page to write, and {html} looks like a log")
    gc.disable()  # with many notices in memory, it would spend a third of the time finding nothing
    click.get_current_context().call_on_close(gc.enable)
    settings, problems = load_settings(config, **flags), Problems()
    reviewed = review(
        read_notices(logs, problems),
        None if show or allow else settings.allow,
        settings.local_nets,
        since.replace(tzinfo=timezone.utc).timestamp() if since else 0,
        everything,
    )
    if html:
        with click.open_file(html, "w", encoding="utf-8") as stream:
            stream.write(page.render(reviewed, problems.summary()))
        click.echo(f"{reviewed.summary()} Wrote {html}", err=True)
    if allow:
        entry = reviewed.find(allow)
        if not (toml := entry.allow_entry()):
            raise NidsError(f"the allow-list mutes attacks only, not {entry.latest.note}")
        click.echo(f"\n{toml}")  # the file that it is added to may lack its last newline
    elif show:
        terminal.print_incident(reviewed.find(show))
    elif not html:
        terminal.print_table(reviewed, top)
    for line in problems.summary():
        click.echo(line, err=True)
    if problems.refused:
        sys.exit(1)
