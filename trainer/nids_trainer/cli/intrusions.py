"""`nids-train intrusions`"""

from __future__ import annotations

from pathlib import Path

import click

from nids_trainer.cli.options import say

_PARTS = ("all-logs", "conn", "moved", "moved-conn", "networks")  # the ways of scoring come first


def _names(given: tuple[str, ...]) -> set[str]:
    return {name.strip() for names in given for name in names.split(",") if name.strip()}


@click.command("intrusions")
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--model", default="conn", metavar="BUNDLE", help="Default: the shipped one.")
@click.option("--leave-out", multiple=True, metavar="NAME,...", help="Groups and sites to skip.")
@click.option("--apart", multiple=True, metavar="SITE,...", help="Keep these out of the total.")
@click.option("--class", "classes", multiple=True, metavar="LABEL,...", help="Only these attacks.")
@click.option("--part", "parts", multiple=True, type=click.Choice(_PARTS), help="Default: all.")
def command(
    data: Path,
    model: str,
    leave_out: tuple[str, ...],
    apart: tuple[str, ...],
    classes: tuple[str, ...],
    parts: tuple[str, ...],
) -> None:
    """Score the whole detector on real intrusions and on real, mostly benign networks.

    DATA holds intrusions/attacks.csv and networks/sites.csv, and beside each its sites' logs.

    \b
    Example:
      nids-train intrusions public-data/ --leave-out lab-a,lab-b --apart campus
    """
    from nids_plugin.model.bundle import load_bundle
    from nids_trainer.scoring.intrusions import WAYS, Scorer, attack_tables, network_tables

    parts = parts or _PARTS
    scorer = Scorer(data, load_bundle(model), _names(leave_out), say)
    if ways := [way for part, way in zip(_PARTS, WAYS, strict=False) if part in parts]:
        click.echo(attack_tables(scorer.outcomes(_names(classes), ways)) + "\n")
    if "networks" in parts:
        false = {site["site"]: scorer.false_notices(site) for site in scorer.sites}
        click.echo(network_tables(false, _names(apart)))
