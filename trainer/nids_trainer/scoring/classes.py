"""Brings a model's classes and the data's under one list of names, so that they can be compared."""

from __future__ import annotations

from collections.abc import Sequence

import click
import numpy as np

from nids_plugin.errors import printable
from nids_plugin.families import family_of


def compared(
    true: np.ndarray, labelled: Sequence[str], predicted: np.ndarray, learnt: Sequence[str]
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """`true`, which indexes `labelled`, and `predicted`, which indexes `learnt`, in one list.

    Where one side names only a family, the other's classes of that family count as it. Says on
    stderr which of the data's classes the model does not have.
    """
    of_data = [_as_known(name, learnt) for name in labelled]
    of_model = [_as_known(name, labelled) for name in learnt]
    for name, scored_as in zip(labelled, of_data, strict=True):
        if scored_as != name:
            click.echo(printable(f"The class {name} is scored as {scored_as}"), err=True)
        elif name not in of_model:
            click.echo(printable(f"The model has no class {name}, so it cannot name one"), err=True)
    classes = list(dict.fromkeys([*of_model, *of_data]))
    true_places = np.array([classes.index(name) for name in of_data])
    predicted_places = np.array([classes.index(name) for name in of_model])
    return true_places[true], predicted_places[predicted], classes


def _as_known(name: str, others: Sequence[str]) -> str:
    if name not in others and family_of(name) in others:
        return family_of(name)
    return name
