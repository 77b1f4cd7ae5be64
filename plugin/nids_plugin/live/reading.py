"""One file that is being read. Its mark always says which of its rows have been given."""

from __future__ import annotations

import logging
import math
import time

import numpy as np

from nids_plugin.errors import NidsError
from nids_plugin.flows import Flows
from nids_plugin.live.log_file import LogFile, zeek_stamp
from nids_plugin.live.place import Mark, Progress
from nids_plugin.live.sources import FLOWS
from nids_plugin.live.timed import Timed
from nids_plugin.readers import Decoder, Problems, merge

log = logging.getLogger(__name__)

_FOOTER = 64  # bytes; room for a `#close` line
MOSTLY_BAD = 100  # rows, at the least, before a file's bad rows are a notice


class Reading:
    """Decodes a chunk of lines at a time, and holds its rows until their turn comes."""

    def __init__(self, file: LogFile, mark: Mark, progress: Progress, problems: Problems) -> None:
        self.file, self.mark, self.progress = file, mark, progress
        self.held: Timed | None = None
        self.at_end = False  # there were no more lines at the last look
        self.opened_at = time.monotonic()
        self.grew_at = -math.inf
        self.trouble = ""  # why rows were lost; for the follower to take
        self._problems = problems
        self._decoder: Decoder | None = None
        self._reached = mark.begins or -math.inf
        file.skip_to(mark.offset)

    @property
    def rank(self) -> tuple[bool, str]:
        """At equal times the lower goes first, as when stored logs are read: events, then flows."""
        return self.mark.log == FLOWS, self.mark.log

    @property
    def next_time(self) -> float:
        """About when its next row was written."""
        return float(self.held.clock[0]) if self.held else self._reached

    @property
    def known_until(self) -> float:
        """No row that is still in the file comes before this. At its end, it holds up nothing."""
        if self.held is None:
            return math.inf if self.at_end else self._reached
        return float(self.held.clock[-1]) if self.file.has_more else math.inf

    def fill(self, size: int) -> None:
        """Decode about `size` more bytes, if they are there. Raises Truncated or Damaged."""
        ready = self.file.lines_ready(size)
        self.at_end = not ready
        if ready:
            self.grew_at = time.monotonic()
            self._decode(self.file.take(ready))

    def take_last_line(self) -> bool:
        """The file is over: decode a last line that has no newline. False if there is none."""
        rest = self.file.take()
        if rest:
            self._decode(rest + b"\n")
        return bool(rest)

    def give(self, until: float, *, inclusive: bool) -> Timed | None:
        """The held rows up to the time `until`."""
        if self.held is None:
            return None
        count = int(np.searchsorted(self.held.clock, until, "right" if inclusive else "left"))
        if not count:
            return None
        if count < len(self.held.clock):
            part, self.held = self.held.split(count)
            self.mark.given += count
        else:
            part, self.held = self.held, None
            self._pass_chunk(self.mark.given)
        self._reached = float(part.clock[-1])
        return part

    def _decode(self, lines: bytes) -> None:
        mark = self.mark
        batches = self._feed(lines)
        mark.closed = zeek_stamp(b"close", lines[-_FOOTER:])
        rows = sum(map(merge.items, batches))
        if rows <= mark.given:  # there are none, or they were given before a restart
            self._pass_chunk(rows)
        else:
            self.held = Timed.of(merge.skip(Flows.concat(batches), mark.given))

    def _feed(self, lines: bytes) -> list[Flows]:
        mark, shown = self.mark, len(self._problems.examples)
        if self._decoder is None:
            lost_header = not mark.header and not self.file.has_header
            self._decoder = self._new_decoder(self.progress.header if lost_header else mark.header)
        decoder = self._decoder
        try:
            batches = decoder.feed(lines)
        except NidsError as error:
            batches, self.trouble = [], str(error).removeprefix(f"{mark.name}: ")
            self._decoder = self._new_decoder("")
        if decoder.first_problem and decoder.bad > max(decoder.good, MOSTLY_BAD):
            self.trouble = f"most rows are bad, such as: {decoder.first_problem.cause}"
        if decoder.doubt and decoder.good > MOSTLY_BAD:
            self.trouble = decoder.doubt
        for problem in self._problems.examples[shown:]:
            log.warning("skipped a bad row: %s", problem)
        return batches

    def _new_decoder(self, header: str) -> Decoder:
        decoder = Decoder(self.mark.name, self._problems, header.encode("latin-1"))
        decoder.line = self.mark.line
        return decoder

    def _pass_chunk(self, given: int) -> None:
        """Move the mark past the decoded lines, of whose rows it had counted `given`."""
        assert self._decoder
        mark = self.mark
        mark.offset, mark.line = self.file.offset, self._decoder.line
        mark.given -= given
        mark.header = self._decoder.header.decode("latin-1")
        self.progress.header = mark.header or self.progress.header
