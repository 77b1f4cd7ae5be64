"""Says when rows are missing from a log, and tells a deleted file from a quiet hour.

Zeek makes no file for an hour without rows, so a file that was deleted before we opened it leaves
no trace but a hole in the log's time. A hole between two files counts as a loss unless we watched
it pass, the files' own `#close` and `#open` cover it, or the log often pauses for that long.
"""

from __future__ import annotations

import hashlib
import time
from collections.abc import Iterable
from datetime import datetime, timezone

import numpy as np

from nids_plugin.errors import printable
from nids_plugin.live.catalogue import DATING_ROWS, Entry
from nids_plugin.live.place import Mark, Progress
from nids_plugin.live.sources import FLOWS
from nids_plugin.notices import Notice
from nids_plugin.units import DAY, HOUR, MINUTE

GAP = "NIDS::Log_Gap"
NO_COPY = "it was rotated or emptied, and no copy was found; later files may be gone too"
ARCHIVE_ADVICE = "If rotated logs are kept elsewhere, name their folder with --archive"

SHORTEST_HOLE = MINUTE  # restarting a sensor takes nearly this long
PAUSE_FACTOR = 3  # after n random pauses, one this much longer than all has a chance of 1 in n^3
PAUSE_HALF_LIFE = 2 * DAY  # so that the nights' pauses are remembered by day
SET_BACK = HOUR  # no row is logged this late, so the sensor's clock was set back


def gap(identity: str, mark: Mark, progress: Progress, cause: str, advice: str = "") -> Notice:
    """The rest of a file that was begun cannot be read."""
    text = f"Rows may be missing from {mark.name} after line {mark.line}: {cause}"
    when = progress.reached or mark.begins or time.time()
    return Notice(when, GAP, printable(text), advice, incident=identity)


def note_rows(
    identity: str, mark: Mark, progress: Progress, clock: np.ndarray, rowless: Iterable[Entry]
) -> list[Notice]:
    """Learn from the times of a file's next rows. Returns the gap before them, if there is one."""
    first, last, found = float(clock[0]), float(clock[-1]), []
    if last < progress.reached - SET_BACK and (not mark.begun or len(clock) >= DATING_ROWS):
        progress.reached = progress.first = first
    _note_pauses(progress, np.diff(clock[clock >= progress.reached]))
    after_loss = False
    if not mark.begun:
        if _is_hole(mark, progress, first, rowless):
            found.append(_hole(identity, mark, progress, first))
        after_loss = bool(found) or progress.broken
        mark.begun, progress.opened, progress.broken = True, mark.opened, False
    if 0 < progress.reached < first and not after_loss:  # or one loss would excuse the next
        _note_pauses(progress, np.array([first - progress.reached]))
    progress.first, progress.reached = progress.first or first, max(progress.reached, last)
    progress.closed = mark.closed or progress.closed
    return found


def longest_expected_pause(log: str, progress: Progress) -> float:
    """One long pause in the flows was an outage, and does not count. The other logs are fitful."""
    second, longest = progress.pauses
    return max(SHORTEST_HOLE, PAUSE_FACTOR * (second if log == FLOWS else longest))


def _note_pauses(progress: Progress, pauses: np.ndarray) -> None:
    fading = 0.5 ** (float(pauses.sum()) / PAUSE_HALF_LIFE)
    known = np.concatenate([fading * np.array(progress.pauses), pauses.clip(max=DAY)])
    second, longest = np.partition(known, -2)[-2:].tolist()
    progress.pauses = (second, longest)


def _is_hole(mark: Mark, progress: Progress, first_row: float, rowless: Iterable[Entry]) -> bool:
    seconds = first_row - progress.reached
    if mark.witnessed or progress.broken or not progress.reached:
        return False
    if mark.log != FLOWS and seconds > progress.reached - progress.first:
        return False  # what we have seen of it may have been one burst
    seconds = min(seconds, _unstamped(progress, mark.opened, rowless))
    return seconds > longest_expected_pause(mark.log, progress)


def _hole(identity: str, mark: Mark, progress: Progress, first_row: float) -> Notice:
    text = (
        f"Rows may be missing before {mark.name}: the log has no rows from"
        f" {_date(progress.reached)} to {_date(first_row)} UTC. Rotated files were deleted"
        " before they could be read, or the sensor was not running"
    )
    return Notice(first_row, GAP, printable(text), ARCHIVE_ADVICE, incident=f"{identity}-before")


def lost_place(place: str, cause: str) -> Notice:
    incident = hashlib.blake2b(place.encode(), digest_size=8).hexdigest()
    text = f"Rows may be missing, or be read twice: {cause}"
    return Notice(time.time(), GAP, printable(text), incident=incident)


def set_back(entry: Entry) -> Notice:
    """A live log begins in a time that was read before, so its rotated files look old."""
    text = (
        f"Rows may be missing before {entry.path}: the sensor's clock was set back, and files"
        " that were rotated meanwhile cannot be told from old ones"
    )
    advice = "`nids-plugin scan` reads them"
    incident = f"{entry.identity}-before"
    return Notice(entry.begins or 0, GAP, printable(text), advice, incident=incident)


def _unstamped(progress: Progress, opened: float, rowless: Iterable[Entry]) -> float:
    """How much of the time since the last file was closed lies in no file, by Zeek's stamps."""
    if not (progress.closed and opened > progress.opened):
        return np.inf
    spans = {(entry.opened, entry.closed) for entry in rowless}
    covered = sum(end - start for start, end in spans if progress.closed <= start < end <= opened)
    return opened - progress.closed - covered


def _date(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, timezone.utc):%Y-%m-%d %H:%M:%S}"
