"""`nids-plugin report`: review a notice.log."""

from __future__ import annotations

import gc
import json
import os
import re
import sys
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from nids_plugin.cli import options
from nids_plugin.errors import NidsError, printable
from nids_plugin.units import DAY, HOUR, MINUTE

if TYPE_CHECKING:
    from nids_plugin.output.coverage import Coverage
    from nids_plugin.output.report.review import Review

_UNITS = {"m": MINUTE, "h": HOUR, "d": DAY, "w": 7 * DAY}
_PAGE_SUFFIXES = (".html", ".htm")
_LOG_SUFFIXES = (".log", ".gz", ".json", ".toml")


def _start_of_period(_context: click.Context, _option: Any, text: str | None) -> float | None:
    if text is None:
        return None
    if match := re.fullmatch(r"(\d+(?:\.\d+)?) *([mhdw])", text.strip().lower()):
        return max(time.time() - float(match[1]) * _UNITS[match[2]], 0)
    try:
        start = datetime.fromisoformat(re.sub("Z$", "+00:00", text.strip()))
    except ValueError:
        raise click.BadParameter("give a span such as 24h or 7d, or 2026-01-31 [08:00]") from None
    return start.replace(tzinfo=start.tzinfo or timezone.utc).timestamp()


@click.command("report")
@options.logs
@click.option("--html", type=click.Path(dir_okay=False), help="Write one self-contained page.")
@click.option("--json", "as_json", is_flag=True, help="Print each incident as a line of JSON.")
@click.option("--blocklist", is_flag=True, help="Print the addresses and domains to block.")
@click.option("--top", type=click.IntRange(0), default=30, help="Incidents to print; 0 for all.")
@click.option("--show", metavar="ID", multiple=True, help="Print all that is known about it.")
@click.option("--allow", metavar="ID", multiple=True, help="Print the entry that mutes it.")
@click.option(
    "--logs",
    "traffic",
    metavar="DIR",
    multiple=True,
    type=click.Path(exists=True),
    help="The sensor's logs: adds evidence to --show, --html and --json.",
)
@click.option(
    "--since",
    metavar="24h|7d|DATE",
    callback=_start_of_period,
    help="Keep what has been active since then (UTC).",
)
@click.option("--all", "everything", is_flag=True, help="Include other scripts' notices.")
@click.option("--state-dir", metavar="DIR", help="The live plugin's, for how much it has judged.")
@options.local_nets
@options.config
def command(
    logs: tuple[str, ...],
    html: str | None,
    as_json: bool,
    blocklist: bool,
    top: int,
    show: tuple[str, ...],
    allow: tuple[str, ...],
    traffic: tuple[str, ...],
    since: float | None,
    everything: bool,
    config: str | None,
    **flags: Any,
) -> None:
    """Rank the incidents in a notice.log, host by host.

    LOG is a notice.log from `scan` or from Zeek, or the plugin's EVE alerts: TSV or JSON, plain or
    compressed; a folder of rotated ones; or - for stdin. Incidents that the allow-list now covers
    are left out.

    \b
    Example:
      nids-plugin report notice.log --since 24h --html report.html
      nids-plugin report notice.log --show 3fa85f64 --logs /opt/zeek/logs
      nids-plugin report notice.log --allow 3fa85f64 >> nids.toml
    """
    from nids_plugin.output.report.load import find_notice_logs, read_notices
    from nids_plugin.output.report.review import review
    from nids_plugin.readers import Problems
    from nids_plugin.settings import load_settings

    if sum(map(bool, (allow, blocklist, show or as_json, html == "-"))) > 1:
        raise NidsError("--allow, --blocklist and --show or --json each print: give one at a time")
    if html:
        check_page_path(html, [*find_notice_logs(logs), config or os.environ.get("NIDS_CONFIG")])
    gc.disable()  # with many notices in memory, it would spend a third of the time finding nothing
    click.get_current_context().call_on_close(gc.enable)
    settings, problems = load_settings(config, **flags), Problems()
    coverage: list[Coverage] = []
    notices = list(read_notices(logs, problems, coverage))
    reviewed = review(
        notices,
        coverage=coverage or _live_coverage(settings.state_dir, asked=bool(flags["state_dir"])),
        allow=settings.allow,
        local_nets=settings.local_nets,
        since=since,
        everything=everything,
    )
    if allow:
        _print_entries(reviewed, allow)
    elif blocklist:
        _print_blocklist(reviewed)
    elif show:
        _print_incidents(reviewed, show, traffic, as_json, problems)
    if html or (as_json and not show):
        _write_records(reviewed, html, as_json and not show, traffic, problems)
    elif not (allow or blocklist or show):
        from nids_plugin.output.report.terminal import print_table

        print_table(reviewed, top)
    for line in problems.summary():
        click.echo(line, err=True)
    if problems.refused:
        sys.exit(1)


