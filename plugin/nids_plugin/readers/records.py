"""A small log of any kind, such as notice.log, as a dict for each row."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from nids_plugin.errors import NidsError
from nids_plugin.readers.delimited import Delimited
from nids_plugin.readers.header import Header, names_columns
from nids_plugin.readers.json_lines import JsonLines
from nids_plugin.readers.parser import Batch, Layout, Parser, Record
from nids_plugin.readers.problems import Problems

_ESCAPES = re.compile(rb"\\x([0-9a-f]{2})|\\(\\)")


class RecordParser(Parser[Batch]):
    """Gives what `convert` makes of each row: a dict of the values that are set, by plain name.

    `convert` raises ValueError for a bad row, and returns None for one to pass over. A table must
    have the column `key`; `refusal` is the message for a file that is some other log.
    """

    def __init__(
        self,
        name: str,
        problems: Problems,
        convert: Callable[[dict[str, Any]], Batch | None],
        key: str,
        refusal: str,
    ) -> None:
        self._convert, self._key, self._wrong_file = convert, key, refusal
        self._found: list[Batch] = []
        super().__init__(name, problems, may_give_up=True)

    def check_whole(self) -> None:
        if self.line:  # a JSON log with nothing to tell is an empty file
            super().check_whole()

    def _names_columns(self, line: str) -> bool:
        return not line[:1].isdigit() and names_columns(line, self._key, "ts")

    def _table_layout(self, header: Header) -> Layout:
        if self._key not in header.names:
            raise NidsError(self._wrong_file)
        return Delimited(header, set(header.names) - {"", "_"})

    def _row_layout(self, line: str) -> Layout | None:
        try:
            return JsonLines(line)
        except ValueError:
            return None

    def _refusal(self, titles: list[str]) -> str:
        return self._wrong_file

    def _take_records(self, records: dict[int, Record]) -> None:
        for line, record in records.items():
            if isinstance(self._layout, Delimited):
                record = {name: _unescape(value) for name, value in record.items()}
            try:
                if (converted := self._convert(record)) is not None:
                    self._found.append(converted)
                self.good += 1
            except ValueError as error:
                self._faults.append((line, str(error)))

    def _batches(self) -> list[Batch]:
        found, self._found = self._found, []
        return found


def _unescape(text: str) -> str:
    if "\\" not in text:
        return text
    raw = _ESCAPES.sub(lambda match: match[2] or bytes([int(match[1], 16)]), text.encode())
    return raw.decode(errors="backslashreplace")
