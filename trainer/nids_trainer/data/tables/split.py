"""Cuts a table into parts, and only then into windows, so that no window crosses between them."""

from __future__ import annotations

import numpy as np

from nids_plugin.errors import NidsError
from nids_plugin.model.windows import window_table
from nids_plugin.readers.cicflowmeter import BEHAVIOUR, SAME_IN_ORIGINAL
from nids_trainer.data.dataset import Dataset, Part, lone_windows
from nids_trainer.data.tables import cic, nsl_kdd
from nids_trainer.data.tables.table import Table

BLOCK = 40
TRAIN, VALIDATION, TEST = range(3)


def blocks_of(table: Table, size: int) -> np.ndarray:
    """Each row's block: `size` consecutive rows of one file."""
    place = np.arange(len(table)) - np.searchsorted(table.files, table.files)
    return np.cumsum(place % size == 0) - 1


def split_blocks(labels: np.ndarray, blocks: np.ndarray, seed: int) -> np.ndarray:
    """Each row's part: 80:10:10 of the blocks of each class, a block's class being its rarest."""
    rarity = np.argsort(np.argsort(np.bincount(labels), kind="stable"))
    rarest = np.minimum.reduceat(rarity[labels], np.flatnonzero(np.diff(blocks, prepend=-1)))
    part, rng = np.full(len(rarest), TRAIN, np.uint8), np.random.default_rng(seed)
    for rank in np.unique(rarest):
        own = rng.permutation(np.flatnonzero(rarest == rank))
        tenth = max(1, round(len(own) / 10))
        part[own[:tenth]] = VALIDATION if len(own) > 1 else TRAIN
        part[own[tenth : 2 * tenth]] = TEST if len(own) > 2 else TRAIN
    return part[blocks]


def split_table(table: Table, window: str, seed: int = 0) -> Dataset:
    """The first paper's split. Rows without windows need no blocks; small tables get small ones."""
    size = 1 if window == "none" else min(BLOCK, max(1, len(table) // 100))
    blocks = blocks_of(table, size)
    return as_dataset(table, split_blocks(table.labels, blocks, seed), window, blocks)


def as_dataset(
    table: Table, parts: np.ndarray, window: str, groups: np.ndarray | None = None
) -> Dataset:
    """The data set for a given part of each row, less the columns that are constant in training."""
    training = (parts == TRAIN)[:, None]
    low = table.features.min(axis=0, where=training, initial=np.inf)
    varies = table.features.max(axis=0, where=training, initial=-np.inf) > low
    if not varies.any():
        raise NidsError("there is nothing to learn from: no column varies in the training rows")
    if constant := [name for name, kept in zip(table.columns, varies, strict=True) if not kept]:
        table.cleaning.notes.append(f"Dropped the constant columns: {', '.join(constant)}")
        table = table.select([name for name in table.columns if name not in constant])
    whole = as_part(table, window, parts, groups)
    train, validation, test = (whole.take(parts == part) for part in (TRAIN, VALIDATION, TEST))
    return Dataset(
        table.profile,
        table.columns,
        table.classes,
        train,
        validation,
        test if len(test) else None,
        window,
        table.source_kind,
        list(table.sources),
    )


def as_part(
    table: Table, window: str, parts: np.ndarray | int = 0, groups: np.ndarray | None = None
) -> Part:
    """Every row as a sample. No window leaves its row's file or part."""
    rows, apart = np.arange(len(table)), table.files * 3 + parts
    if window == "none":
        index = lone_windows(rows)
    elif window == "timeline":
        index = window_table(np.cumsum(np.diff(apart, prepend=-1) != 0))
    elif table.originators is None:
        raise NidsError(f"windows by originator need a {cic.SOURCE} column in every file")
    else:
        index = window_table(
            table.originators * np.uint64(apart.max() + 1) + apart.astype(np.uint64)
        )
    return Part(table.features, index, table.labels, rows if groups is None else groups)


def live_columns(table: Table) -> Table:
    """Only the columns that flow.log gives with the same meaning, and that travel between sites."""
    usable = {cic.CORRECTED: BEHAVIOUR, cic.ORIGINAL: SAME_IN_ORIGINAL}.get(table.source_kind)
    if usable is None:
        return table
    kept = [name for name in table.columns if name in usable]
    table.cleaning.notes.append(
        f"Kept the {len(kept)} of {len(table.columns)} columns that are fit for flow.log "
        "(--columns all keeps the rest)"
    )
    return table.select(kept)


def default_window(table: Table, recipe: str) -> str:
    """The windows that a recipe takes from a table unless it is told otherwise."""
    if table.source_kind == nsl_kdd.KIND or recipe == "scn-bilstm":
        return "none"
    if recipe == "two-stage":
        return "timeline"
    return "none" if table.originators is None else "originator"
