"""Figures, as PNG files."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nids_plugin.errors import NidsError, printable

try:
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator
except ImportError as error:
    raise NidsError("plots need Matplotlib: install nids with its `train` extra") from error


def plot_confusion(scores: Mapping[str, Any], file: Path) -> Path:
    """Counts, shaded by their share of the true class."""
    counts, names = np.array(scores["confusion"]), _labels(scores["classes"])
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    side = min(3.5 + 0.45 * len(names), 30)
    figure = Figure((side, side), layout="constrained")
    axes = figure.subplots()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    axes.set_xticks(range(len(names)), names, rotation=45, ha="right")
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel="verdict", ylabel="true class")
    for row, column in zip(*np.nonzero(counts), strict=True):
        colour = "white" if shares[row, column] > 0.6 else "black"
        axes.text(column, row, counts[row, column], ha="center", va="center", c=colour, size=8)
    return _save(figure, file)


def plot_losses(losses: Mapping[str, Mapping[str, Sequence[float]]], file: Path) -> Path:
    """A panel for each network."""
    figure = Figure((4.2 * len(losses), 3.2), layout="constrained")
    panels = figure.subplots(1, len(losses), squeeze=False)[0]
    for axes, (name, history) in zip(panels, losses.items(), strict=True):
        for part in ("train", "validation"):
            axes.plot(range(1, len(history[part]) + 1), history[part], marker=".", label=part)
        axes.set(title=name, xlabel="epoch", ylabel="loss", ylim=(0, None))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.legend()
    return _save(figure, file)


def plot_by_class(models: Mapping[str, Mapping[str, Any]], measure: str, file: Path) -> Path:
    """One measure of each class, with a bar for each model."""
    names = _labels(next(iter(models.values()))["classes"])
    figure = Figure((4 + 0.6 * len(names), 4), layout="constrained")
    axes, width = figure.subplots(), 0.8 / len(models)
    for number, (model, scores) in enumerate(models.items()):
        values = [own[measure] for own in scores["classes"].values()]
        axes.bar(np.arange(len(names)) + number * width, values, width, align="edge", label=model)
    axes.set_xticks(np.arange(len(names)) + 0.4, names, rotation=45, ha="right")
    axes.set(ylabel=measure, ylim=(0, 1))
    figure.legend(loc="outside right upper", fontsize=8)
    return _save(figure, file)


def _labels(classes: Sequence[str]) -> list[str]:
    return [printable(name, 40).replace("$", r"\$") for name in classes]  # $ would start a formula


def _save(figure: Figure, file: Path) -> Path:
    file.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(file, dpi=100)
    return file
