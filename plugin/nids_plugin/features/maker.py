"""Takes each flow through the clock, its own columns and the context tables."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nids_plugin.errors import NidsError, printable
from nids_plugin.features import clock
from nids_plugin.features.column import record_of
from nids_plugin.features.context import Context
from nids_plugin.features.facts import FACTS, establish
from nids_plugin.features.own import OWN_COLUMNS, fill_own_columns
from nids_plugin.features.tables import CONTEXT_COLUMNS
from nids_plugin.flows import LOCAL, REMOTE, ROW, UNSTATED, Flows
from nids_plugin.networks import PRIVATE, Networks

DECLARED = {column.name: column for column in OWN_COLUMNS + CONTEXT_COLUMNS}
COLUMNS = tuple(DECLARED)  # the `conn` profile
_OWN = record_of((column.name for column in OWN_COLUMNS), len(COLUMNS))
CHUNK = 4096  # rows whose features stay in the CPU's cache while every table visits them


class Described(NamedTuple):
    """A batch of flows and what was worked out about them."""

    rows: np.ndarray  # of ROW, with the sender as the originator
    facts: np.ndarray  # of FACTS
    conn: np.ndarray  # float32, the COLUMNS
    features: np.ndarray  # float32, the columns that were asked for
    earlier: np.ndarray  # the number of the originator's flow before this one, or -1


def mark_local(rows: np.ndarray, local: Networks) -> None:
    """Say which addresses are the site's own, where the log has not."""
    for side in ("src", "dst"):
        unstated = rows[f"{side}_local"] == UNSTATED
        if unstated.any():
            inside = local.contain(rows[f"{side}_hi"], rows[f"{side}_lo"])
            np.copyto(rows[f"{side}_local"], np.where(inside, LOCAL, REMOTE), "unsafe", unstated)


class FeatureMaker:
    """Describes the flows of one sensor, in the order of its log.

    `columns` are any of COLUMNS and, for flow.log, CICFlowMeter's. `local_nets` decides the
    direction of a flow where the log does not; the default is the private ranges.
    """

    def __init__(self, local_nets: Sequence[str] = (), columns: Sequence[str] = COLUMNS) -> None:
        self.columns = tuple(columns)
        self._local = Networks(local_nets or PRIVATE)
        self._context = Context()
        self.state = {
            "clock": np.zeros(1, clock.CLOCK),
            "count": np.zeros(1, np.int64),
            **self._context.state,
        }

    def __call__(self, flows: Flows) -> Described:
        missing = [c for c in self.columns if c not in COLUMNS and c not in flows.measures]
        if missing:
            raise NidsError(
                f"the model needs the column '{printable(missing[0])}', which is absent"
            )
        rows = np.ascontiguousarray(flows.rows).view(np.uint8).copy().view(ROW)
        mark_local(rows, self._local)
        facts = np.empty(len(rows), FACTS)
        conn = np.empty((len(rows), len(COLUMNS)), np.float32)
        earlier = np.empty(len(rows), np.int64)
        clock.advance(self.state["clock"], rows, facts)
        for at in range(0, len(rows), CHUNK):
            part = slice(at, at + CHUNK)
            own = conn[part].view(_OWN)[:, 0]
            establish(rows[part], facts[part])
            fill_own_columns(rows[part], facts[part], own)
            first = int(self.state["count"][0]) + at
            earlier[part] = self._context.update(first, rows[part], facts[part], own, conn[part])
        self.state["count"] += len(rows)
        return Described(rows, facts, conn, self._select(conn, flows), earlier)

    def _select(self, conn: np.ndarray, flows: Flows) -> np.ndarray:
        if self.columns == COLUMNS:
            return conn
        if DECLARED.keys() >= set(self.columns):
            return conn.take([COLUMNS.index(name) for name in self.columns], axis=1)
        features = np.empty((len(conn), len(self.columns)), np.float32)
        for at, name in enumerate(self.columns):
            is_ours = name in DECLARED
            features[:, at] = conn[:, COLUMNS.index(name)] if is_ours else flows.measures[name]
        return features
