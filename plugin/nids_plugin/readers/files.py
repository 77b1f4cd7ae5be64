"""Finds a sensor's logs among files and folders, and takes one file through a parser."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from nids_plugin.errors import NidsError
from nids_plugin.events import LOGS
from nids_plugin.readers.names import FLOW_LOGS, is_named, log_of_file, without_compression
from nids_plugin.readers.parser import MAX_LINE, Batch, Parser
from nids_plugin.readers.problems import Problems
from nids_plugin.readers.unpack import BLOCK, STDIN, Damaged, blocks, display_name

PathName = str | os.PathLike[str]
Progress = Callable[[int], object] | None

_HOPELESS_LINE = 8 * MAX_LINE


class StoredFile(NamedTuple):
    path: Path
    name: str  # as the user knows it: one out of an archive lies in a scratch folder

    @staticmethod
    def at(path: Path) -> StoredFile:
        return StoredFile(path, display_name(path))


def as_paths(paths: PathName | Iterable[PathName]) -> list[Path]:
    """Each must exist."""
    found = list(map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths))
    for path in found:
        if path != STDIN and not path.exists():
            raise NidsError(f"{path}: no such file or folder")
    return found


def files_in(folder: Path) -> list[StoredFile]:
    """A folder's files at any depth, but for hidden ones."""
    found, seen = [], set()
    # zeekctl's `current` is a link.
    for parent, folders, names in os.walk(folder, followlinks=True):
        place = os.path.realpath(parent)
        if place in seen:
            folders.clear()
            continue
        seen.add(place)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        paths = (Path(parent, name) for name in sorted(names) if not name.startswith("."))
        found += [StoredFile.at(path) for path in paths if path.is_file()]
    return found


def choose_logs(
    files: Sequence[StoredFile], kinds: Sequence[str], events: bool = False
) -> list[StoredFile]:
    """The logs of the first of `kinds` that there is; with `events`, also those that go with it."""
    chosen: list[StoredFile] = []
    for kind in kinds:
        if chosen := [file for file in files if is_named(os.path.basename(file.name), kind)]:
            events = events and kind != "eve"  # Suricata's events are in the same file
            break
    # A file that was only just rotated is empty.
    chosen = [file for file in chosen if file.path.stat().st_size] or chosen
    if events:
        chosen += [f for f in files if log_of_file(f.name) in LOGS and f.path.stat().st_size]
    # While a log is being compressed it is there twice, and the plain one is whole.
    names = {file.name for file in chosen}
    plain = [without_compression(file.name) for file in chosen]
    return [f for f, name in zip(chosen, plain, strict=True) if name == f.name or name not in names]


def none_found(place: object, kinds: Sequence[str], container: str = "folder") -> NidsError:
    return NidsError(f"{place}: no {' or '.join(f'{k}.*' for k in kinds)} in this {container}")


def once_each(files: Iterable[StoredFile]) -> list[StoredFile]:
    found: dict[str, StoredFile] = {}
    for file in files:
        found.setdefault(os.path.realpath(file.path), file)
    return list(found.values())


def find_logs(
    paths: PathName | Iterable[PathName], *kinds: str, events: bool = False
) -> list[Path]:
    """The files named, and each folder's logs of the first of `kinds` that it has."""
    kinds = kinds or FLOW_LOGS
    found = []
    for path in as_paths(paths):
        if path == STDIN or not path.is_dir():
            found.append(StoredFile.at(path))
        elif logs := choose_logs(files_in(path), kinds, events):
            found += logs
        else:
            raise none_found(path, kinds)
    return [file.path for file in once_each(found)]


def parse_file(
    path: Path, parser: Parser[Batch], progress: Progress = None, size: int = BLOCK
) -> Generator[Batch, None, None]:
    """All that the parser makes of a file. Raises NidsError if the file cannot be used."""
    damage = ""
    try:
        for block in blocks(path, progress, size, parser.name):
            yield from parser.feed(block)
            if parser.unfinished > _HOPELESS_LINE:
                limit = f"longer than {MAX_LINE >> 20} MB"
                raise NidsError(f"{parser.name}: line {parser.line + 1} is {limit}")
    except Damaged as error:
        damage = str(error)
    yield from parser.finish(damage)
    parser.check_whole()


class Refusals:
    """A file that cannot be used is an error, unless others can and `problems` can name it."""

    def __init__(self, files: int, problems: Problems | None) -> None:
        self._files_left, self._problems = files, problems
        self._first: NidsError | None = None

    def guard(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        """One file's batches."""
        try:
            yield from batches
        except NidsError as error:
            self._first = self._first or error
            self._files_left -= 1
            if self._problems is None or not self._files_left:
                raise self._first from None
            self._problems.refused.append(str(error))
