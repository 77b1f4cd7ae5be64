"""The group that finds the subcommands, and shows their failures."""

from __future__ import annotations

import importlib
import pkgutil
from typing import Any

import click

from nids_plugin.errors import NidsError, printable


class Commands(click.Group):
    """Imports a subcommand only when it is called, and shows failures as one line."""

    def __init__(self, *args: Any, package: str, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.package = package

    def _modules(self) -> list[str]:
        folder = importlib.import_module(self.package).__path__
        return sorted(module.name for module in pkgutil.iter_modules(folder))

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for name in self._modules() if self.get_command(ctx, name)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self._modules():
            return None
        return getattr(importlib.import_module(f"{self.package}.{cmd_name}"), "command", None)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # Click ends quietly when the reader of a pipe has had enough
        except (NidsError, OSError) as error:
            raise click.ClickException(printable(error, limit=2000)) from error


@click.group(cls=Commands, package=__package__)
@click.version_option(package_name="nids")
def main() -> None:
    """Find attacks in Zeek's and Suricata's flow logs, and report them as Zeek notices.

    \b
    Example:
      nids-plugin scan conn.log --out notice.log
      nids-plugin report notice.log
    """
