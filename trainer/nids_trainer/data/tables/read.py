"""From CSV files to one clean table."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from tqdm import tqdm

from nids_plugin.errors import NidsError
from nids_plugin.families import BENIGN
from nids_trainer.data.labels import MAX_CLASSES
from nids_trainer.data.tables import cic, nsl_kdd
from nids_trainer.data.tables.rows import Chunk, chunks, is_table
from nids_trainer.data.tables.table import Cleaning, Table

_TABLE_FILE = re.compile(r"\.(csv|tsv|txt)(\.(gz|bz2|xz|zst|lz4))?$", re.IGNORECASE)
_UNLABELLED = "no label that is known"


class _Piece(NamedTuple):
    kind: str
    file: int
    columns: tuple[str, ...]
    features: np.ndarray
    labels: np.ndarray  # into the classes in the order that they were met
    originators: np.ndarray | None


def find_tables(paths: Iterable[str | Path], nsl_file: str = "KDDTrain+.txt") -> list[Path]:
    """The tables among these files and folders; none if they are logs. A mix is refused.

    From NSL-KDD's own folder only `nsl_file` is taken: the others are its test set or subsets.
    """
    tables: dict[Path, Path] = {}
    others = []
    for path in map(Path, paths):
        files = [path]
        if path.is_dir():
            files = sorted(file for file in path.rglob("*") if _TABLE_FILE.search(file.name))
            files = [file for file in files if file.name.startswith(nsl_file)][:1] or files
        elif not path.exists():
            raise NidsError(f"{path}: no such file or folder")
        found = [file for file in files if file.is_file() and is_table(file)]
        tables.update({file.resolve(): file for file in found})
        others += [] if found else [path]
    if tables and others:
        raise NidsError(f"{others[0]} is not a CICFlowMeter or NSL-KDD table as the others are")
    return list(tables.values())


def read_tables(files: Sequence[Path]) -> Table:
    """The labelled, whole rows of the files, in the columns that all of them have."""
    cleaning, pieces = Cleaning(), list[_Piece]()
    met = {BENIGN: 0}
    size = sum(file.stat().st_size for file in files)
    with tqdm(desc="reading", total=size, unit="B", unit_scale=True, disable=None) as progress:
        for number, file in enumerate(files):
            before, found = cleaning.dropped.copy(), []
            for chunk in chunks(file, cleaning, progress.update):
                found.append(_clean(chunk, file, number, met, cleaning))
                if (kind := (pieces or found)[0].kind) != chunk.kind:
                    raise NidsError(
                        f"{file} is {chunk.kind} data and the rows before it are {kind}: "
                        "their columns differ in meaning, so use them apart"
                    )
            _check_file(file, sum(len(p.labels) for p in found), cleaning.dropped - before)
            pieces += found
    return _joined(pieces, met, files, cleaning)


def _check_file(file: Path, kept: int, dropped: dict[str, int]) -> None:
    broken = {cause: count for cause, count in dropped.items() if cause != _UNLABELLED}
    if sum(broken.values()) > kept:
        raise NidsError(f"{file}: most rows are broken: {max(broken, key=broken.__getitem__)}")
    if not kept:
        raise NidsError(f"{file}: no row has a label" if dropped else f"{file}: it has no rows")


def _clean(chunk: Chunk, file: Path, number: int, met: dict[str, int], log: Cleaning) -> _Piece:
    if cic.LABEL not in chunk.names:
        raise NidsError(f"{file}: it has no {cic.LABEL} column")
    texts, lines = chunk.texts, chunk.lines
    layout = nsl_kdd if chunk.kind == nsl_kdd.KIND else cic

    def code_of(label: str) -> int:
        name = layout.class_of(label)
        if len(met) > MAX_CLASSES:
            raise NidsError(f"{file}: its {cic.LABEL} column has over {MAX_CLASSES} classes")
        return -1 if name is None else met.setdefault(name, len(met))

    labels = _mapped(texts[cic.LABEL], code_of)
    for found in pc.value_counts(texts[cic.LABEL]).to_pylist():
        log.labels[found["values"].strip(), layout.class_of(found["values"])] += found["counts"]
    log.drop(_UNLABELLED, str(file), lines[labels < 0])
    good = labels >= 0

    columns = tuple(name for name in layout.FEATURES if name.split("=")[0] in chunk.names)
    features = np.empty((len(lines), len(columns)), np.float32)
    no_rate = np.zeros(len(lines), bool)
    for place, name in enumerate(columns):
        values = _column(texts, name, decimal_comma=chunk.separator != ",")
        usable = np.abs(values) < 1e30
        if name in cic.RATES and not usable.all():
            # A flow of no duration has no rate. The sensor writes 0 there too.
            instant = ~usable & (features[:, columns.index("Flow Duration")] == 0)
            values, usable, no_rate = (
                np.where(instant, 0, values),
                usable | instant,
                no_rate | instant,
            )
        log.drop(f"{name} is not a number", str(file), lines[good & ~usable])
        good &= usable
        features[:, place] = np.where(usable, values, 0)

    if layout is cic:
        backwards = features[:, columns.index("Flow Duration")] < 0
        log.drop("Flow Duration is negative", str(file), lines[good & backwards])
        good &= ~backwards
        log.changed["a flow of no duration was given rates of 0"] += int((good & no_rate).sum())
        attempts = _mapped(texts[cic.LABEL], cic.is_attempt)
        log.changed["an attempt that carried no attack is benign"] += int(attempts[good].sum())
        if cic.to_microseconds(features, columns):
            log.changed["times in seconds became microseconds"] += int(good.sum())
    originators = None
    if cic.SOURCE in chunk.names:
        originators = pd.util.hash_array(texts[cic.SOURCE].to_numpy())[good]
    return _Piece(chunk.kind, number, columns, features[good], labels[good], originators)


def _mapped(texts: pa.ChunkedArray, function: Callable[[str], object]) -> np.ndarray:
    """A function of each text, called once for each different one."""
    coded = texts.combine_chunks().dictionary_encode()
    return np.array(list(map(function, coded.dictionary.to_pylist())))[coded.indices.to_numpy()]


def _column(texts: pa.Table, name: str, decimal_comma: bool) -> np.ndarray:
    """A column's numbers, NaN where there is none. NAME=VALUE is a one-hot column."""
    name, _, category = name.partition("=")
    if category:
        return _mapped(texts[name], lambda text: float(text.strip().lower() == category))
    try:
        return texts[name].cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        column = pc.replace_substring(texts[name], ",", ".") if decimal_comma else texts[name]
        return pd.to_numeric(column.to_numpy(), errors="coerce").astype(float)


