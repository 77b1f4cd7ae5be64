"""Replaces a damaged outbox with one that holds all that can still be read of it."""

from __future__ import annotations

import contextlib
import json
import sqlite3
from pathlib import Path
from typing import Any

from nids_plugin.notices import Notice, notice_from
from nids_plugin.state import losses
from nids_plugin.state.outbox import KEPT, Outbox


def salvage(path: Path, cause: str) -> Outbox:
    """The new outbox, with a notice that says what happened. The old file is kept beside it."""
    with contextlib.closing(sqlite3.connect(path)) as damaged:
        _rows(damaged, "pragma writable_schema = on")  # so that a file that is cut short opens
        facts = _facts(damaged)
        notices = _notices(damaged, max(int(facts.get("delivered", 0)) - KEPT, 0))
    aside, draft = path.with_suffix(".unreadable"), path.with_suffix(".copy")
    draft.unlink(missing_ok=True)
    with contextlib.closing(Outbox(draft)) as outbox:
        outbox.inherit(notices, facts)
        outbox.store([losses.damaged_outbox(cause, len(notices), aside, outbox.fact("origin"))])
    path.replace(aside)
    draft.replace(path)
    return Outbox(path)


def _facts(db: sqlite3.Connection) -> dict[str, str]:
    rows = _rows(db, "select name, value from facts")
    facts = {name: value for name, value in rows if isinstance(value, str)}
    if not facts.get("delivered", "").isdecimal():
        facts.pop("delivered", None)
    return {name: facts[name] for name in ("origin", "delivered", "place") if name in facts}


def _notices(db: sqlite3.Connection, number: int) -> dict[int, Notice]:
    """Those after `number`, asked for one by one, so that a bad page costs only its own rows."""
    notices, misses = {}, 0
    query = "select number, fields from notices where number > ? order by number limit 1"
    while misses < KEPT:
        found = _rows(db, query, number)
        if found and found[0][0] > number:
            (number, fields), misses = found[0], 0
            with contextlib.suppress(ValueError, TypeError):
                notices[number] = notice_from(json.loads(fields))
        else:
            number, misses = number + 1, misses + 1
    return notices


def _rows(db: sqlite3.Connection, query: str, *values: object) -> list[Any]:
    try:
        return db.execute(query, values).fetchall()
    except (sqlite3.Error, ValueError):
        return []
