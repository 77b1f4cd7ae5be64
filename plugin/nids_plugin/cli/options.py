"""Options that several commands share."""

import click

config = click.option(
    "--config", metavar="FILE", help="Settings and allow-list (TOML). Default: $NIDS_CONFIG."
)
local_nets = click.option(
    "--local-nets",
    metavar="CIDR,...",
    multiple=True,
    help="Your networks, for logs without local_orig. Default: the private ranges.",
)
logs = click.argument("logs", metavar="LOG...", nargs=-1, required=True)
