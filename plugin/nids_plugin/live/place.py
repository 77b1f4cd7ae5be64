"""How far a sensor's logs have been read. Files are named by identity, never by path."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field

from nids_plugin.errors import NidsError

VERSION = 1


@dataclass
class Mark:
    """The place in one unfinished file."""

    name: str  # for messages only
    header: str
    offset: int = 0
    line: int = 0
    reached: float = 0.0  # when its last rows ended, by the log's clock


@dataclass
class Place:
    """Every file written since `since` is either finished, marked, or wholly unread."""

    since: float = 0.0
    marks: dict[str, Mark] = field(default_factory=dict)
    finished: list[str] = field(default_factory=list)
    header: str = ""  # the latest, for a file that lost its own to truncation

    def text(self) -> str:
        return json.dumps({"version": VERSION, **asdict(self)})

    @staticmethod
    def parse(text: str) -> Place:
        try:
            fields = json.loads(text)
            if fields.pop("version") != VERSION:
                raise ValueError("a later release wrote it")
            marks = {identity: Mark(**mark) for identity, mark in fields.pop("marks").items()}
            return Place(marks=marks, **fields)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise NidsError(f"the saved place in the log cannot be read: {error}") from error
