"""The review as text."""

from __future__ import annotations

from datetime import datetime, timezone

from click import echo
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from nids_plugin.families.family import HIGH, LOW, MEDIUM
from nids_plugin.output.report.review import ID_SHOWN, Entry, Review

_STYLES = {HIGH: "bold red", MEDIUM: "yellow", LOW: "dim"}


def print_table(review: Review, top: int) -> None:
    """The `top` most pressing incidents; 0 for all."""
    console = Console()
    shown = review.entries[: top or None]
    titles = ["ID", "Priority", "Last notice (UTC)", "Class", "What happened"]
    rows = [
        [e.id[:ID_SHOWN], e.priority, _when(e.latest.ts)[:16], e.kind, _story(e)] for e in shown
    ]
    if rows and console.is_terminal:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for title, width in zip(titles, (None, None, None, 11, None), strict=True):
            narrow = console.width < 110 and title.startswith("Last")
            table.add_column(
                title,
                max_width=11 if narrow else width,
                overflow="fold",
                no_wrap=title in titles[:2],
            )
        for row in rows:
            table.add_row(
                *(Text(cell, _STYLES[cell] if place == 1 else "") for place, cell in enumerate(row))
            )
        console.print(table, "")
    elif rows:  # one line for each incident, for grep
        widths = [max(map(len, column)) for column in zip(titles, *rows, strict=True)][:-1]
        lines = ("  ".join([*map(str.ljust, row, widths), row[-1]]) for row in (titles, *rows))
        echo("\n".join(lines) + "\n")
    echo(review.summary())
    if len(shown) < len(review.entries):
        echo(f"These are the first {len(shown)}; --top 0 lists all.")
    if shown:
        echo("--show ID tells more, and --allow ID prints the entry that mutes it.")


def print_incident(entry: Entry) -> None:
    """All that is known about one incident."""
    last = entry.latest
    facts = {
        "Incident": f"{entry.id}, {entry.kind}, {entry.priority} priority",
        "What": last.msg,
        "Why": last.sub,
        "Attacker": ", ".join(entry.attackers),
        "Target": last.dst,
        "Confidence": last.confidence and f"{last.confidence:.0%}",
        "ATT&CK": last.technique,
        "Sensor": last.sensor,
        "Notices": ", ".join(_when(notice.ts) for notice in entry.notices) + " UTC",
        "Flows": " ".join(entry.uids),
    }
    for name, value in facts.items():
        if value:
            echo(f"{name + ':':<12}{value}")
    if toml := entry.allow_entry():
        echo(f"\nTo mute it, add this to the end of the settings file:\n\n{toml}")


def _story(entry: Entry) -> str:
    last = entry.latest
    return f"[{last.sensor}] {last.msg}" if last.sensor else last.msg


def _when(ts: float) -> str:
    return f"{datetime.fromtimestamp(ts, timezone.utc):%Y-%m-%d %H:%M:%S}"
