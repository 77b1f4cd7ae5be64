"""`nids-train adapt`"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from nids_plugin.cli import options
from nids_plugin.cli.sensors import sensors_of
from nids_plugin.errors import NidsError, printable
from nids_plugin.phrases import count
from nids_trainer.cli.options import epochs_option, say, seed_option

if TYPE_CHECKING:
    from nids_plugin.model.bundle import Bundle
    from nids_trainer.adapt.survey import Site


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
    help="A real attack, by its ID here or in the report.",
)
@click.option("--yes", is_flag=True, help="Learn what is listed as benign, without asking.")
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
    from nids_trainer.adapt.survey import survey

    settings, problems = load_settings(config, **flags), Problems()
    current = load_bundle(settings.model)
    site = survey(sensors_of(logs), current, settings, problems)
    for line in problems.summary():
        say(line)
    left_out = _list_incidents(site, current, {site.find(prefix) for prefix in attacks})
    if set(site.incidents) - left_out and not yes:
        _confirm()

    from nids_trainer.adapt.retrain import adapt

    before, after, notices = adapt(site, current, out, left_out, seed, epochs, say=say)
    say(f"It names {after.total()} simulated attacks where the current one names {before.total()}.")
    say(f"For the flows that it learnt as benign it gives {count(notices, 'notice')}.")
    say(f"Wrote the bundle {out}. Next: nids-plugin scan LOG --model {out}")


def _list_incidents(site: Site, current: Bundle, attacks: set[str]) -> set[str]:
    """Print what becomes of each incident. Returns those that are not learnt as benign."""
    from nids_plugin.output.report.incident import ID_SHOWN
    from nids_trainer.data.labels import record_of

    flows, incidents = count(len(site), "flow"), count(len(site.incidents), "incident")
    click.echo(f"In {flows} the current model finds {incidents}.")
    of_model = {record_of(name).note for name in current.manifest.classes[1:]}
    by_rule = {name for name, notice in site.incidents.items() if notice.note not in of_model}
    for name, notice in site.incidents.items():
        fate = "learnt as benign"
        if name in attacks:
            fate = "left out"
        elif name in by_rule:
            fate = "left out, as only the allow-list can mute it"
        click.echo(printable(f"  {name[:ID_SHOWN]}  {fate}  {notice.note}  {notice.msg}"))
    return attacks | by_rule


def _confirm() -> None:
    if not sys.stdin.isatty():
        raise NidsError(
            "nothing was learnt, as there is no terminal to ask whether those are benign. "
            "Name each real attack with --attack, and give --yes for the rest"
        )
    click.confirm("Are all those benign? (If not, name the others with --attack.)", abort=True)
