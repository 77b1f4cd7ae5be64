from typing import Any

import click

from nids_plugin.cli import live_options


@click.command("serve")
@live_options.link
@live_options.detector
@live_options.common
def command(**flags: Any) -> None:
    """Detect for any number of sensors that run `ship`.

    SIGHUP reloads the model, the settings and the list of sensors.

    \b
    Example:
      nids-plugin serve --endpoint tcp://192.0.2.10:5570 --keys /etc/nids/keys/detector
    """
    live_options.start(("serve",), **flags)
