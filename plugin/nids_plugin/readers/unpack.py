"""The bytes of a file or of stdin, whatever they were compressed with."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from nids_plugin.errors import NidsError

STDIN = Path("-")
BLOCK = 4 << 20
_STEP = 1 << 16  # small, because a step that meets damage gives nothing
DAMAGE = (EOFError, OSError, zlib.error, lzma.LZMAError)

_UNPACKERS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda file: pa.CompressedInputStream(file, "zstd"),
    b"\x04\x22\x4d\x18": lambda file: pa.CompressedInputStream(file, "lz4"),
}
_CAPTURES = (
    b"\xd4\xc3\xb2\xa1", b"\xa1\xb2\xc3\xd4", b"\x4d\x3c\xb2\xa1", b"\xa1\xb2\x3c\x4d", b"\n\r\r\n",
)  # fmt: skip


class Damaged(Exception):
    """Compressed data broke off. All that came before the break has been given."""


def display_name(path: Path) -> str:
    return "stdin" if path == STDIN else str(path)


class _Counted(io.RawIOBase):
    """Tells how many bytes each read took from the file."""

    def __init__(self, file: Any, progress: Callable[[int], object] | None) -> None:
        self._file, self._progress = file, progress

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._file.readinto(buffer)
        if self._progress:
            self._progress(count)
        return count


@contextmanager
def unpacked(path: Path, progress: Callable[[int], object] | None = None) -> Iterator[Any]:
    """The content as a stream. Reading it may raise one of `DAMAGE`."""
    with ExitStack() as stack:
        try:
            file = sys.stdin.buffer if path == STDIN else stack.enter_context(path.open("rb"))
        except OSError as error:
            raise NidsError(f"{path}: {error.strerror}") from None
        stored = io.BufferedReader(_Counted(file, progress), _STEP)
        unpack = _unpacker(stored.peek(8))
        yield stack.enter_context(unpack(stored)) if unpack else stored


def _unpacker(start: bytes) -> Callable[[Any], Any] | None:
    return next((way for magic, way in _UNPACKERS.items() if start.startswith(magic)), None)


def is_packed(start: bytes) -> bool:
    return _unpacker(start) is not None


def is_tar(start: bytes) -> bool:
    return start[257:262] == b"ustar"


def blocks(
    path: Path, progress: Callable[[int], object] | None = None, size: int = BLOCK, name: str = ""
) -> Iterator[bytes]:
    """The unpacked content in blocks of about `size`. `progress` gets each step in stored bytes."""
    with unpacked(path, progress) as stream:
        step = size if isinstance(stream, io.BufferedReader) else min(size, _STEP)
        first, ended, old_mac = True, False, False
        while not ended:
            parts, length, damage = [], 0, None
            try:
                while length < size and (part := stream.read1(step)):
                    parts.append(part)
                    length += len(part)
            except DAMAGE as error:
                damage = Damaged(f"the file is cut short or damaged ({error})")
            block, ended = b"".join(parts), length < size
            if first:
                _refuse_other_files(name or display_name(path), block)
                old_mac = b"\n" not in block.rstrip() and b"\r" in block.rstrip()  # Excel's CSV
            first = False
            del parts
            yield block.replace(b"\r", b"\n") if old_mac else block
            if damage:
                raise damage


def _refuse_other_files(name: str, start: bytes) -> None:
    if start.startswith(_CAPTURES):
        raise NidsError(
            f"{name}: this is a packet capture; run `zeek -r` on it and give the conn.log"
        )
    if start.startswith((b"PK\x03\x04", b"7z\xbc\xaf")) or is_tar(start):
        raise NidsError(f"{name}: this is an archive or a workbook; unpack it, or save it as CSV")
    if re.match(rb'\s*(\[\s*\{|\{\s*\n\s*")', start):
        raise NidsError(f"{name}: not one JSON object a line; `jq -c '[.]|flatten[]'` makes it so")
    if start.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise NidsError(f"{name}: this is UTF-16 text; save it as UTF-8")
