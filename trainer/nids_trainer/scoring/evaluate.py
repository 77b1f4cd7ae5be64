"""A bundle's verdicts on labelled samples, and the scores of any verdicts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nids_plugin.errors import NidsError
from nids_plugin.model.bundle import Bundle
from nids_plugin.model.cascade import Cascade
from nids_plugin.model.engines.choice import open_engine
from nids_plugin.readers.cicflowmeter import SAME_IN_ORIGINAL
from nids_trainer.data.dataset import Part
from nids_trainer.data.tables.cic import ORIGINAL
from nids_trainer.data.tables.split import as_part
from nids_trainer.data.tables.table import Table
from nids_trainer.export.bundles import as_bundle
from nids_trainer.scoring.classes import compared
from nids_trainer.stack.run import Run

_BATCH = 4096


def predict(bundle: Bundle, part: Part, engine: str = "onnx") -> np.ndarray:
    """Each sample's class, by way of the screen, stage 1 and stage 2."""
    cascade = Cascade(bundle, open_engine(bundle, engine))
    batches = (part.index[at : at + _BATCH] for at in range(0, len(part), _BATCH))
    return np.concatenate([cascade.classify(part.features, index) for index in batches])


def record_scores(run: Run, test: Part) -> dict[str, Any]:
    """Score the run, as exported, on a test part, and keep the scores with it."""
    with as_bundle(run.path) as bundle:
        scores = score(test.labels, predict(bundle, test), run.manifest.classes)
    replace(run, manifest=replace(run.manifest, scores={"test": scores})).save()
    return scores


def score_table(bundle: Bundle, table: Table) -> dict[str, Any]:
    """A bundle's scores on every row of a table."""
    known = bundle.manifest
    if missing := [name for name in known.columns if name not in table.columns]:
        raise NidsError(
            f"the model is for {known.profile} input and the data lacks {len(missing)} of its "
            f"columns, such as {', '.join(missing[:3])}"
        )
    builds_differ = (known.source_kind == ORIGINAL) != (table.source_kind == ORIGINAL)
    if builds_differ and not set(known.columns) <= set(SAME_IN_ORIGINAL):
        raise NidsError(
            f"the model is for {known.source_kind} data and this is {table.source_kind}: "
            "their columns differ in meaning"
        )
    predicted = predict(bundle, as_part(table.select(known.columns), known.window))
    return score(*compared(table.labels, table.classes, predicted, known.classes))


def score(true: np.ndarray, predicted: np.ndarray, classes: Sequence[str]) -> dict[str, Any]:
    """Overall and per-class scores. Class 0 is benign; averages are over classes with samples."""
    size = len(classes)
    cells = np.asarray(true, np.intp) * size + predicted
    confusion = np.bincount(cells, minlength=size * size).reshape(size, size)
    right, support, called = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
    f1 = _share(2 * right, support + called)
    per_class = {
        "precision": _share(right, called),
        "recall": _share(right, support),
        "f1": f1,
        "false_positive_rate": _share(called - right, len(true) - support),
        "support": support,
    }
    return {
        "samples": len(true),
        "accuracy": float(_share(right.sum(), len(true))),
        "macro_f1": float(_share(f1.sum(), (support > 0).sum())),
        "weighted_f1": float(_share(f1 @ support, len(true))),
        # Attacks called any attack, and benign flows called any attack.
        "detection_rate": float(_share(confusion[1:, 1:].sum(), support[1:].sum())),
        "false_positive_rate": float(_share(support[0] - right[0], support[0])),
        "classes": {
            name: {measure: values[number].item() for measure, values in per_class.items()}
            for number, name in enumerate(classes)
        },
        "confusion": confusion.tolist(),  # a row for each true class
    }


def _share(part: Any, whole: Any) -> np.ndarray:
    return part / np.maximum(whole, 1)
