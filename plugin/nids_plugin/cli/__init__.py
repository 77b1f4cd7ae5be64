"""The `nids-plugin` command. Each module here that has a `command` is a subcommand."""

from nids_plugin.cli.group import main

__all__ = ["main"]
