"""The group of `nids-train`'s subcommands."""

import click

from nids_plugin.cli.group import Commands


@click.group(cls=Commands, package=__package__)
@click.version_option(package_name="nids")
def main() -> None:
    """Train, score and export the detector's models.

    \b
    Example:
      nids-train fit labelled-logs/ --out runs/site
      nids-train export runs/site --out site-model
    """
