from typing import Any

import click

from nids_plugin.live import options


@click.command("run")
@options.sensor
@options.detector
@options.common
def command(**flags: Any) -> None:
    """Follow a sensor's log and raise notices, in one process.

    SIGHUP reloads the model and the settings. SIGTERM drains and stops.

    \b
    Example:
      nids-plugin run --follow /opt/zeek/logs/current/conn.log --state-dir /var/lib/nids
    """
    options.start(("serve", "ship"), **flags)
