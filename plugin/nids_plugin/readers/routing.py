"""Tells which log each row belongs to: a table holds one, but a JSON stream may mix them all."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from functools import cache

import numpy as np

from nids_plugin import arrays
from nids_plugin.errors import NidsError
from nids_plugin.readers import ecs, names, suricata, zeek
from nids_plugin.readers.columns import Columns
from nids_plugin.readers.event_logs import EVE_SOURCES, ZEEK_SOURCES
from nids_plugin.readers.json_lines import JsonLines
from nids_plugin.readers.sources import Field, Source, text

# Where shippers that merge Zeek's logs into one stream name each row's log.
_STREAMS = text("_path", "@stream")
_UNNAMED, _OTHER_LOG = -1, -2


@cache
def zeek_sources(labels: bool = False) -> tuple[Source, ...]:
    flows = (zeek.FLOW, zeek.CONN)
    return (*(s.with_fields(zeek.LABELS, "label") if labels else s for s in flows), *ZEEK_SOURCES)


def source_of(
    sources: Collection[Source], present: Collection[str], path: str = "", file: str = ""
) -> Source | None:
    """The log that has these columns, Zeek's `path` and this file name; None if it is not read."""
    by_log = {source.log: source for source in sources}
    marked = [source for source in sources if not set(source.marking_columns).isdisjoint(present)]
    said = names.log_of_stream(path) if path else names.log_of_file(file) or ""
    if path and said not in by_log:  # a filter can write a log under a path such as dns-internal
        return next((s for s in marked if s.log in (*names.FLOW_LOGS, said[: len(s.log)])), None)
    if said in by_log and said not in names.FLOW_LOGS and (path or by_log[said] in marked):
        return by_log[said]
    return marked[0] if marked else by_log.get(said, by_log["conn"])


def not_read(path: str) -> NidsError:
    return NidsError(f"this is Zeek's {path[:40]} log, which is not read; give its conn.log")


class Router:
    """Shares rows out among the sources. This one serves a table, which holds a single log."""

    def __init__(self, source: Source, is_open: bool) -> None:
        self.sources: tuple[Source, ...] = (source,)
        self._is_open = is_open

    @property
    def fields(self) -> list[Field]:
        return [field for s in self.sources for fields in s.fields.values() for field in fields]

    def suffices(self, columns: Columns) -> bool:
        """Whether Arrow, with the fields and spellings that it was given, found all it should."""
        return True

    def widen(self) -> bool:
        """Have Arrow look for every source's fields from now on. False if it does so already."""
        return False

    def route(self, columns: Columns) -> Iterator[tuple[Source, np.ndarray]]:
        """Each source, and which rows are its own."""
        yield self.sources[0], np.ones(len(columns), bool)

    def open_rows(self, columns: Columns) -> np.ndarray:
        """Which rows were written while their connection was still open."""
        return np.full(len(columns), self._is_open)


class JsonRouter(Router):
    """Has Arrow look for one source's fields alone, until a row of any other log turns up."""

    def __init__(
        self, layout: JsonLines, sources: tuple[Source, ...], tags: list[Field], is_open: bool
    ) -> None:
        self.sources, self._is_open = sources, is_open
        self._layout, self._tags = layout, tags
        self._widened = False
        own = [field for fields in sources[0].fields.values() for field in fields]
        layout.select([*own, *(tag for tag in tags if tag.name in layout.first)])

    @property
    def fields(self) -> list[Field]:
        return [*super().fields, *self._tags]

    def widen(self) -> bool:
        if self._widened:
            return False
        self._layout.select(self.fields)
        self._widened = True
        return True


class ZeekRouter(JsonRouter):
    """Goes by the name of each row's stream, or else by its columns."""

    def suffices(self, columns: Columns) -> bool:
        if not self._widened and not columns.is_set(*self.sources[0].marking_columns).all():
            return False
        # A row with no time or address may only spell its keys in another way.
        for source, rows in self.route(columns):
            if source is not self.sources[0] and not self._widened:
                return False
            needed = "id_orig_h" if "id_orig_h" in source.required else "ts"
            if not columns.is_set(*source.columns[needed])[rows].all():
                return False
        return True

    def route(self, columns: Columns) -> Iterator[tuple[Source, np.ndarray]]:
        owner = np.full(len(columns), _UNNAMED)
        for tag in self._tags:
            if tag.name in columns.found:
                owner = np.where(owner == _UNNAMED, columns.coded(tag.name, self._owner), owner)
        for number, source in enumerate(self.sources):
            if (unnamed := owner == _UNNAMED).any():
                owner[unnamed & columns.is_set(*source.marking_columns)] = number
        if not self._layout.wrapped:  # a shipper's export has rows of logs that are not read
            owner[owner == _UNNAMED] = 0
        for number, source in enumerate(self.sources):
            if (rows := owner == number).any():
                yield source, rows

    def open_rows(self, columns: Columns) -> np.ndarray:
        found = super().open_rows(columns)
        for tag in self._tags:
            found |= columns.coded(tag.name, names.holds_open_connections)
        return found

    def _owner(self, path: str) -> int:
        log = names.log_of_stream(path.removeprefix("zeek.").replace("connection", "conn"))
        places = (place for place, source in enumerate(self.sources) if source.log == log)
        return next(places, _OTHER_LOG if log else _UNNAMED)


class EveRouter(JsonRouter):
    """Goes by the type of each event. One smb event can be a login, a call and a file's use."""

    def suffices(self, columns: Columns) -> bool:
        others = {kind for source in self.sources[1:] for kind in source.event_types}
        return self._widened or not self._of_type(columns, others).any()

    def route(self, columns: Columns) -> Iterator[tuple[Source, np.ndarray]]:
        kinds, index = arrays.distinct(columns.text(self._tags[0].name))
        for source in self.sources:
            own = [kind.lower() in source.event_types for kind in kinds]
            rows = np.array(own)[index]
            if source.marks and rows.any():
                rows &= columns.is_set(*source.marking_columns)
            if rows.any():
                yield source, rows

    def _of_type(self, columns: Columns, kinds: Collection[str]) -> np.ndarray:
        return columns.coded(self._tags[0].name, lambda kind: kind.lower() in kinds)


def json_router(layout: JsonLines, file: str, labels: bool) -> JsonRouter:
    """The router for a file that starts with this layout's first record."""
    first = layout.first
    in_ecs = "@timestamp" in first and "ts" not in first and "event_type" not in first
    tags = text(ecs.EVENT_TYPE if in_ecs else "event_type")
    if tags[0].name in first or ("dest_ip" in first and "ts" not in first):
        if labels:
            raise NidsError("Suricata's events carry no labels")
        sources = (suricata.FLOW, *EVE_SOURCES)
        sources = tuple(map(ecs.renamed, sources)) if in_ecs else sources
        return EveRouter(layout, sources, list(tags), is_open=False)

    sources, tags = zeek_sources(labels), _STREAMS
    if in_ecs:
        sources, tags = tuple(map(ecs.renamed, sources)), text("event.dataset")
    own = source_of(sources, first, file=file)
    assert own
    is_known = any(name in first for name in (*own.marking_columns, *(tag.name for tag in tags)))
    if own.log == "conn" and not is_known and not layout.wrapped:
        own.refuse_without([name for name in own.lacking(first) if name != "duration"])
    sources = (own, *(source for source in sources if source is not own))
    return ZeekRouter(layout, sources, list(tags), names.holds_open_connections(file))
