"""`nids-train reproduce`"""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from nids_plugin.errors import NidsError
from nids_trainer.cli.options import data_argument, epochs_option, say, seed_option
from nids_trainer.recipes import Recipe

if TYPE_CHECKING:
    from nids_trainer.data.tables.table import Table
    from nids_trainer.experiments.studies import Study


@click.command("reproduce")
@data_argument
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for tables and figures. The same command again keeps finished folds.",
)
@click.option("--only", multiple=True, metavar="WORD", help="Only studies with this in their name.")
@epochs_option
@seed_option
def command(
    data: tuple[Path, ...], out: Path, only: tuple[str, ...], epochs: int | None, seed: int
) -> None:
    """Rerun both papers' experiments.

    Each DATA is one data set: NSL-KDD's folder, or a file or folder of CICFlowMeter CSVs.

    \b
    Example:
      nids-train reproduce nsl-kdd/ MachineLearningCVE/ --out runs/papers
    """
    studies = [study for path in data for study in _studies(path, epochs, seed)]
    names = [study.name for study in studies]
    if len(set(names)) < len(names):
        raise NidsError("two data sets have the same name: give them to separate runs")
    studies = [s for s in studies if not only or any(word in s.name for word in only)]
    if not studies:
        raise NidsError(f"--only matches none of the studies: {', '.join(names)}")

    from nids_trainer.experiments.report import run_study

    for study in studies:
        click.echo(run_study(study, out, seed, say) + "\n")
    say(f"Wrote tables and figures in {out}")


def _studies(path: Path, epochs: int | None, seed: int) -> list[Study]:
    def shorten(recipe: Recipe) -> Recipe:
        return replace(recipe, epochs=epochs or recipe.epochs)

    table = _read(path, "KDDTrain+.txt")
    from nids_trainer.experiments.studies import cic_studies, nsl_kdd_studies

    if table.source_kind != "nsl-kdd":
        return cic_studies(path.resolve().name.split(".")[0], table, shorten, seed)
    folder = path if path.is_dir() else path.parent
    studies = nsl_kdd_studies(table, lambda: _read(folder, "KDDTest+.txt"), shorten, seed)
    if any(folder.glob("KDDTest+.txt*")):
        return studies
    say(f"{folder} has no KDDTest+.txt, so {studies[-1].name} is left out")
    return studies[:-1]


def _read(path: Path, nsl_file: str) -> Table:
    from nids_trainer.data.tables.read import find_tables, read_tables

    files = find_tables([path], nsl_file)
    if not files:
        raise NidsError(f"{path} holds no CICFlowMeter or NSL-KDD table")
    table = read_tables(files)
    for line in table.cleaning.summary():
        say(line)
    return table
