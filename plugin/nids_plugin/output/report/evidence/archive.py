"""Picks the files of an archive that hold some periods, from a glance at each.

A month of hourly logs is thousands of files. Decoding even the start of each would take a minute,
so this only looks for the times in their first lines. A file that shows none is always picked.
"""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from nids_plugin.errors import NidsError
from nids_plugin.readers import spellings
from nids_plugin.readers.columns import LAST_TIME
from nids_plugin.readers.unpack import DAMAGE, unpacked
from nids_plugin.units import MINUTE

_GLANCE = 4 << 10  # bytes
_IN_TABLE = re.compile(r"\n(\d+\.\d+)\t")
_IN_JSON = re.compile(r'"t(?:s|imestamp)": ?(?:(\d+(?:\.\d+)?)[,}]|"([^"]{1,40})")')
_SIDE_BY_SIDE = 10 * MINUTE  # files that begin this close together may be two loggers'


class _Start(NamedTuple):
    """Rows are not quite in order, so a file's start is known only between two times."""

    earliest: float
    latest: float
    path: Path


def files_touching(files: Iterable[Path], periods: Sequence[tuple[float, float]]) -> list[Path]:
    """A file is taken to last until the next of its series begins."""
    picked, series = [], defaultdict(list)
    for path in files:
        if start := _start_of(path):
            series[_series_of(path)].append(start)
        else:
            picked.append(path)
    for starts in series.values():
        for begin, end in periods:
            current = max((s.latest for s in starts if s.latest <= begin), default=-math.inf)
            picked += [
                s.path for s in starts if s.latest >= current - _SIDE_BY_SIDE and s.earliest <= end
            ]
    return list(dict.fromkeys(picked))


def _series_of(path: Path) -> tuple[str, ...]:
    """The same for a log's rotated copies, whose names and folders differ only in numbers."""
    folders = [part for part in path.parent.parts if re.search("[A-Za-z]", part)]
    return (*folders, re.sub("[^A-Za-z]", "", path.name))


def _start_of(path: Path) -> _Start | None:
    try:
        with unpacked(path) as content:
            head = content.read(_GLANCE).decode("latin-1")
    except (NidsError, *DAMAGE):
        return None  # the reader will say what is wrong with it
    times = list(map(float, _IN_TABLE.findall(head))) or [
        float(number) if number else spellings.moment(date)
        for number, date in _IN_JSON.findall(head)
    ]
    times = [time for time in times if 0 <= time < LAST_TIME]
    if not times:
        return None
    newest_first = times[0] > times[-1] and all(a >= b for a, b in pairwise(times))
    return None if newest_first else _Start(min(times), max(times), path)
