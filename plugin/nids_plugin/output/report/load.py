"""Reads notices back: from our notice.log or Zeek's, or from EVE alerts; rotated or not."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from nids_plugin.notices import Notice
from nids_plugin.output.coverage import DIRECTIVE, Coverage
from nids_plugin.output.report.fields import WRONG_FILE, notice_in
from nids_plugin.readers import Problems, find_logs
from nids_plugin.readers.files import Refusals, parse_file
from nids_plugin.readers.records import RecordParser
from nids_plugin.readers.unpack import display_name

_JUDGED = re.compile(f"\n({DIRECTIVE}.*)".encode())


def find_notice_logs(paths: Iterable[str | Path]) -> list[Path]:
    """The files named, and those of each folder."""
    return find_logs(paths, "notice", "alerts")


def read_notices(
    paths: Iterable[str | Path], problems: Problems, coverage: list[Coverage] | None = None
) -> Iterator[Notice]:
    """Every script's notices, with all their text made printable.

    What the headers say about the traffic that was judged is added to `coverage`.
    """
    files = find_notice_logs(paths)
    refusals = Refusals(len(files), problems)
    for file in files:
        parser = _NoticeParser(display_name(file), problems, [] if coverage is None else coverage)
        yield from refusals.guard(parse_file(file, parser))


class _NoticeParser(RecordParser[Notice]):
    def __init__(self, name: str, problems: Problems, coverage: list[Coverage]) -> None:
        self._coverage = coverage
        super().__init__(name, problems, notice_in, "note", WRONG_FILE)

    def feed(self, data: bytes) -> list[Notice]:
        for line in _JUDGED.findall(data):
            if judged := Coverage.from_header_line(line.decode(errors="replace")):
                self._coverage.append(judged)
        return super().feed(data)
