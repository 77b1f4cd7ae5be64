"""Which files belong to a followed sensor, and to which of its logs, going by their names."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from nids_plugin.events import LOGS
from nids_plugin.live import folders

FLOWS = "flows"  # stands for conn.log, flow.log or eve.json. The others have Zeek's names.
EVE = "eve.json"
OPEN_LOGS = ("open_conn", "conn_long")  # from packages that log a connection while it lasts

# Also a thread's eve.3.json, and Security Onion's eve-2026-01-01-10:00.json.
_LIVE_EVE = re.compile(r"eve(?P<date>-\d{4}-[-_:T\d]*)?(\.\d{1,3})?\.json")
# conn.00:00:00-01:00:00.log.gz, conn__2026-..., eve.json.1; but not conn-summary.*
_ROTATED = r"([._-]+\d.*|\.(gz|bz2|xz|zst|lz4))"


class Sources:
    """`follow` names live logs, or folders that hold them. The rest is found beside them."""

    def __init__(
        self, follow: Sequence[Path], archives: Sequence[Path] = (), profile: str = "conn"
    ) -> None:
        self.follow, self.archives = follow, archives
        self.names: dict[str, list[str]] = {}  # what each log's live files are called
        self.listed = 0  # how many entries `live` last went through
        self._profile = profile
        self._files: list[Path] = []
        self._folders: list[Path] = []
        self._copies: dict[str, re.Pattern[str]] = {}
        self.look_around({})

    @property
    def from_suricata(self) -> bool:
        return all(re.match(r"eve\b", name) for name in self.names.get(FLOWS, [""]))

    @property
    def reachable(self) -> bool:
        """Whether the logs' folder can be looked into, though it may be empty."""
        return bool(self.live()) or any(os.access(f, os.R_OK | os.X_OK) for f in self._folders)

    def would_read(self, path: Path) -> bool:
        """Whether a file of this name would be taken for one of the sensor's logs."""
        if not any(os.path.realpath(path.parent) == os.path.realpath(f) for f in self._folders):
            return path in self._files
        is_live = any(path.name in names for names in self.names.values())
        return is_live or any(copies.fullmatch(path.name) for copies in self._copies.values())

    def look_around(self, chosen: Mapping[str, str]) -> None:
        """Find the folders, and choose one name for a log that is written under several.

        What was `chosen` before stands, because rotation can hide a live log for a while.
        """
        self._files = [path for path in self.follow if not os.path.isdir(path)]
        named = (path.parent if path in self._files else path for path in self.follow)
        self._folders = folders.live_folders(named)
        self.names = {}
        for path in self._files:
            name = EVE if _LIVE_EVE.fullmatch(path.name) else path.name
            log = next((log for log in (*LOGS, *OPEN_LOGS) if name in _spellings(log)), FLOWS)
            self.names[log] = sorted({name, *self.names.get(log, ())})
        present = [entry.name for folder in self._folders for entry in folders.entries(folder)]
        beside = LOGS if self._profile == "flow" else (*LOGS, *OPEN_LOGS)
        for log in (FLOWS, *beside):
            if log not in self.names and not self.from_suricata:  # eve.json holds all its events
                choices = [*_spellings(self._profile), EVE] if log == FLOWS else _spellings(log)
                self.names[log] = [_choose(choices, chosen.get(log, ""), present)]
        self._copies = {log: _pattern(names) for log, names in self.names.items()}

    def live(self) -> dict[Path, str]:
        """The files that the sensor is writing, each with its log."""
        found, self.listed = {}, 0
        logs = {name: log for log, names in self.names.items() for name in names}
        for folder in self._folders:
            names = [entry.name for entry in folders.entries(folder)]
            self.listed += len(names)
            found.update({folder / name: logs[name] for name in names if name in logs})
            if EVE in logs:
                found.update({folder / name: FLOWS for name in _live_eve(names)})
        for path in self._files:  # its folder may be closed to listing
            if path.name in logs and os.path.isfile(path):
                found.setdefault(path, logs[path.name])
        return found

    def queues(self) -> list[Path]:
        return folders.queue_folders(self._folders, self.archives)

    def dated(self) -> list[list[Path]]:
        return folders.dated_folders(self._folders, self.archives)

    def rotated(self, folder: Path) -> Iterator[tuple[Path, str]]:
        """A folder's files that may be rotated copies, each with its log."""
        for entry in folders.entries(folder):
            for log, pattern in self._copies.items():
                with contextlib.suppress(OSError):
                    if pattern.fullmatch(entry.name) and entry.is_file():
                        yield Path(entry), log


def _spellings(log: str) -> list[str]:
    """Best first. The last two are copies that some packages write, and one of them is enough."""
    return [f"{log}.log", f"{log}.json", f"json_streaming_{log}.log", f"{log}_red.log"]


def _choose(choices: Sequence[str], chosen: str, present: Sequence[str]) -> str:
    if chosen in choices:
        return chosen
    live = [name for name in choices if name in present]
    rotated = (name for name in choices if any(map(_pattern([name]).fullmatch, present)))
    return live[0] if live else next(rotated, choices[0])


def _pattern(names: Sequence[str]) -> re.Pattern[str]:
    """Matches the names that rotation gives to these."""
    parts = [os.path.splitext(name) for name in names]
    starts = [f"{re.escape(stem)}({re.escape(ending)})?" for stem, ending in parts]
    return re.compile(f"({'|'.join(starts)}){_ROTATED}")


def _live_eve(names: Sequence[str]) -> list[str]:
    """Those with no date, and those with the latest."""
    dates = {name: m["date"] or "" for name in names if (m := _LIVE_EVE.fullmatch(name))}
    latest = max(dates.values(), default="")
    return [name for name, date in dates.items() if date in ("", latest)]
