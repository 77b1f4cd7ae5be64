"""Takes each flow through the clock, its own columns and the context tables."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nids_plugin import arrays
from nids_plugin.errors import NidsError, printable
from nids_plugin.features import clock
from nids_plugin.features.column import record_of
from nids_plugin.features.context import Context
from nids_plugin.features.facts import FACTS, establish
from nids_plugin.features.home import HomeNetworks
from nids_plugin.features.own import OWN_COLUMNS, fill_own_columns
from nids_plugin.features.repeats import mark_repeats, new_connections
from nids_plugin.features.tables import CONTEXT_COLUMNS
from nids_plugin.flows import Flows

DECLARED = {column.name: column for column in OWN_COLUMNS + CONTEXT_COLUMNS}
COLUMNS = tuple(DECLARED)  # the `conn` profile
CHUNK = 4096  # rows whose features stay in the CPU's cache while every table visits them
_OWN = record_of((column.name for column in OWN_COLUMNS), len(COLUMNS))


class Described(NamedTuple):
    """A batch of flows and what was worked out about them."""

    rows: np.ndarray  # of ROW, with the sender as the originator
    facts: np.ndarray  # of FACTS
    conn: np.ndarray  # float32, the COLUMNS
    features: np.ndarray  # float32, the columns that were asked for


class FeatureMaker:
    """Describes the flows of one sensor, in the order of its log.

    `columns` are any of COLUMNS and, for flow.log, CICFlowMeter's. `local_nets` are the home
    networks; without them, they are worked out.
    """

    def __init__(self, local_nets: Sequence[str] = (), columns: Sequence[str] = COLUMNS) -> None:
        self.columns = tuple(columns)
        self.home = HomeNetworks(local_nets)
        self._context, self._connections = Context(), new_connections()
        self.state = {
            "clock": np.zeros(1, clock.CLOCK),
            **{f"home.{name}": array for name, array in self.home.state.items()},
            **{f"connections.{name}": array for name, array in self._connections.items()},
            **self._context.state,
        }

    def __call__(self, flows: Flows) -> Described:
        missing = [c for c in self.columns if c not in DECLARED and c not in flows.measures]
        if missing and len(flows):
            raise NidsError(
                f"the model needs the column '{printable(missing[0])}', which is absent"
            )
        rows = arrays.join_records([flows.rows])  # a copy, for they are oriented in place
        facts = np.empty(len(rows), FACTS)
        conn = np.empty((len(rows), len(COLUMNS)), np.float32)
        clock.advance(self.state["clock"], rows, facts)
        self.home.mark(rows, facts)
        for at in range(0, len(rows), CHUNK):
            part = slice(at, at + CHUNK)
            own = conn[part].view(_OWN)[:, 0]
            establish(rows[part], facts[part])
            mark_repeats(*self._connections.values(), rows[part], facts[part])
            fill_own_columns(rows[part], facts[part], own)
            self._context.update(rows[part], facts[part], own, conn[part])
        return Described(rows, facts, conn, self._select(conn, flows))

    def _select(self, conn: np.ndarray, flows: Flows) -> np.ndarray:
        if self.columns == COLUMNS:
            return conn
        places = [COLUMNS.index(name) if name in DECLARED else 0 for name in self.columns]
        features = conn.take(places, axis=1)
        for at, name in enumerate(self.columns):
            if name in flows.measures:
                features[:, at] = flows.measures[name]
        return features
