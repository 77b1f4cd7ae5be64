"""`nids-train crossval`"""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import click

from nids_plugin.errors import NidsError
from nids_trainer.cli.options import chosen_recipe, data_argument, epochs_option, say, seed_option


@click.command("crossval")
@data_argument
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="Keeps each finished fold, and summary.json.",
)
@click.option("--folds", default=5, show_default=True, type=click.IntRange(2))
@click.option(
    "--variant",
    "variants",
    multiple=True,
    metavar="NAME",
    help="Also score plain-forest, without-MEMBER, scn-bilstm, focal, eql-v2 or all.",
)
@click.option("--set", "changes", multiple=True, metavar="NAME=VALUE", help="As for fit.")
@epochs_option
@seed_option
def command(
    data: tuple[Path, ...],
    out: Path,
    folds: int,
    variants: tuple[str, ...],
    changes: tuple[str, ...],
    epochs: int | None,
    seed: int,
) -> None:
    """Score the gateway recipe on sites that it never saw. Each folder of DATA is a site.

    \b
    Example:
      nids-train crossval labelled-logs/ --out runs/crossval --variant plain-forest
    """
    from nids_trainer.data.logs import read_labelled
    from nids_trainer.scoring.crossval import MODEL, VARIANTS, cross_validate

    if unknown := set(variants) - {*VARIANTS, "all"}:
        raise NidsError(f"{', '.join(sorted(unknown))} is not one of {', '.join(VARIANTS)}")
    chosen = [name for name in VARIANTS if name in (MODEL, *variants) or "all" in variants]
    recipe = chosen_recipe("gateway", changes, epochs)
    summary = cross_validate(read_labelled(data), recipe, out, chosen, folds, seed, say=say)
    (out / "summary.json").write_text(json.dumps(summary, indent=1))
    click.echo(_table(summary))
    say(f"Each miss and each false notice is in {out / 'summary.json'}")


def _table(summary: dict[str, dict[str, Any]]) -> str:
    """For each variant, the attacks of each class that it named, and its bad notices."""
    from nids_trainer.data.labels import ordered
    from nids_trainer.scoring.results import table

    results = [(name, kind, own[kind]) for name, own in summary.items() for kind in own]
    classes = ordered(label for *_, result in results for label in result["attacks"])[1:]
    rows = []
    for name, kind, result in results:
        named = [f"{result['named'].get(c, 0)} of {result['attacks'].get(c, 0)}" for c in classes]
        rows.append([name, kind, *named, len(result["false"]), len(result["wrong_class"])])
    return table(["variant", "traffic", *classes, "false", "wrong class"], rows)
