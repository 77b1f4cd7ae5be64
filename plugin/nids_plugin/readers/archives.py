"""The logs in a zip or tar archive, copied out to a scratch folder.

A compressed tar can only be read from its start, and its logs have to be read side by side.
"""

from __future__ import annotations

import tarfile
import zipfile
from collections.abc import Generator
from contextlib import closing, suppress
from pathlib import Path
from typing import IO

import pyarrow as pa

from nids_plugin.errors import NidsError
from nids_plugin.readers.files import StoredFile
from nids_plugin.readers.names import log_of_file
from nids_plugin.readers.unpack import DAMAGE, STDIN, is_packed, is_tar, unpacked

# Logs shrink 5 to 30 times. An archive that unpacks to far more was made to fill the disk.
MAX_GROWTH = 200
ALWAYS_ALLOWED = 256 << 20
MAX_MEMBERS = 200_000

_CHUNK = 1 << 20
_TAR_HEADER = 512
_ZIP = b"PK\x03\x04"
# zipfile raises RuntimeError for a password, and NotImplementedError for a rare compression.
_BROKEN = (*DAMAGE, tarfile.TarError, zipfile.BadZipFile, RuntimeError, ValueError)


def is_archive(path: Path) -> bool:
    if path == STDIN or not path.is_file():
        return False  # a pipe can be read only once
    with suppress(NidsError, *DAMAGE), unpacked(path) as stream:
        start = stream.read(_TAR_HEADER)
        return is_tar(start) or start.startswith(_ZIP)
    return False


def copy_out(archive: Path, scratch: Path, refused: list[str]) -> list[StoredFile]:
    """The members that are named as logs. If the archive breaks off, `refused` is told so."""
    found: list[StoredFile] = []
    room = ALWAYS_ALLOWED + MAX_GROWTH * archive.stat().st_size
    try:
        with closing(_members(archive)) as members:
            for number, (name, size, content) in enumerate(members):
                room -= size
                if room < 0 or number >= MAX_MEMBERS:
                    limits = f"{MAX_GROWTH} times its size, or {MAX_MEMBERS:,} files"
                    raise NidsError(f"{archive}: it unpacks to more than {limits}")
                if content and log_of_file(name) and not Path(name).name.startswith("."):
                    # The archive's own names are not used for files: they could lead anywhere.
                    found.append(StoredFile(scratch / str(number), f"{archive}/{name}"))
                    _copy(content, found[-1].path)
    except _BROKEN as error:
        message = f"{archive}: the archive cannot be read to its end ({error})"
        if not found:
            raise NidsError(message) from None
        refused.append(message)
    return found


def _members(archive: Path) -> Generator[tuple[str, int, IO[bytes] | None], None, None]:
    """Each one's name, size and content."""
    with unpacked(archive) as stream:
        is_zip = not is_tar(stream.read(_TAR_HEADER))
    if is_zip:
        with zipfile.ZipFile(archive) as zipped:
            for entry in zipped.infolist():
                with zipped.open(entry) as content:
                    yield entry.filename, entry.file_size, None if entry.is_dir() else content
    else:
        with unpacked(archive) as stream, tarfile.open(fileobj=stream, mode="r|") as tar:
            for member in tar:
                yield member.name, member.size, tar.extractfile(member) if member.isfile() else None


def _copy(content: IO[bytes], path: Path) -> None:
    """Plain text is compressed, since the scratch folder may be small, or lie in memory."""
    path.touch()
    chunk = content.read(_CHUNK)
    codec = "zstd" if chunk and not is_packed(chunk) else None
    with pa.output_stream(str(path), compression=codec) as copy:
        while chunk:
            copy.write(chunk)
            chunk = content.read(_CHUNK)
