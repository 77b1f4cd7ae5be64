from typing import Any

import click

from nids_plugin.cli import live_options


@click.command("ship")
@live_options.sensor
@live_options.link
@live_options.common
def command(**flags: Any) -> None:
    """Send a sensor's flows to `serve`, and deliver the notices that come back.

    \b
    Example:
      nids-plugin ship --follow /opt/zeek/logs/current/conn.log \\
          --endpoint tcp://192.0.2.10:5570 --keys /etc/nids/keys
    """
    live_options.start(("ship",), **flags)
