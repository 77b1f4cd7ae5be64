"""The sensor's own record: each notice once, numbered, and the last place that was saved."""

from __future__ import annotations

import contextlib
import json
import secrets
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path

from nids_plugin.errors import NidsError
from nids_plugin.notices import Notice, notice_fields, notice_from

VERSION = 1
KEPT = 20_000  # delivered notices, to know them again when a stretch of the log is read twice
NEAR_SECONDS = 120.0

_TABLES = """
create table if not exists facts (name text primary key, value text);
create table if not exists notices (
    number integer primary key, identity text unique, subject text, ts real, life text, fields text
);
create index if not exists by_subject on notices (subject, ts);
"""


class Outbox:
    """A small SQLite file. A notice that `store` has taken outlives a crash or a power cut."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with self._transaction(connect=True) as db:
            if db.execute("pragma user_version").fetchone()[0] > VERSION:
                raise NidsError(f"{path} was written by a later release")
            if not db.execute("pragma user_version").fetchone()[0]:
                db.executescript(f"{_TABLES} pragma user_version = {VERSION};")
            self._facts = dict(db.execute("select name, value from facts"))
            self.newest = db.execute("select max(number) from notices").fetchone()[0] or 0
        if not self.fact("origin"):
            self.keep("origin", secrets.token_hex(8))

    @property
    def delivered(self) -> int:
        return int(self.fact("delivered") or 0)

    def fact(self, name: str) -> str:
        return self._facts.get(name, "")

    def keep(self, name: str, value: str) -> None:
        if value != self.fact(name):
            with self._transaction() as db:
                db.execute("replace into facts values (?, ?)", (name, value))
            self._facts[name] = value

    def store(self, notices: Iterable[Notice], run_id: str = "") -> list[Notice]:
        """Keep and return the new ones. `run_id` names the run of the detector that raised them."""
        new: list[Notice] = []
        with self._transaction() as db:
            for notice in notices:
                identity = f"{notice.note} {notice.incident} {notice.repeat}"
                subject = f"{notice.note} {notice.src} {notice.dst} {notice.p} {notice.repeat}"
                # Pauses in the log, or a reload, can make a second reading open the same
                # incident a few flows earlier or later, and so under another identity.
                known = db.execute(
                    "select 1 from notices where identity = ?"
                    " or (subject = ? and life != ? and ts between ? and ?)",
                    (identity, subject, run_id, notice.ts - NEAR_SECONDS, notice.ts + NEAR_SECONDS),
                ).fetchone()
                if not known:
                    new.append(notice)
                    fields = json.dumps(notice_fields(notice))
                    row = (self.newest + len(new), identity, subject, notice.ts, run_id, fields)
                    db.execute("insert into notices values (?, ?, ?, ?, ?, ?)", row)
        self.newest += len(new)
        return new

    def waiting(self, most: int) -> list[tuple[int, Notice]]:
        """The oldest notices that have not been delivered, with their numbers."""
        with self._transaction() as db:
            query = "select number, fields from notices where number > ? order by number limit ?"
            rows = db.execute(query, (self.delivered, most)).fetchall()
        return [(number, notice_from(json.loads(fields))) for number, fields in rows]

    def acknowledge(self, origin: str, number: int) -> None:
        """All up to `number` have arrived. Numbers that another outbox gave mean nothing here."""
        if origin == self.fact("origin") and self.delivered < number <= self.newest:
            self.keep("delivered", str(number))
            with self._transaction() as db:
                db.execute("delete from notices where number <= ?", (number - KEPT,))

    def close(self) -> None:
        self._db.close()

    @contextlib.contextmanager
    def _transaction(self, *, connect: bool = False) -> Iterator[sqlite3.Connection]:
        try:
            if connect:
                self._db: sqlite3.Connection = sqlite3.connect(self._path, check_same_thread=False)
            with self._db:
                yield self._db
        except sqlite3.Error as error:
            raise NidsError(f"cannot write {self._path}: {error}") from error
