"""The review as text."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from click import echo
from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from nids_plugin.families.family import HIGH, LOW, MEDIUM
from nids_plugin.output.report.evidence.exhibits import Evidence, Plot
from nids_plugin.output.report.incident import ONGOING, UNKNOWN, Incident
from nids_plugin.output.report.muting import Offer
from nids_plugin.output.report.review import Review
from nids_plugin.phrases import count, moment, span

_STYLES = {HIGH: "bold red", MEDIUM: "yellow", LOW: "dim"}
_TITLES = ("ID", "Priority", "Host", "Class", "Began (UTC)", "Last seen", "State", "What happened")
_BARS = " ▁▂▃▄▅▆▇█"
_LABEL_WIDTH = 15


def print_table(review: Review, top: int) -> None:
    """The `top` most pressing incidents; 0 for all."""
    console = Console()
    shown = review.incidents[: top or None]
    if shown and console.is_terminal:
        _print_hosts(console, review, len(shown))
    elif shown:  # one line for each incident, for grep
        echo(columns([_TITLES, *map(_row, shown)]) + "\n")
    echo(review.summary())
    _print_facts(review.facts())
    for warning in review.warnings():
        echo(warning)
    if len(shown) < len(review.incidents):
        echo(f"These are the first {len(shown)}; --top 0 lists all.")
    if shown:
        echo("--show ID tells more, and --allow ID prints the entry that mutes it.")


def print_incident(incident: Incident, offer: Offer | None, evidence: Evidence | None) -> None:
    """All that is known about one incident."""
    last, (source_role, target_role) = incident.latest, incident.roles
    more = f", and {last.more_targets:,} more" if last.more_targets else ""
    lasted = span(incident.last_seen - incident.first_seen)
    _print_facts(
        {
            "Incident": f"{incident.id}, {incident.kind}, {incident.priority} priority",
            "What": last.msg,
            "Why": last.sub,
            source_role.capitalize(): _hosts(incident.sources, last.src_name),
            target_role.capitalize(): _hosts(incident.targets, last.dst_name) + more,
            "Domain": last.domain,
            "Began": f"{moment(incident.first_seen)} UTC",
            "Last seen": f"{moment(incident.last_seen)} UTC, {lasted} later",
            "State": "the notices do not say" if incident.state == UNKNOWN else incident.state,
            "Confidence": last.confidence and f"{last.confidence:.0%}",
            "ATT&CK": last.technique,
            "Sensor": last.sensor,
            "VLAN": last.vlan,
            "Notices": ", ".join(moment(notice.ts) for notice in incident.notices),
            "Uids": " ".join(incident.uids),
        }
    )
    if evidence:
        _print_evidence(evidence)
    elif offer:
        echo("\n--logs DIR adds the evidence from the sensor's logs.")
    if offer:
        echo(f"\nTo mute it, add this to the end of the settings file:\n\n{offer.toml()}", nl=False)


def _print_hosts(console: Console, review: Review, room: int) -> None:
    for host in review.hosts:
        if room <= 0:
            break
        console.print(Text.assemble((host.title, "bold"), ": ", ", then ".join(host.story)))
        for incident in host.incidents[:room]:
            began, last = moment(incident.first_seen)[:16], moment(incident.last_seen)[:16]
            until = last[11:] if last[:10] == began[:10] else last
            line = Text.assemble(
                f"  {incident.short_id}  ",
                (f"{incident.priority:<6}", _STYLES[incident.priority]),
                f"  {incident.kind}, {began} to {until}",
            )
            if incident.state != UNKNOWN:
                line.append(f", {incident.state}", "bold" if incident.state == ONGOING else "")
            console.print(line, Padding(Text(incident.latest.msg), (0, 0, 0, 12), expand=False))
        console.print()
        room -= len(host.incidents)


def _row(incident: Incident) -> list[str]:
    last = incident.latest
    return [
        incident.short_id,
        incident.priority,
        incident.host or "-",
        incident.kind,
        moment(incident.first_seen)[:16],
        moment(incident.last_seen)[:16],
        incident.state,
        f"[{last.sensor}] {last.msg}" if last.sensor else last.msg,
    ]


def _hosts(addresses: list[str], name: str | None) -> str:
    return f"{addresses[0]} ({name})" if name and len(addresses) == 1 else ", ".join(addresses)


def _print_facts(facts: Mapping[str, object]) -> None:
    for name, value in facts.items():
        if value:
            echo(f"{name + ':':<{_LABEL_WIDTH}} {value}")


def _print_evidence(evidence: Evidence) -> None:
    echo("\nIn the logs")
    _print_facts(evidence.facts)
    for plot in evidence.plots:
        echo(f"\n{plot.title} (the tallest bar is {max(plot.counts):,})\n{_drawn(plot)}")
    for tally in evidence.tallies:
        items = [f"{value} ({times:,})" for value, times in tally.items]
        if tally.more:
            items.append(f"and {count(tally.more, 'other')}")
        echo(f"\n{tally.title}\n  {', '.join(items)}")
    for sample in evidence.samples:
        echo(f"\n{sample.title}\n{columns([sample.columns, *sample.rows], indent='  ')}")


def _drawn(plot: Plot) -> str:
    step = max(*plot.counts, 1) / (len(_BARS) - 1)
    bars = "".join(_BARS[min(math.ceil(n / step), len(_BARS) - 1)] for n in plot.counts)
    return f"  |{bars}|\n  {plot.left} {plot.right:>{max(len(bars) + 1 - len(plot.left), 0)}}"


def columns(rows: Sequence[Sequence[str]], indent: str = "") -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(indent + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
