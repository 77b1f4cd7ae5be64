"""`nids-train tune`"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from nids_trainer.cli.options import prepare, say, training_options


@click.command("tune")
@training_options
@click.option(
    "--trials",
    default=20,
    show_default=True,
    type=click.IntRange(1),
    help="How many in all, counting those that --out already holds.",
)
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The search's folder. The same command again resumes it.",
)
def command(trials: int, out: Path, **options: Any) -> None:
    """Search the networks' hyper-parameters with a tree of Parzen estimators.

    \b
    Example:
      nids-train tune flows.csv --recipe two-stage --trials 30 --out runs/search
      nids-train fit flows.csv --recipe runs/search/recipe.json --out runs/best
    """
    start, dataset = prepare(**options)

    from nids_trainer.tune import RECIPE, tune

    best = tune(dataset, start, out, trials, options["seed"], say)
    click.echo(f"Best validation macro F1 {best:.4f}; its recipe is {out / RECIPE}")
