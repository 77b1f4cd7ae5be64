from typing import Any

import click

from nids_plugin.cli import live_options


@click.command("run")
@live_options.sensor
@live_options.detector
@live_options.common
def command(**flags: Any) -> None:
    """Follow a sensor's log and raise notices, in one process.

    SIGHUP reloads the model and the settings. SIGTERM drains and stops.

    \b
    Example:
      nids-plugin run --follow /opt/zeek/logs/current/conn.log --state-dir /var/lib/nids
    """
    live_options.start(("serve", "ship"), **flags)
