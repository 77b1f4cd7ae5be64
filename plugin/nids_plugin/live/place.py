"""How far a sensor's logs have been read.

Files are named by identity, never by path, and dated by their rows, never by the file system or
the host's clock. So moving, copying, compressing or touching a file changes nothing here.
"""

from __future__ import annotations

from collections.abc import Iterable

import msgspec

from nids_plugin.errors import NidsError
from nids_plugin.state import migrations
from nids_plugin.units import DAY, HOUR, MINUTE

REMEMBERED = 400  # finished files that are known by identity: over a day of twelve hourly logs
JITTER = 15 * MINUTE  # how long after its end a sensor may log a flow
RECENT = 2 * HOUR  # an unread file can seem to begin this early, so no span comes nearer
JOINED = 2 * DAY  # files that begin this near each other share a span


class Mark(msgspec.Struct, omit_defaults=True):
    """The place in one unfinished file."""

    name: str  # for messages only
    log: str  # a key of `Place.logs`
    begins: float | None = None  # when its first rows were written
    opened: float = 0.0  # Zeek's `#open`
    closed: float = 0.0  # and its `#close`, once that has been read
    header: str = ""
    offset: int = 0
    line: int = 0
    given: int = 0  # of the flows and events after `offset`, while the rest wait for their turn
    begun: bool = False  # it has given a row
    witnessed: bool = False  # we saw it appear, so no file can have come and gone just before it
    complete: bool = False  # it was rotated, and then read to its end


class Progress(msgspec.Struct, omit_defaults=True):
    """What is known of one log, over all its files."""

    name: str  # of its live file
    start: float  # rotated files that begin earlier were there before we came, and are left alone
    left_until: float = 0.0  # all of those that we saw begin before this
    header: str = ""  # the latest, for a file that lost its own to truncation
    first: float = 0.0  # the time of the first row that was read
    reached: float = 0.0  # and of the newest
    pauses: tuple[float, float] = (0.0, 0.0)  # the two longest of late between rows, longest last
    opened: float = 0.0  # the `#open` of the last file that was begun
    closed: float = 0.0  # the last `#close`
    broken: bool = False  # the end of the last file was lost, and that has been told


class Place(msgspec.Struct):
    """Each file of a log is old, finished, marked, or else wholly unread."""

    logs: dict[str, Progress] = {}
    marks: dict[str, Mark] = {}
    finished: dict[str, float | None] = {}  # when each begins, in the order of finishing
    spans: list[tuple[float, float]] = []  # every file that begins in one of these is finished
    version: int = migrations.PLACE_VERSION

    def text(self) -> str:
        return msgspec.json.encode(self).decode()

    @staticmethod
    def parse(text: str) -> Place:
        try:
            return msgspec.convert(migrations.current_place(msgspec.json.decode(text)), Place)
        except (msgspec.MsgspecError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise NidsError(f"the saved place in the log cannot be read: {error}") from error

    @property
    def clock(self) -> float:
        """About how far the traffic's time has come."""
        times = sorted(log.reached for log in self.logs.values() if log.reached)
        return times[len(times) // 2] if times else 0.0

    def is_old(self, log: str, begins: float | None) -> bool:
        """Whether a rotated file that begins then is from before the first start, or long read."""
        if begins is None:
            return False
        return begins < self.logs[log].start or any(a <= begins <= b for a, b in self.spans)

    def finish(self, identity: str, *, whole: bool = True) -> None:
        mark = self.marks.pop(identity)
        self.finished[identity] = mark.begins
        log = self.logs[mark.log]
        log.closed, log.broken = mark.closed or log.closed, log.broken or not whole

    def forget(self, on_disk: Iterable[str]) -> None:
        """Keep the place small: the oldest finished files become spans of time.

        Spans, not one bound, because the sensor's clock may once have been far ahead. Call this
        only when every file has been read.
        """
        if len(self.finished) <= REMEMBERED:
            return
        now, on_disk = self.clock, set(on_disk)
        for identity, begins in list(self.finished.items())[:-REMEMBERED]:
            if begins is None:
                if identity not in on_disk:
                    del self.finished[identity]
            elif begins < now - RECENT:
                del self.finished[identity]
                self._cover(begins)

    def _cover(self, time: float) -> None:
        near = [(a, b) for a, b in self.spans if a - RECENT <= time <= b + JOINED]
        ends = [time, *(end for span in near for end in span)]
        self.spans = [span for span in self.spans if span not in near]
        self.spans.append((min(ends), max(ends)))
