"""The `nids-train` command. Each module here that has a `command` is a subcommand."""

from nids_trainer.cli.group import main

__all__ = ["main"]