def _joined(
    pieces: list[_Piece], met: dict[str, int], files: Sequence[Path], cleaning: Cleaning
) -> Table:
    everywhere = set.intersection(*(set(piece.columns) for piece in pieces))
    columns = tuple(name for name in pieces[0].columns if name in everywhere)
    if lost := sorted({name for piece in pieces for name in piece.columns} - everywhere):
        cleaning.notes.append(f"Dropped the columns that some files lack: {', '.join(lost)}")

    labels = np.concatenate([piece.labels for piece in pieces])
    counts = np.bincount(labels, minlength=len(met))
    classes = (BENIGN, *sorted(name for name, code in met.items() if code and counts[code]))
    codes = np.array([classes.index(name) if name in classes else 0 for name in met], np.int32)
    file_of = np.repeat([piece.file for piece in pieces], [len(piece.labels) for piece in pieces])
    addresses = [piece.originators for piece in pieces if piece.originators is not None]
    originators = np.concatenate(addresses) if len(addresses) == len(pieces) else None

    kind, end = pieces[0].kind, len(labels)
    features = np.empty((end, len(columns)), np.float32)
    while pieces:  # each is freed once copied, so the rows are never in memory twice
        piece = pieces.pop()
        places = [piece.columns.index(name) for name in columns]
        features[end - len(piece.labels) : end] = piece.features[:, places]
        end -= len(piece.labels)
    sources = tuple(file.name for file in files)
    return Table(
        features, columns, codes[labels], classes, file_of, originators, kind, sources, cleaning
    )
