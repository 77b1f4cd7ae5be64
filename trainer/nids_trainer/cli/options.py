"""Options that several commands share, and the data set that they describe."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from nids_plugin.errors import NidsError
from nids_trainer.recipes import GATEWAY_ON_TABLES, RECIPES, Recipe

if TYPE_CHECKING:
    from nids_trainer.data.dataset import Dataset

Command = Callable[..., None]

data_argument = click.argument("data", nargs=-1, required=True, type=click.Path(path_type=Path))
seed_option = click.option("--seed", default=0, show_default=True, type=click.IntRange(0, 2**31))
epochs_option = click.option(
    "--epochs", type=click.IntRange(1), help="The most epochs for each network."
)
_TRAINING = (
    data_argument,
    click.option(
        "--recipe",
        default="gateway",
        show_default=True,
        help=f"One of {', '.join(RECIPES)}, or the recipe.json that `tune` wrote.",
    ),
    click.option(
        "--set",
        "changes",
        multiple=True,
        metavar="NAME=VALUE",
        help="Change one setting of the recipe, such as loss=eql-v2. May be repeated.",
    ),
    epochs_option,
    seed_option,
    click.option(
        "--window",
        type=click.Choice(["originator", "timeline", "none"]),
        help="CSV only: which rows are a flow's neighbours. By default the recipe decides.",
    ),
    click.option(
        "--columns",
        type=click.Choice(["live", "all"]),
        help="CSV only: the columns fit for flow.log, or all. By default live for gateway.",
    ),
)


def training_options(command: Command) -> Command:
    for option in reversed(_TRAINING):
        command = option(command)
    return command


def say(line: str) -> None:
    click.echo(line, err=True)


def prepare(
    data: Sequence[Path],
    recipe: str,
    changes: Sequence[str],
    epochs: int | None,
    seed: int,
    window: str | None,
    columns: str | None,
) -> tuple[Recipe, Dataset]:
    """The recipe and the data set that the training options ask for. Says what cleaning did."""
    from nids_trainer.data.labels import mapping_lines
    from nids_trainer.data.tables.read import find_tables, read_tables
    from nids_trainer.data.tables.split import default_window, live_columns, split_table

    files = find_tables(data)
    named = {**RECIPES, "gateway": GATEWAY_ON_TABLES} if files else RECIPES
    chosen = chosen_recipe(recipe, changes, epochs, named)
    if not files:
        from nids_trainer.data.conn import conn_dataset

        if window not in (None, "originator") or columns:
            raise NidsError("--window and --columns are for CSV data sets, and DATA holds logs")
        return chosen, conn_dataset(data, seed)
    table = read_tables(files)
    if columns == "live" or (columns is None and chosen.name == "gateway"):
        table = live_columns(table)
    dataset = split_table(table, window or default_window(table, chosen.name), seed)
    say(f"Read {len(table):,} {table.source_kind} rows from {len(files)} file(s)")
    for line in table.cleaning.summary() + mapping_lines(table.cleaning.labels):
        say(line)
    return chosen, dataset


def chosen_recipe(
    name: str, changes: Sequence[str], epochs: int | None, named: dict[str, Recipe] = RECIPES
) -> Recipe:
    """A named or stored recipe, with the command line's changes."""
    changes = [*changes, f"epochs={epochs}"] if epochs else changes
    if name not in named and not Path(name).is_file():
        raise NidsError(f"{name} is neither a recipe ({', '.join(named)}) nor a file")
    try:
        stored = asdict(named[name]) if name in named else json.loads(Path(name).read_bytes())
        return Recipe.from_dict({**stored, **dict(map(_setting, changes))})
    except (ValueError, TypeError) as error:
        raise NidsError(f"the recipe cannot be used: {error}") from error


def _setting(change: str) -> tuple[str, Any]:
    name, _, text = change.partition("=")
    try:
        return name, json.loads(text)
    except ValueError:
        return name, [word for word in text.split(",") if word] if name == "members" else text
