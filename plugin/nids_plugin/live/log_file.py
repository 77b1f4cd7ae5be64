"""One open log file, known by its first row: that survives moving, copying and compressing."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
from datetime import datetime, timezone
from pathlib import Path

from nids_plugin.readers.decoder import MAX_LINE
from nids_plugin.readers.unpack import Damaged, blocks

PACKED = (".gz", ".bz2", ".xz", ".zst", ".lz4")
_STEP = 64 << 10
# The first line that is no comment, or its first 4 kB. Saved places hold the hash of this.
_ROW = re.compile(rb"^[^#\r\n](?:.{4095}|.*\n)", re.MULTILINE)
_STAMP = re.compile(rb"^#(open|close)\s(\d{4}(?:-\d\d){5})\s*$", re.MULTILINE)


def zeek_stamp(kind: bytes, lines: bytes) -> float:
    """The time in an `#open` or `#close` line, or 0. Being local, it is good for differences."""
    with contextlib.suppress(KeyError, ValueError):
        text = dict(_STAMP.findall(lines))[kind].decode()
        return datetime.strptime(text, "%Y-%m-%d-%H-%M-%S").replace(tzinfo=timezone.utc).timestamp()
    return 0.0


class Truncated(Exception):
    """The file no longer holds what it held when it was opened."""


class LogFile:
    """Gives whole lines, and the offset (in unpacked bytes) that they reach."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.packed = path.suffix in PACKED
        self.offset = 0
        self.identity = ""  # none until it has a row
        self.has_header = False  # or needs none, being JSON
        self.stamps = (0.0, 0.0)  # the `#open` and `#close` before its first row
        self._file = open(path, "rb", buffering=0)  # noqa: SIM115 (lives until close)
        self._blocks = blocks(path, size=_STEP)
        self._buffer = b""
        self._damage: Damaged | None = None
        self._row, self._row_at = b"", 0
        try:
            self._identify()
        except BaseException:
            self.close()
            raise

    @property
    def size(self) -> int:
        """As stored."""
        return os.fstat(self._file.fileno()).st_size

    @property
    def has_more(self) -> bool:
        return self.packed or self.size > self.offset

    def close(self) -> None:
        self._file.close()
        self._blocks.close()  # type: ignore[attr-defined]

    def skip_to(self, offset: int) -> None:
        """Leave out what was read before."""
        if not self.packed:
            self.offset, self._buffer = self._file.seek(max(offset, self.offset)), b""
        while self.offset < offset:
            self._buffer = self._buffer or self._more(_STEP)
            self.take(min(len(self._buffer), offset - self.offset) or offset - self.offset)

    def lines_ready(self, size: int) -> int:
        """Read up to about `size` bytes ahead, and say how many of them are whole lines."""
        while True:
            more = self._more(size) if b"\n" not in self._buffer else b""
            self._buffer += more
            # Checked after the read, so that rows written after a truncation never slip in.
            if not self.packed and self._row_now() != self._row:
                raise Truncated
            if end := self._buffer.rfind(b"\n", 0, size) + 1 or self._buffer.find(b"\n") + 1:
                return end
            if not more:
                if self._damage:
                    raise self._damage
                return 0
            if len(self._buffer) > MAX_LINE:
                self.take(len(self._buffer) - 1)  # the rest of the line is then a bad row

    def take(self, size: int | None = None) -> bytes:
        """The next `size` bytes of those read ahead, or all of them."""
        size = len(self._buffer) if size is None else size
        taken, self._buffer = self._buffer[:size], self._buffer[size:]
        self.offset += size
        return taken

    def _row_now(self) -> bytes:
        return os.pread(self._file.fileno(), len(self._row), self._row_at)

    def _more(self, size: int) -> bytes:
        if not self.packed:
            return self._file.read(size)
        parts = []
        try:
            for _, block in zip(range(max(size // _STEP, 1)), self._blocks, strict=False):
                parts.append(block)
        except Damaged as damage:
            self._damage = damage
        return b"".join(parts)

    def _identify(self) -> None:
        # After copy-and-truncate, a writer that does not append leaves a hole of zeros.
        if not self.packed:
            with contextlib.suppress(OSError):  # the file is empty
                self.offset = self._file.seek(0, os.SEEK_DATA)
        while len(self._buffer) < MAX_LINE and (more := self._more(_STEP)):
            self._buffer += more
            self.take(len(self._buffer) - len(self._buffer.lstrip(b"\0")))
            if row := _ROW.search(self._buffer):
                self._row, self._row_at = row[0], self.offset + row.start()
                self.identity = hashlib.blake2b(self._row, digest_size=8).hexdigest()
                break
        head = self._buffer[: self._row_at - self.offset] if self.identity else self._buffer
        self.has_header = self._buffer.startswith((b"#", b"{"))
        self.stamps = zeek_stamp(b"open", head), zeek_stamp(b"close", head)
