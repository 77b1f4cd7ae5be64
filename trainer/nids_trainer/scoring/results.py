"""Scores as text. The tables are Markdown, lined up so that they read in a terminal too."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from typing import Any

from nids_plugin.errors import printable


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    cells = [[printable(cell).replace("|", "/") for cell in row] for row in (header, *rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)


def class_table(scores: dict[str, Any]) -> str:
    def row(name: str, own: dict[str, Any]) -> list[str]:
        found = [
            f"{own[key]:.4f}" if own["support"] else "-" for key in ("precision", "recall", "f1")
        ]
        return [name, f"{own['support']:,}", *found, f"{own['false_positive_rate']:.3%}"]

    header = ("class", "samples", "precision", "recall", "F1", "false positives")
    return table(header, (row(*item) for item in scores["classes"].items()))


def score_text(scores: dict[str, Any]) -> str:
    """What `evaluate` prints."""
    numbered = enumerate(zip(scores["classes"], scores["confusion"], strict=True))
    confusion = [(f"{number} {name}", *row) for number, (name, row) in numbered]
    parts = [
        f"accuracy {scores['accuracy']:.2%}, macro F1 {scores['macro_f1']:.4f}, "
        f"benign flows flagged {scores['false_positive_rate']:.3%}, "
        f"on {scores['samples']:,} samples",
        class_table(scores),
        table(("true, by verdict", *range(len(confusion))), confusion),
    ]
    if "incidents" in scores:
        found = scores["incidents"].items()
        lines = [printable(f"  {name}: {json.dumps(value)}", 2000) for name, value in found]
        parts.append("\n".join(["Incidents", *lines]))
    return "\n\n".join(parts)
