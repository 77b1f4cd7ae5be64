"""`nids-train evaluate`"""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from nids_trainer.cli.options import data_argument, say

if TYPE_CHECKING:
    from nids_plugin.model.bundle import Bundle


@click.command("evaluate")
@click.argument("model")
@data_argument
@click.option("--json", "as_json", is_flag=True, help="Print the scores as JSON.")
@click.option(
    "--plots",
    type=click.Path(file_okay=False, path_type=Path),
    help="A folder for confusion.png and loss.png. By default a run's own, and none for a bundle.",
)
def command(model: str, data: tuple[Path, ...], as_json: bool, plots: Path | None) -> None:
    """Score a run or a bundle on every labelled row of DATA.

    \b
    Example:
      nids-train evaluate runs/nsl KDDTest+.txt
      nids-train evaluate conn labelled-logs/ --json --plots plots/
    """
    from nids_trainer.export.bundles import as_bundle, is_run
    from nids_trainer.scoring.results import score_text

    with as_bundle(model) as bundle:
        scores = _scores(bundle, data)
    click.echo(json.dumps(scores) if as_json else score_text(scores))
    if plots := plots or (Path(model) if is_run(model) else None):
        from nids_trainer.scoring.plots import plot_confusion, plot_losses

        say(f"Wrote {plot_confusion(scores, plots / 'confusion.png')}")
        if losses := bundle.manifest.training.get("loss"):
            named = {
                "stage 2" if piece == "stage2" else "stage 1": losses[piece] for piece in losses
            }
            say(f"Wrote {plot_losses(named, plots / 'loss.png')}")


def _scores(bundle: Bundle, data: tuple[Path, ...]) -> dict[str, Any]:
    from nids_trainer.data.labels import mapping_lines
    from nids_trainer.data.tables.read import find_tables, read_tables
    from nids_trainer.scoring.evaluate import score_table

    if files := find_tables(data, nsl_file="KDDTest+.txt"):
        table = read_tables(files)
        scores = score_table(bundle, table)
        for line in table.cleaning.summary() + mapping_lines(table.cleaning.labels):
            say(line)
        return scores

    from nids_trainer.scoring.incidents import evaluate_logs

    return evaluate_logs(bundle, data)
