"""`nids-train fit`"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from nids_trainer.cli.options import prepare, say, training_options


@click.command("fit")
@training_options
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The run's folder. The same command again resumes it.",
)
def command(out: Path, **options: Any) -> None:
    """Train both stages on labelled Zeek logs, CICFlowMeter CSVs or NSL-KDD.

    \b
    Example:
      nids-train fit labelled-logs/ --out runs/site
      nids-train fit MachineLearningCVE/ --recipe two-stage --out runs/paper
    """
    settings, dataset = prepare(**options)
    out.mkdir(parents=True, exist_ok=True)
    say(
        f"Training {settings.name} on {len(dataset.train):,} samples of {len(dataset.columns)} "
        f"columns, with {len(dataset.validation):,} to validate"
    )

    from nids_trainer.scoring.evaluate import record_scores
    from nids_trainer.scoring.results import score_text
    from nids_trainer.stack.fit import fit

    run = fit(dataset, settings, out, options["seed"])
    if dataset.test is None:  # the validation part is no test: it may hold simulated flows
        say(f"To score it on data that it has not seen: nids-train evaluate {out} DATA")
    else:
        click.echo(f"On the test part:\n\n{score_text(record_scores(run, dataset.test))}")
    say(f"Wrote the run {out}. Next: nids-train export {out} --out BUNDLE")
