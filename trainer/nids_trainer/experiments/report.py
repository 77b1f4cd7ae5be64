"""Runs a study, and writes its tables and figures."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from nids_trainer.data.dataset import Dataset
from nids_trainer.experiments.models import Outcome, held_out, outcome_of
from nids_trainer.experiments.studies import Study
from nids_trainer.scoring.evaluate import score
from nids_trainer.scoring.plots import plot_by_class, plot_confusion, plot_losses
from nids_trainer.scoring.results import class_table, table
from nids_trainer.store import save


def run_study(study: Study, out: Path, seed: int, say: Callable[[str], None]) -> str:
    """Write NAME.md, NAME.json and NAME-*.png in `out`, and return the table of the models."""
    true, outcomes = [], defaultdict(list)
    for number, split in enumerate(study.splits(), 1):
        true.append(held_out(split).labels)
        for name, model in study.models.items():
            say(f"{study.name}, split {number}: {name}")
            outcomes[name].append(outcome_of(model, split, out / "work", seed))
    found = {name: _pooled(np.concatenate(true), own, split) for name, own in outcomes.items()}
    save(out / f"{study.name}.json", json.dumps(found, indent=1).encode())

    first = next(iter(found.values()))
    figures = [
        plot_by_class(found, study.measure, out / f"{study.name}-{study.measure}.png"),
        plot_confusion(first, out / f"{study.name}-confusion.png"),
    ]
    curves = {name: scores["loss"] for name, scores in found.items() if scores["loss"]}
    panels = {f"{name}: {piece}": own for name in curves for piece, own in curves[name].items()}
    if panels:
        figures.append(plot_losses(panels, out / f"{study.name}-loss.png"))

    summary = f"# {study.name}\n\n{study.protocol}.\n\n{_model_table(found)}"
    page = [summary, *([_count_table(split)] if len(true) == 1 else [])]
    page += [f"![{figure.stem}]({figure.name})" for figure in figures]
    page += [f"## {name}\n\n{class_table(scores)}" for name, scores in found.items()]
    save(out / f"{study.name}.md", ("\n\n".join(page) + "\n").encode())
    return summary


def _pooled(true: np.ndarray, outcomes: list[Outcome], split: Dataset) -> dict[str, Any]:
    """Scores over all splits, the mean cost of one, and the first one's loss curves."""
    verdicts = np.concatenate([outcome["test"] for outcome in outcomes]).argmax(axis=1)
    found, first = score(true, verdicts, split.classes), outcomes[0]
    for cost in {"seconds", "parameters"} & set(first):
        found[cost] = round(float(np.mean([outcome[cost] for outcome in outcomes])))
    found["loss"] = {
        title: {part: first[f"{piece} {part}"].tolist() for part in ("train", "validation")}
        for piece, title in (("network", "stage 1"), ("stage2", "stage 2"))
        if f"{piece} train" in first
    }
    return found


def _model_table(found: dict[str, dict[str, Any]]) -> str:
    header = (
        "model", "accuracy", "macro F1", "weighted F1", "attacks flagged", "benign flagged",
        "parameters", "training CPU s",
    )  # fmt: skip
    rows = [
        (
            name,
            f"{scores['accuracy']:.2%}",
            f"{scores['macro_f1']:.4f}",
            f"{scores['weighted_f1']:.4f}",
            f"{scores['detection_rate']:.2%}",
            f"{scores['false_positive_rate']:.2%}",
            *(f"{scores[cost]:,}" if cost in scores else "-" for cost in ("parameters", "seconds")),
        )
        for name, scores in found.items()
    ]
    return table(header, rows)


def _count_table(split: Dataset) -> str:
    parts = (split.train, split.validation, held_out(split))
    counts = np.array([np.bincount(part.labels, minlength=len(split.classes)) for part in parts]).T
    rows = [
        (name, *(f"{n:,}" for n in own), "" if own.all() else "too small to split")
        for name, own in zip(split.classes, counts, strict=True)
    ]
    return table(("class", "training", "validation", "test", ""), rows)
