"""Lifts what an earlier release stored to today's format, one version at a time.

A new array, field or key needs nothing here, because state is taken up by name. A renamed one,
or a new meaning, needs a new version and a step. tests/frozen holds a file of each old format.
"""

from __future__ import annotations

import re
import sqlite3
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from nids_plugin.detector.snapshot import packed, unpacked
from nids_plugin.flows import LOCAL
from nids_plugin.notices import Notice
from nids_plugin.units import DAY, HOUR, MINUTE

Arrays = dict[str, np.ndarray]

CHECKPOINT_HEAD = "checkpoint.json"


def _renamed(records: np.ndarray, **new_names: str) -> np.ndarray:
    fields = (records.dtype.fields or {}).items()
    layout: Any = {new_names.get(name, name): field for name, field in fields}
    return records.view(np.dtype(layout))


def _enlarged(
    buckets: np.ndarray, records: np.ndarray, times: int
) -> tuple[np.ndarray, np.ndarray]:
    """A hash table of `features.slots`, a power of two times as large. Each key keeps its way."""
    new_buckets = np.zeros(times * len(buckets), buckets.dtype)
    new_records = np.zeros(times * len(records), records.dtype)
    old, way = np.nonzero(buckets["key"])
    new = (buckets["key"][old, way] % np.uint64(len(new_buckets))).astype(np.int64)
    for field in ("key", "worth"):
        new_buckets[field][new, way] = buckets[field][old, way]
    ways = len(records) // len(buckets)
    new_records[new * ways + way] = records[old * ways + way]
    return new_buckets, new_records


def _checkpoint_1_to_2(arrays: Arrays) -> None:
    """Version 1 kept some values by position, and others under names that have since changed."""
    for table in ("channel", "sweep", "service", "src", "dst"):
        name = f"features.{table}.records"
        arrays[name] = _renamed(
            arrays[name], a_mid="peers_mid", a_slow="peers_slow", b_mid="ports_mid",
            b_slow="ports_slow",
        )  # fmt: skip
    pairs = "features.pair.records"
    arrays[pairs] = _renamed(arrays[pairs], a_mid="ports_mid", a_slow="ports_slow")
    arrays["history.facts"] = arrays.pop("history.traits")
    arrays["history.verdicts"] = _renamed(
        arrays["history.verdicts"], leader="sampled", usual="baseline"
    )
    arrays["judge.records"] = _renamed(arrays["judge.records"], leader="sampled")

    values = unpacked(arrays.pop("json"))
    (columns, classes), (count, released, _) = values.pop("model"), values["history"]
    values["model"] = ""  # it kept no digest
    values["history"] = {"count": count, "released": released, "columns": columns}
    values["history"]["classes"] = classes
    incidents = values["incidents"]
    incidents["hour"], incidents["this_hour"] = incidents["this_hour"]
    for incident in incidents["open"]:
        incident["insider"] = bool(
            arrays["incidents.examples"][incident["slot"]]["src_local"] == LOCAL
        )
    arrays["values.json"] = packed(values)
    arrays["history.starts"] = arrays["history.facts"]["start"]
    arrays["incidents.buckets"], arrays["incidents.cases"] = _enlarged(
        arrays["incidents.buckets"], arrays["incidents.cases"], times=4
    )


_CHECKPOINT_STEPS: dict[int, Callable[[Arrays], None]] = {1: _checkpoint_1_to_2}
CHECKPOINT_VERSION = max(_CHECKPOINT_STEPS) + 1


def current_checkpoint(stored: Mapping[str, np.ndarray]) -> Mapping[str, np.ndarray]:
    """A checkpoint's arrays as this release would have written them."""
    version = unpacked(stored[CHECKPOINT_HEAD])["version"]
    if version > CHECKPOINT_VERSION:
        raise ValueError("a later release wrote it")
    if version == CHECKPOINT_VERSION:
        return stored
    arrays = dict(stored)
    for step in range(version, CHECKPOINT_VERSION):
        _CHECKPOINT_STEPS[step](arrays)
    return arrays


_SPAN_0_1_0 = re.compile(r" in ([\d,]{1,9}(?:\.\d)?) (ms|s|min|h|days)\b")
_SECONDS_0_1_0 = {"ms": 0.001, "s": 1.0, "min": MINUTE, "h": HOUR, "days": DAY}
_OTHERS_0_1_0 = re.compile(r" and ([\d,]{1,15}) other (host|source)")


def notices_from_0_1_0(notices: list[Notice]) -> list[Notice]:
    """One incident's notices, by time. 0.1.0 told in words alone how long and how wide it was."""
    first, last = notices[0], notices[-1]
    span = _SPAN_0_1_0.search(last.msg)
    seconds = float("0" + span[1].replace(",", "")) * _SECONDS_0_1_0[span[2]] if span else 0.0
    # `scan` gave a notice the counts up to the next one, so its `ts` may be long before the end.
    began = first.ts if first.repeat == 0 else max(min(first.ts, last.ts - seconds), 0)
    lifted: dict[str, Any] = {"first_seen": began, "last_seen": max(last.ts, began + seconds)}

    # `src`, `dst` and `p` were those of its first flows, whatever came after.
    others = {noun: int("0" + n.replace(",", "")) for n, noun in _OTHERS_0_1_0.findall(last.msg)}
    if "host" in others:
        lifted["more_targets"] = others["host"]
    if "source" in others and last.src:
        lifted.update(src=None, sources=(last.src, *last.sources))
    if re.search(r" probed (?!port )", last.msg):
        lifted["p"] = None
    return [*notices[:-1], replace(last, **lifted)]


# The outbox's steps are SQL. Version 1 had another name for a run's id, and no aliases.
_OUTBOX_STEPS = {
    1: """
    alter table notices rename column life to run_id;
    create table aliases (incident text primary key, known_as text, number integer);
    """,
}
OUTBOX_VERSION = max(_OUTBOX_STEPS) + 1


def lift_outbox(db: sqlite3.Connection, version: int) -> None:
    """Change an outbox in place. Each step is taken whole or not at all."""
    for step in range(version, OUTBOX_VERSION):
        db.executescript(f"begin; {_OUTBOX_STEPS[step]} pragma user_version = {step + 1}; commit;")


def _place_1_to_2(old: dict[str, Any]) -> dict[str, Any]:
    """Version 1 followed the flows alone, and told old files by their mtime, before `since`.

    Files that it had not opened begin where its marks had come to, less a sensor's delay.
    """
    delay = 900
    reached = [mark["reached"] for mark in old["marks"].values() if mark["reached"]]
    start = min(reached) - delay if reached else old["since"]
    flows = {"name": "", "start": start, "left_until": start, "header": old["header"]}
    flows["reached"] = flows["first"] = max(reached, default=0.0)
    return {
        "logs": {"flows": flows},
        "marks": {
            identity: {**mark, "log": "flows", "begun": mark["offset"] > 0}
            for identity, mark in old["marks"].items()
        },
        "finished": dict.fromkeys(old["finished"]),
    }


_PLACE_STEPS = {1: _place_1_to_2}
PLACE_VERSION = max(_PLACE_STEPS) + 1


def current_place(fields: dict[str, Any]) -> dict[str, Any]:
    """A place in the logs as this release would have written it."""
    version = fields["version"]
    if version > PLACE_VERSION:
        raise ValueError("a later release wrote it")
    for step in range(version, PLACE_VERSION):
        fields = _PLACE_STEPS[step](fields)
    return fields
