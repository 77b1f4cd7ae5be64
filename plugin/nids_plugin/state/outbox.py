"""The sensor's own record: each notice once, numbered, and the last place that was saved."""

from __future__ import annotations

import contextlib
import json
import secrets
import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from nids_plugin.errors import NidsError
from nids_plugin.notices import Notice, notice_fields, notice_from
from nids_plugin.state import migrations
from nids_plugin.state.repeats import NEAR_SECONDS, is_news, same_incident

VERSION = migrations.OUTBOX_VERSION
KEPT = 20_000  # delivered notices, to know them again when a stretch of the log is read twice

_TABLES = """
create table facts (name text primary key, value text);
create table notices (
    number integer primary key, identity text unique, subject text, ts real, run_id text,
    fields text
);
create index by_subject on notices (subject, ts);
create table aliases (incident text primary key, known_as text, number integer);
"""


class DamagedOutbox(NidsError):
    """The file itself is at fault, so trying again will not help."""


class Outbox:
    """A small SQLite file. A notice that `store` has taken outlives a crash or a power cut."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.newest = 0  # the number of the last notice
        self.damage = ""  # what is wrong with the file, once that has shown
        with self._explaining():
            self._db = sqlite3.connect(path, check_same_thread=False)
        try:
            self._open()
        except NidsError:
            self.close()
            raise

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
        with self._transaction():
            for raised in notices:
                notice = replace(raised, incident=self._known_as(raised, run_id))
                last = self._last_of(notice)
                if last and not is_news(notice, last):
                    continue
                if last and notice.repeat <= last.repeat:
                    notice = replace(notice, repeat=last.repeat + 1)
                new.append(notice)
                self._insert(self.newest + len(new), notice, run_id)
        self.newest += len(new)
        return new

    def inherit(self, notices: dict[int, Notice], facts: dict[str, str]) -> None:
        """Fill a new outbox with what could be read of a damaged one."""
        with self._transaction():
            for number, notice in notices.items():
                self._insert(number, notice, run_id="")
        for name, value in facts.items():
            self.keep("former_origin" if name == "origin" else name, value)
        self.newest = max([self.delivered, *notices])
        self.keep("inherited", str(self.newest))

    def waiting(self, most: int) -> list[tuple[int, Notice]]:
        """The oldest notices that have not been delivered, with their numbers."""
        with self._transaction() as db:
            query = "select number, fields from notices where number > ? order by number limit ?"
            rows = db.execute(query, (self.delivered, most))
            return [(number, _notice(fields)) for number, fields in rows]

    def acknowledge(self, origin: str, number: int) -> None:
        """All up to `number` have arrived, as the outbox called `origin` numbered them."""
        if origin != self.fact("origin"):
            # Another outbox's numbers count only for the notices that were inherited from it.
            if self.fact("former_origin") not in ("", origin):
                return
            number = min(number, int(self.fact("inherited") or 0))
        if self.delivered < number <= self.newest:
            self.keep("delivered", str(number))
            with self._transaction() as db:
                db.execute("delete from notices where number <= ?", (number - KEPT,))
                db.execute("delete from aliases where number <= ?", (number - KEPT,))

    def write_again(self) -> None:
        """Give the file back its name after it was deleted. What it holds is still open here."""
        draft = self.path.with_suffix(".copy")
        with self._explaining():
            draft.unlink(missing_ok=True)
            with contextlib.closing(sqlite3.connect(draft)) as copy:
                self._db.backup(copy)
            draft.replace(self.path)
            self._db.close()
            self._db = sqlite3.connect(self.path, check_same_thread=False)

    def close(self) -> None:
        self._db.close()

    def _open(self) -> None:
        with self._transaction() as db:
            (verdict,) = db.execute("pragma integrity_check(1)").fetchone()
            if verdict != "ok":
                raise ValueError(verdict.splitlines()[-1])
            (version,) = db.execute("pragma user_version").fetchone()
            if version > VERSION:
                raise ValueError("a later release wrote it")
            if not version:
                db.executescript(f"begin; {_TABLES} pragma user_version = {VERSION}; commit;")
            elif version < VERSION:
                migrations.lift_outbox(db, version)
            self._facts: dict[str, str] = dict(db.execute("select name, value from facts"))
            (last,) = db.execute("select max(number) from notices").fetchone()
            self.newest = max(last or 0, self.delivered)
        self.is_new = not self.fact("origin")
        if self.is_new:
            self.keep("origin", secrets.token_hex(8))

    def _known_as(self, notice: Notice, run_id: str) -> str:
        """The id under which the notice's incident was first told.

        A detector that starts from a checkpoint reads a stretch of the log again. Pauses in the
        log, or a reload, can make it open an incident a few flows earlier or later than before,
        and so under another id. Each earlier incident can stand for only one of a run's.
        """
        db = self._db
        alias = db.execute("select known_as from aliases where incident = ?", (notice.incident,))
        (known_as,) = alias.fetchone() or (notice.incident,)
        if notice.repeat:
            return known_as
        claim = "update notices set run_id = ? where identity = ?"
        if db.execute(claim, (run_id, _identity(replace(notice, incident=known_as)))).rowcount:
            return known_as
        near = db.execute(
            "select number, fields from notices where subject = ? and run_id != ?"
            " and ts between ? and ? order by number",
            (_subject(notice), run_id, notice.ts - NEAR_SECONDS, notice.ts + NEAR_SECONDS),
        )
        for number, fields in near.fetchall():
            earlier = _notice(fields)
            if same_incident(notice, earlier):
                db.execute(claim, (run_id, _identity(earlier)))
                row = (notice.incident, earlier.incident, number)
                db.execute("replace into aliases values (?, ?, ?)", row)
                return earlier.incident
        return known_as

    def _last_of(self, notice: Notice) -> Notice | None:
        """The newest stored notice of the same type and incident."""
        start = f"{notice.note} {notice.incident} "
        query = "select fields from notices where identity between ? and ? order by +number desc"
        row = self._db.execute(query, (start, f"{start}~")).fetchone()  # ~ sorts after digits
        return _notice(row[0]) if row else None

    def _insert(self, number: int, notice: Notice, run_id: str) -> None:
        fields = json.dumps(notice_fields(notice))
        row = (number, _identity(notice), _subject(notice), notice.ts, run_id, fields)
        self._db.execute("replace into notices values (?, ?, ?, ?, ?, ?)", row)

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._explaining(), self._db:
            yield self._db

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[None]:
        """Tell a disk that fails for now from a file that is damaged for good."""
        try:
            yield
        except (sqlite3.Error, ValueError, TypeError) as error:
            if isinstance(error, sqlite3.OperationalError) and not _is_damage(error):
                raise NidsError(f"cannot write {self.path}: {error}") from error
            self.damage = str(error)
            raise DamagedOutbox(str(error)) from error


def _is_damage(error: sqlite3.OperationalError) -> bool:
    """SQLite reports these in the same class as a full disk."""
    return str(error).startswith(("no such", "Could not decode", "unsupported file format"))


def _identity(notice: Notice) -> str:
    return f"{notice.note} {notice.incident} {notice.repeat}"


def _subject(notice: Notice) -> str:
    return f"{notice.note} {notice.src} {notice.dst} {notice.p} {notice.repeat}"


def _notice(fields: str) -> Notice:
    return notice_from(json.loads(fields))
