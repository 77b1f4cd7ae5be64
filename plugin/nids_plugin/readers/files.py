"""Files, folders of rotated files and stdin, read in time order in bounded memory."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from nids_plugin.errors import NidsError
from nids_plugin.flows import Flows
from nids_plugin.readers.decoder import MAX_LINE, Decoder
from nids_plugin.readers.problems import Problems
from nids_plugin.readers.unpack import STDIN, Damaged, blocks, display_name

PathName = str | os.PathLike[str]

_FLOW_LOGS = ("conn", "eve", "flow")  # they tell of the same traffic, so only one kind is read
_PACKED = re.compile(r"\.(gz|bz2|xz|zst|lz4)$")
_HOPELESS_LINE = 8 * MAX_LINE
_HOPELESS_ROWS = 10_000  # bad rows, before any good one


def logs_in(folder: Path, kind: str) -> list[Path]:
    """A folder's logs of one kind, at any depth: conn.log, conn.09:00:00-10:00:00.log.gz, ..."""
    ours = re.compile(rf"(^|[._-]){kind}(?![-_](summary|long))([._-]|\d|$)", re.IGNORECASE)
    found: dict[str, Path] = {}
    seen = set()
    for parent, folders, names in os.walk(
        folder, followlinks=True
    ):  # zeekctl's `current` is a link
        place = os.path.realpath(parent)
        folders[:] = [] if place in seen else sorted(f for f in folders if not f.startswith("."))
        seen.add(place)
        for name in sorted(names):
            path = Path(parent, name)
            if ours.search(name) and not name.startswith(".") and path.is_file():
                # While a log is being compressed it is there twice, and the plain one is whole.
                found.setdefault(_PACKED.sub("", os.path.join(place, name)), path)
    return list(found.values())


def find_logs(paths: PathName | Iterable[PathName], *kinds: str) -> list[Path]:
    """The files named, and each folder's logs of the first of `kinds` that it has."""
    kinds = kinds or _FLOW_LOGS
    found: dict[str, Path] = {}
    for path in map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths):
        if path != STDIN and not path.exists():
            raise NidsError(f"{path}: no such file or folder")
        files = [path]
        if path != STDIN and path.is_dir():
            files = next(filter(None, (logs_in(path, kind) for kind in kinds)), [])
            if not files:
                raise NidsError(f"{path}: no {' or '.join(f'{k}.*' for k in kinds)} in this folder")
            files = [file for file in files if file.stat().st_size] or files  # just rotated
        for file in files:
            found.setdefault(os.path.realpath(file), file)
    return list(found.values())


def read_logs(
    paths: PathName | Iterable[PathName],
    problems: Problems | None = None,
    *,
    labels: bool = False,
    profile: str = "conn",
    progress: Callable[[int], object] | None = None,
) -> Iterator[Flows]:
    """The flows of one sensor's logs. `progress` gets each step in stored bytes.

    A file that cannot be used is an error, unless others can and `problems.refused` can name it.
    """
    files = find_logs(paths, *(_FLOW_LOGS if profile == "conn" else (profile,)))
    if len(files) > 1 and all(file != STDIN and file.is_file() for file in files):
        files.sort(key=_start_time)
    refused = []
    for file in files:
        try:
            decoder = Decoder(display_name(file), problems or Problems(), labels=labels)
            yield from _read_file(file, decoder, progress)
        except NidsError as error:
            refused.append(str(error))
            if problems is None or len(refused) == len(files):
                raise NidsError(refused[0]) from None
    if problems is not None:
        problems.refused += refused


def _read_file(
    path: Path, decoder: Decoder, progress: Callable[[int], object] | None
) -> Iterator[Flows]:
    damage = ""
    try:
        for block in blocks(path, progress):
            yield from decoder.feed(block)
            if decoder.unfinished > _HOPELESS_LINE:
                limit = f"longer than {MAX_LINE >> 20} MB"
                raise NidsError(f"{decoder.name}: line {decoder.line + 1} is {limit}")
            if decoder.bad > _HOPELESS_ROWS and not decoder.good:
                break
    except Damaged as error:
        damage = str(error)
    yield from decoder.finish(damage)
    decoder.check_whole()


def _start_time(path: Path) -> float:
    """When the first rows were written. Names and modification times do not survive copying."""
    decoder = Decoder("", Problems())
    with suppress(NidsError, Damaged):
        for _, block in zip(range(256), blocks(path, size=1 << 14), strict=False):
            for flows in decoder.feed(block):
                return float(np.median(flows.rows["ts"] + flows.rows["duration"]))
    return math.inf
