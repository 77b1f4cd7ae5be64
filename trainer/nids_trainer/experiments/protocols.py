"""The ways in which the papers split a table. Each split has a test part of its own."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from sklearn.model_selection import StratifiedKFold

from nids_trainer.data.dataset import Dataset
from nids_trainer.data.tables.split import TEST, TRAIN, VALIDATION, as_dataset, as_part
from nids_trainer.data.tables.table import Table

_VALIDATION_EVERY = 20  # of each class's training rows, one in this many stops the training


def folds(table: Table, count: int, seed: int) -> Iterator[Dataset]:
    """Stratified folds of rows without windows."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that a class has fewer rows than there are folds
        cut = StratifiedKFold(count, shuffle=True, random_state=seed)
        tests = [test for _, test in cut.split(table.labels, table.labels)]
    for test in tests:
        yield _without(table, test, seed)


def train_then_test(train: Table, test: Table, seed: int) -> Dataset:
    """A publisher's own training and test files."""
    split = _without(train, np.zeros(0, int), seed)
    classes = list(dict.fromkeys([*train.classes, *test.classes]))
    labels = np.array([classes.index(name) for name in test.classes])[test.labels]
    part = as_part(replace(test.select(split.columns), labels=labels), "none")
    return replace(split, classes=classes, test=part)


def _without(table: Table, test: np.ndarray, seed: int) -> Dataset:
    parts, rng = np.full(len(table), TRAIN, np.uint8), np.random.default_rng(seed)
    parts[test] = TEST
    for label in range(len(table.classes)):
        own = rng.permutation(np.flatnonzero((table.labels == label) & (parts == TRAIN)))
        parts[own[_VALIDATION_EVERY - 1 :: _VALIDATION_EVERY]] = VALIDATION
    return as_dataset(table, parts, "none")
