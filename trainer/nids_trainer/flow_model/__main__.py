"""Remakes models/flow, and prints the table of its card."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import click

from nids_plugin.api import scan_flows
from nids_plugin.errors import NidsError
from nids_plugin.model.bundle import Bundle
from nids_trainer.data.conn import EPISODES, dataset_of
from nids_trainer.data.dataset import Dataset
from nids_trainer.data.logs import Log, read_labelled
from nids_trainer.export.bundles import export_bundle
from nids_trainer.flow_model.captures import capture_flows
from nids_trainer.flow_model.view import MEASURES, as_flow_log
from nids_trainer.recipes import GATEWAY
from nids_trainer.stack.fit import fit

# The sites that the packet captures come from. None is trained on, so they score the model itself.
HELD_OUT = (
    "app-traces", "cic", "ddos-victims", "lbl-sweeps", "login-guessing", "modbus-testbed", "nikto",
    "nmap-2009", "slowloris-vm", "ssh-dictionary",
)  # fmt: skip


def flow_dataset(logs: list[Log], seed: int = 0, count: int = EPISODES) -> Dataset:
    """The `conn` data set as flow.log would show it, with CICFlowMeter columns added."""
    dataset = dataset_of(
        [log for log in logs if log.site not in HELD_OUT], seed, count, as_flow_log
    )
    return replace(dataset, profile="flow", columns=(*dataset.columns, *MEASURES))


def capture_row(bundle: Bundle, capture: Path) -> str:
    """What the detector says about a capture that went through Zeek."""
    flows = capture_flows(capture)
    notices = scan_flows([flows], model=bundle).notices
    told = "; ".join(f"`{notice.note}` ({notice.n:,} flows)" for notice in notices)
    return f"| {capture.name.split('.')[0]} | {len(flows):,} | {told or 'none'} |"


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--run", default="runs/flow", show_default=True, type=click.Path(path_type=Path))
@click.option("--out", required=True, type=click.Path(file_okay=False, path_type=Path))
def main(data: Path, run: Path, out: Path) -> None:
    """Train on the labelled logs in DATA/conn, then score the captures in DATA/pcaps.

    \b
    Example:
      python -m nids_trainer.flow_model "$NIDS_DATA" --out models/flow
    """
    try:
        fit(flow_dataset(read_labelled([data / "conn"])), GATEWAY, run)
        bundle = export_bundle(run, out, engine="onnx")
        click.echo("| Capture | Flows | Notices |\n|---|---|---|")
        for capture in sorted(data.glob("pcaps/*.pcap*")):
            click.echo(capture_row(bundle, capture))
    except NidsError as error:
        raise click.ClickException(str(error)) from error


if __name__ == "__main__":
    main()
