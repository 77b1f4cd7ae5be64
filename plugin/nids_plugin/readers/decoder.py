"""Bytes of one log in, flows and events out. It does no I/O, so files and the live path share it.

    decoder = Decoder(path, problems)
    for batch in decoder.feed(data): ...

One decoder reads any log that we know: conn.log, flow.log, eve.json or one of `events.LOGS`, as a
table or as JSON. It goes by the content. The `path` is used in messages, to tell a log of open
connections, and where a JSON row's columns leave its log in doubt.

A batch from dns.log has events and no flows, so its length is 0: test it with `is None`, not for
truth. A batch from eve.json has both, in the order of their lines. However the bytes are cut, the
same flows and events come in the same order. To carry on in the middle of a file, give a new
decoder the old one's `header`, and set its `line`.

`counts` has the rows read so far from each log, and `doubt` says why they may be of no use.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from typing import Any

import numpy as np
import pyarrow as pa

from nids_plugin.errors import NidsError
from nids_plugin.events import Events
from nids_plugin.flows import Flows, weave
from nids_plugin.readers import names, routing, suricata, zeek
from nids_plugin.readers.columns import Columns
from nids_plugin.readers.delimited import Delimited
from nids_plugin.readers.event_logs import to_events
from nids_plugin.readers.header import Header, names_columns
from nids_plugin.readers.json_lines import JsonLines
from nids_plugin.readers.parser import MAX_LINE, Layout, Parser, Record
from nids_plugin.readers.problems import Problems
from nids_plugin.readers.sources import Source

__all__ = ["BATCH_ROWS", "MAX_LINE", "Decoder", "in_batches"]

BATCH_ROWS = 32_768
# JSON leaves out what is unset, so a column is missing only once this many rows have lacked it.
ROWS_TO_SHOW_A_COLUMN = 1000

# A row of names has one of these pairs. x509.log and dhcp.log have no connection.
_HEADINGS = (("id_orig_h",), ("certificate_subject", "ts"), ("assigned_addr", "ts"))
_BARE_ROW = re.compile(r"[\d.:TZ+-]{10,}\t.*\t")


def in_batches(flows: Flows) -> list[Flows]:
    """Cut into batches of at most BATCH_ROWS flows; none if there is neither flow nor event."""
    if not len(flows):
        return [] if flows.events is None else [flows]
    return [flows[at : at + BATCH_ROWS] for at in range(0, len(flows), BATCH_ROWS)]


class Decoder(Parser[Flows]):
    """Follows one log through its headers. Bad rows go to `problems`; the wrong log is an error."""

    def __init__(
        self,
        name: str,
        problems: Problems,
        header: bytes = b"",
        *,
        labels: bool = False,
        may_give_up: bool = False,
    ) -> None:
        self.counts: Counter[str] = Counter()  # Suricata's flow events count as conn
        self.is_eve = False
        self._labels = labels
        self._router: routing.Router | None = None
        self._found: list[Flows] = []
        self._memory: dict[str, dict[str, Any]] = defaultdict(dict)
        self._unseen: dict[Source, list[str]] = {}  # required, but in no JSON row so far
        self._other_log = ""
        self._known_protocols = 0
        super().__init__(name, problems, header, may_give_up=may_give_up)

    @property
    def doubt(self) -> str:
        """Why the flows so far, though none is bad, cannot show an attack; empty if they can."""
        if self.counts["conn"] + self.counts["flow"] and not self._known_protocols:
            return "no flow has a known proto, such as tcp, udp or icmp"
        return ""

    def check_whole(self) -> None:
        """Also refuse a log that lacks a column or whose flows are all of no use."""
        super().check_whole()
        with self._naming_the_file():
            for source, lacking in self._unseen.items():
                source.refuse_without(lacking)
            if self._other_log and not self.counts:
                raise routing.not_read(self._other_log)
            if self.doubt:
                raise NidsError(self.doubt)

    def _names_columns(self, line: str) -> bool:
        return any(names_columns(line, *heading) for heading in _HEADINGS)

    def _table_layout(self, header: Header) -> Layout:
        sources = routing.zeek_sources(self._labels)
        source = routing.source_of(sources, header.names, header.path, self.name)
        if source is None:
            raise routing.not_read(header.path)
        source.refuse_without(source.lacking(header.names))
        router = routing.Router(source, names.holds_open_connections(header.path or self.name))
        # Without Zeek's word for it, a time may be spelt in any way.
        numbers = {f.name for f in router.fields if f.type == pa.float64()} - {"ts", "duration"}
        layout = Delimited(header, {field.name for field in router.fields}, numbers)
        self._router = router
        return layout

    def _row_layout(self, line: str) -> Layout | None:
        try:
            layout = JsonLines(line)
        except ValueError:
            return None
        if layout.bears_text and not layout.first.keys() & {"ts", "event_type"}:
            return None  # the end of a row that was cut, or another program's line in a syslog
        self._router = routing.json_router(layout, self.name, self._labels)
        self.is_eve = isinstance(self._router, routing.EveRouter)
        self._other_log = str(layout.first.get("_path") or layout.first.get("@stream") or "")
        return layout

    def _refusal(self, titles: list[str]) -> str:
        refusal = "not a Zeek conn.log or an eve.json: no #fields line, column names or JSON lines"
        if titles and _BARE_ROW.match(titles[0]):
            return f"{refusal}; if zeek-cut wrote it, use `zeek-cut -m`, which keeps the names"
        return refusal

    def _take_block(self, block: bytes, lines: np.ndarray) -> bool:
        assert self._layout and self._router
        while (columns := self._layout.columns(block, lines)) is not None:
            if self._router.suffices(columns):
                if len(columns):
                    self._convert(columns)
                return True
            if not self._router.widen():
                break
        return False

    def _take_records(self, records: dict[int, Record]) -> None:
        assert self._router
        self._convert(Columns.of_records(records, {field.name for field in self._router.fields}))

    def _convert(self, columns: Columns) -> None:
        assert self._router
        parts: list[tuple[Flows | Events, np.ndarray]] = []
        faults: dict[int, str] = {}
        for source, rows in self._router.route(columns):
            own = columns.renamed(source.columns).where(rows)
            if source.prepare:
                own = source.prepare(own, self._memory[source.log])
            if source.log in names.FLOW_LOGS:
                flows = self._flows(source, own)
                flows.rows["open"] = self._router.open_rows(columns)[rows][own.is_good]
                parts.append((flows, own.lines[own.is_good]))
            else:
                parts.append((to_events(source.log, own), own.lines[own.is_good]))
            self.counts += {source.log: len(parts[-1][0])}
            faults.update(own.faults())
        self._faults += faults.items()
        self.good += len(columns) - len(faults)
        self._found += in_batches(weave(parts))

    def _flows(self, source: Source, columns: Columns) -> Flows:
        if isinstance(self._router, routing.JsonRouter):
            # A JSON log has no duration if no flow had one.
            lacking = self._unseen.get(source, [n for n in source.required if n != "duration"])
            self._unseen[source] = [name for name in lacking if not columns.is_set(name).any()]
            if self.counts[source.log] + self.bad + len(columns) >= ROWS_TO_SHOW_A_COLUMN:
                source.refuse_without(self._unseen[source])
        flows = suricata.to_flows(columns) if self.is_eve else zeek.to_flows(columns, self._labels)
        self._known_protocols += int(np.count_nonzero(flows.rows["proto"]))
        return flows

    def _batches(self) -> list[Flows]:
        """As few as can be, but a change between conn.log and flow.log starts a new one."""
        found, self._found = self._found, []
        if len(found) > 1 and len({flows.profile for flows in found if len(flows)}) <= 1:
            return in_batches(Flows.concat(found))
        return found
