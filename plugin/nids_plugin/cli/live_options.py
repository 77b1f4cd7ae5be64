"""The flags that `run`, `ship` and `serve` share. Each is also a setting."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from typing import Any

import click

from nids_plugin.cli.options import config as config_option
from nids_plugin.cli.options import local_nets


def _group(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def apply(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


folder = _group(
    config_option,
    click.option("--state-dir", metavar="DIR", help="Where state is kept [/var/lib/nids]."),
)
common = _group(
    folder,
    local_nets,
    click.option("--metrics", metavar="[HOST:]PORT", help="Serve Prometheus metrics [loopback]."),
)
sensor = _group(
    click.option(
        "--follow",
        metavar="LOG|DIR",
        multiple=True,
        help="conn.log, flow.log, eve.json or their folder. The other logs are found beside it.",
    ),
    click.option(
        "--archive",
        metavar="DIR",
        multiple=True,
        help="Another folder in which rotated logs end up.",
    ),
    click.option(
        "--eve", metavar="FILE", help="Write EVE alerts here [for eve.json: STATE_DIR/alerts.json]."
    ),
    click.option("--sensor", metavar="NAME", help="This sensor's name [the host's]."),
    click.option("--once", is_flag=True, help="Stop at the end of the log."),
)
detector = _group(
    click.option("--model", metavar="conn|flow|BUNDLE", help="The model [conn]."),
    click.option("--engine", metavar="auto|tensorrt|onnx", help="What runs it [auto]."),
)
link = _group(
    click.option("--endpoint", metavar="URL", help="ipc://PATH or tcp://HOST:PORT [in STATE_DIR]."),
    click.option("--keys", metavar="DIR", help="This half's folder from `keys`; TCP needs it."),
)


def start(halves: Sequence[str], config: str | None, once: bool = False, **flags: Any) -> None:
    """Run until a signal ends it."""
    from nids_plugin.live.service import Service
    from nids_plugin.settings import load_settings

    logging.basicConfig(format="%(levelname)s %(message)s")
    logging.getLogger("nids_plugin").setLevel(logging.INFO)
    Service(halves, lambda: load_settings(config, **flags), once).run()
