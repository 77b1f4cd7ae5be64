"""Options that several commands share."""

import click

config = click.option(
    "--config", metavar="FILE", help="Settings and allow-list (TOML). Default: $NIDS_CONFIG."
)
local_nets = click.option(
    "--local-nets",
    metavar="CIDR,...",
    multiple=True,
    help="Your networks. Default: what the log says, or else what the traffic shows.",
)
model = click.option(
    "--model", metavar="conn|flow|BUNDLE", help="Default: the one for the kind of log."
)
engine = click.option(
    "--engine", metavar="auto|tensorrt|onnx", help="Default: TensorRT if there is a GPU."
)
logs = click.argument("logs", metavar="LOG...", nargs=-1, required=True)