def check_page_path(html: str, inputs: Iterable[str | Path | None]) -> None:
    """A page may replace only an earlier page."""
    page = Path(html)
    if page.suffix in _LOG_SUFFIXES:
        raise NidsError(f"--html takes the page to write, and {html} looks like a log or settings")
    if not page.is_file() or not page.stat().st_size:
        return
    for name in filter(None, inputs):
        path = Path("/dev/stdin" if str(name) == "-" else name)
        if path.exists() and page.samefile(path):
            raise NidsError(f"{html} is one of the files to read: --html would overwrite it")
    with page.open("rb") as stream:
        is_page = stream.read(64).lower().startswith(b"<!doctype html")
    if not is_page and page.resolve().suffix.lower() not in _PAGE_SUFFIXES:
        raise NidsError(f"{html} exists and is not a page: --html would overwrite it")


def _live_coverage(state_dir: Path, asked: bool) -> list[Coverage]:
    """What the plugin on this machine has judged, if there is one and its status may be read."""
    from nids_plugin.live.status import read_status
    from nids_plugin.output.coverage import Coverage

    try:
        reports = read_status(state_dir)
    except (NidsError, OSError):
        if asked:
            raise
        return []
    coverage: dict[str, Coverage] = {}
    for report in reports.values():
        trouble = printable("; ".join(report["troubles"])) or None
        for name, sensor in report["sensors"].items():
            if name not in coverage:  # the shipper comes first, and knows when flows last came
                quiet = sensor.get("idle_seconds", sensor.get("silent_seconds", 0))
                last = report["time"] - quiet if sensor["flows"] else None
                coverage[name] = Coverage(printable(name), sensor["flows"], None, last, (), trouble)
            coverage[name] = replace(
                coverage[name],
                home=tuple(sensor.get("home_networks", ())),
                trouble=coverage[name].trouble or trouble,
            )
    return list(coverage.values())


def _ids(given: Sequence[str]) -> list[str]:
    return [name for names in given for name in names.split(",")]


def _print_entries(reviewed: Review, names: Sequence[str]) -> None:
    """All or none, since they are added to the settings file."""
    offers, chosen = reviewed.offers(), {}
    for incident in map(reviewed.find, _ids(names)):
        if not (offer := offers.for_incident(incident)):
            raise NidsError(f"the allow-list mutes attacks only, not {incident.latest.note}")
        chosen[incident.short_id] = offer
    for name, offer in chosen.items():
        click.echo(f"\n{offer.toml()}", nl=False)  # the file may lack its last newline
        if offer.hides and not sys.stdout.isatty():
            click.echo(f"# The entry for {name}: {offer.warning()}", err=True)


def _print_blocklist(reviewed: Review) -> None:
    from nids_plugin.output.report.blocklist import blocklist

    for line in blocklist(reviewed):
        click.echo(line)


def _print_incidents(
    reviewed: Review, names: Sequence[str], traffic: Sequence[str], as_json: bool, problems: Any
) -> None:
    from nids_plugin.output.report.evidence.gather import gather
    from nids_plugin.output.report.records import record
    from nids_plugin.output.report.terminal import print_incident

    incidents, offers = [reviewed.find(name) for name in _ids(names)], reviewed.offers()
    evidence = gather(incidents, traffic, problems)
    for incident in incidents:
        known = incident, offers.for_incident(incident), evidence.get(incident.id)
        if as_json:
            click.echo(json.dumps(record(*known)))
        else:
            if incident is not incidents[0]:
                click.echo()
            print_incident(*known)


def _write_records(
    reviewed: Review, html: str | None, as_json: bool, traffic: Sequence[str], problems: Any
) -> None:
    from nids_plugin.output.report.evidence.gather import gather
    from nids_plugin.output.report.page import render
    from nids_plugin.output.report.records import records

    rows = list(records(reviewed, gather(reviewed.incidents, traffic, problems)))
    if as_json:
        sys.stdout.writelines(json.dumps(row) + "\n" for row in rows)
    if html:
        page = render(
            rows,
            title="Network incidents",
            noun="incident",
            summary=reviewed.summary(),
            facts=reviewed.facts(),
            warnings=reviewed.warnings() + problems.summary(),
            period=reviewed.period,
        )
        with click.open_file(html, "w", encoding="utf-8") as stream:
            stream.write(page)
        click.echo(f"{reviewed.summary()} Wrote {html}", err=True)
