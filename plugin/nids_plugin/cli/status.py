import json
from typing import Any

import click

from nids_plugin.cli import live_options
from nids_plugin.errors import printable

_LINES = {
    "ship": (
        "reading {logs}",
        "{events:,} events from the other logs",
        "{flows:,} flows, {flows_per_second:,.0f}/s, the last {idle_seconds:,.0f} s ago;"
        " {bad_rows:,} bad rows",
        "lag {lag_seconds:,.1f} s, {lag_bytes:,} bytes",
        "notices: {notices:,} raised, {undelivered:,} waiting for {deliver_to}",
    ),
    "serve": (
        "{flows:,} flows, {flows_per_second:,.0f}/s; heard {silent_seconds:,.0f} s ago",
        "home networks named: {local_nets}; worked out from the traffic: {home_networks}",
        "{flagged:,} flagged, {muted:,} muted; notices: {notices:,}",
    ),
}
_EMPTY_LISTS = {"logs": "no log yet", "local_nets": "none", "home_networks": "none"}


@click.command("status")
@live_options.folder
@click.option("--json", "as_json", is_flag=True, help="Print everything, as JSON.")
def command(config: str | None, state_dir: str | None, as_json: bool) -> None:
    """Say whether the plugin is alive and keeping up. Exits with 1 if not.

    \b
    Example:
      nids-plugin status --state-dir /var/lib/nids
    """
    from nids_plugin.live.status import read_status
    from nids_plugin.settings import load_settings

    reports = read_status(load_settings(config, state_dir=state_dir).state_dir)
    if as_json:
        click.echo(json.dumps(reports, indent=2))
    else:
        for half, report in reports.items():
            _show(half, report)
    if any(report["troubles"] for report in reports.values()):
        raise SystemExit(1)


def _show(half: str, report: dict[str, Any]) -> None:
    title = {"ship": "Shipper", "serve": "Detector"}[half]
    verdict = "; ".join(report["troubles"]) or "OK"
    about = ", ".join(
        f"{key} {report[key]}" for key in ("pid", "model", "engine") if report.get(key)
    )
    click.echo(printable(f"{title}: {verdict} ({about})", 2000))
    for name, sensor in report["sensors"].items():
        click.echo(printable(f"  {name}  {' '.join(sensor.get('follow', ()))}".rstrip()))
        lists = {key: ", ".join(sensor.get(key, ())) or none for key, none in _EMPTY_LISTS.items()}
        for line in _LINES[half]:
            click.echo(printable("    " + line.format(**{"events": 0, **sensor, **lists})))
