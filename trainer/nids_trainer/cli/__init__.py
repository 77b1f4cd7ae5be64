"""The `nids-train` command. Each module here that has a `command` is a subcommand."""

import click

from nids_plugin.cli import Commands


@click.group(cls=Commands, package=__name__)
@click.version_option(package_name="nids")
def main() -> None:
    """Train, score and export the detector's models.

    \b
    Example:
      nids-train fit labelled-logs/ --out runs/site
      nids-train export runs/site --out site-model
    """
