"""`nids-train adapt`"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import click

from nids_plugin.cli import options
from nids_plugin.errors import printable
from nids_plugin.phrases import count
from nids_trainer.cli.options import epochs_option, say, seed_option


@click.command("adapt")
@options.logs
@click.option(
    "--out",
    default="site-model",
    show_default=True,
    help="The new bundle.",
    type=click.Path(file_okay=False, path_type=Path),
)
@click.option("--model", metavar="conn|BUNDLE", help="The current model. Default: conn.")
@click.option(
    "--attack",
    "attacks",
    multiple=True,
    metavar="INCIDENT",
    help="A listed incident that is a real attack.",
)
@click.option("--yes", is_flag=True, help="Do not ask before treating what is listed as benign.")
@options.local_nets
@options.config
@epochs_option
@seed_option
def command(
    logs: tuple[str, ...],
    out: Path,
    attacks: tuple[str, ...],
    yes: bool,
    config: str | None,
    epochs: int | None,
    seed: int,
    **flags: Any,
) -> None:
    """Fit a model to your site, from ordinary logs without labels.

    \b
    Example:
      nids-train adapt /opt/zeek/logs/2026-03-* --out site-model
      nids-plugin scan conn.log --model site-model
    """
    from nids_plugin.model.bundle import load_bundle
    from nids_plugin.readers import Problems
    from nids_plugin.settings import load_settings
    from nids_trainer.adapt import adapt, survey

    settings, problems = load_settings(config, **flags), Problems()
    current = load_bundle(settings.model)
    site = survey([Path(log) for log in logs], current, settings.local_nets, problems)
    for line in problems.summary():
        say(line)
    latest = {notice.incident: notice for notice in site.notices}
    flows, incidents = count(len(site.log), "flow"), count(len(latest), "incident")
    click.echo(f"In {flows} the current model finds {incidents}.")
    for name, notice in latest.items():
        fate = "left out" if name in attacks else "learnt as benign"
        click.echo(printable(f"  {name}  {fate}  {notice.note}  {notice.msg}"))
    if set(latest) - set(attacks) and not yes and sys.stdin.isatty():
        click.confirm("Are all those benign? (If not, name the others with --attack.)", abort=True)

    before, after = adapt(site, current, out, attacks, seed, epochs)
    say(f"It names {after.total()} simulated attacks where the current one names {before.total()}.")
    say(f"Wrote the bundle {out}. Next: nids-plugin scan LOG --model {out}")
