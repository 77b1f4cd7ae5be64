"""Why the model flagged some flows: its forest's strongest measurements, in words and units."""

from __future__ import annotations

import numpy as np

from nids_plugin.families.family import Scope
from nids_plugin.features.column import log2p
from nids_plugin.features.maker import DECLARED
from nids_plugin.features.tables import TABLES
from nids_plugin.model.bundle import Bundle

_REASONS, _ABOUT_BEHAVIOUR = 3, 2
_LATEST = 16  # flows that are explained
_A_PAST = 3  # flows in a table's record; an average over fewer is no behaviour


def reasons(bundle: Bundle, features: np.ndarray, scope: Scope) -> str:
    """The three measurements that added most to these flows' scores, as of the last flow.

    Two of them are about the hosts' behaviour where the model has any: one flow alone says little.
    A table that is wider than the incident's `scope` speaks of other traffic, and gives no reason.
    """
    weight = bundle.forest.explain(features[-_LATEST:]).mean(axis=0)
    values = dict(zip(bundle.manifest.columns, features[-1].tolist(), strict=True))
    found: dict[str, tuple[bool, str]] = {}
    for at in np.argsort(-weight, kind="stable")[: (weight > 0).sum()]:
        column = bundle.manifest.columns[at]
        table, _, stat = column.rpartition(".")
        if table in TABLES and not (
            TABLES[table].scope.includes(scope) and _has_a_past(table, values)
        ):
            continue
        if words := in_words(column, values[column]):
            # One of each kind: the same count from three tables says nothing more.
            found.setdefault(stat.split("_")[0] if table else words, (table in TABLES, words))
    ranked = [words for _, words in found.values()]
    first = [words for context, words in found.values() if context][:_ABOUT_BEHAVIOUR]
    return "; ".join(list(dict.fromkeys(first + ranked))[:_REASONS])


def _has_a_past(table: str, values: dict[str, float]) -> bool:
    flows = values.get(f"{table}.flows_slow", values.get(f"{table}.flows_mid"))
    return flows is None or flows >= log2p(_A_PAST)


def in_words(column: str, value: float) -> str:
    """One feature's value, or nothing if it would tell a reader nothing."""
    if column in DECLARED:
        return DECLARED[column].in_words(value)
    return f"{column} of {value:,.6g}"  # CICFlowMeter's columns go by their own names
