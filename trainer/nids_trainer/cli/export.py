"""`nids-train export`"""

from __future__ import annotations

from pathlib import Path

import click

from nids_plugin.model.engines.choice import CHOICES


@click.command("export")
@click.argument("model", default="conn")
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The bundle's folder.",
)
@click.option(
    "--engine",
    type=click.Choice(CHOICES),
    default="auto",
    show_default=True,
    help="auto builds TensorRT engines if it can, tensorrt fails if it cannot, onnx builds none.",
)
@click.option("--fp16", is_flag=True, help="Build the engines in half precision.")
def command(model: str, out: Path, engine: str, fp16: bool) -> None:
    """Write a bundle, and build its TensorRT engines.

    MODEL is a run or a bundle; by default the shipped conn model. A bundle needs no TensorFlow.

    \b
    Example:
      nids-train export runs/site --out site-model
      nids-train export --out gpu-model --engine tensorrt
    """
    from nids_trainer.export.bundles import export_bundle

    if fp16 and engine == "onnx":
        raise click.UsageError("--fp16 is for TensorRT engines, and --engine onnx builds none")
    export_bundle(model, out, engine, fp16, say=click.echo)
