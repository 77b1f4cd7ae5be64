"""Which files belong to a followed sensor, and to which of its logs, going by their names."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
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

_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_NUMBERS = re.compile(r"(?<=[._-])\d[\d:_-]*")

File = tuple[Path, str]  # with its log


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
        self._copies = re.compile("")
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
        return is_live or bool(self._copies.fullmatch(path.name))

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
        entries = (entry for folder in self._folders for entry in folders.entries(folder))
        present = {_NUMBERS.sub("0", entry.name) for entry in entries}  # a year's copies are one
        beside = LOGS if self._profile == "flow" else (*LOGS, *OPEN_LOGS)
        for log in (FLOWS, *beside):
            if log not in self.names and not self.from_suricata:  # eve.json holds all its events
                choices = [*_spellings(self._profile), EVE] if log == FLOWS else _spellings(log)
                self.names[log] = [_choose(choices, chosen.get(log, ""), present)]
        groups = (f"(?P<{log}>{_copies_of(names)})" for log, names in self.names.items())
        self._copies = re.compile("|".join(groups))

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

    def rotated(self) -> Iterator[Iterator[list[File]]]:
        """For each place that holds rotated copies: its files, a day at a time, newest first.

        Files with no day in their name or in their folder's come as a place of their own.
        """
        for folder in folders.queue_folders(self._folders, self.archives):
            days = defaultdict(list)
            for file in self._copies_in(folder):
                day = _DAY.search(file[0].name)
                days[day[0] if day else ""].append(file)
            yield iter([days.pop("", [])])
            yield iter([days[day] for day in sorted(days, reverse=True)])
        for dated in folders.dated_folders(self._folders, self.archives):
            yield map(self._copies_in, dated)

    def _copies_in(self, folder: Path) -> list[File]:
        matches = ((entry, self._copies.fullmatch(entry.name)) for entry in folders.entries(folder))
        return [(Path(entry), str(match.lastgroup)) for entry, match in matches if match]


def _spellings(log: str) -> list[str]:
    """Best first. The last two are copies that some packages write, and one of them is enough."""
    return [f"{log}.log", f"{log}.json", f"json_streaming_{log}.log", f"{log}_red.log"]


def _choose(choices: Sequence[str], chosen: str, present: Collection[str]) -> str:
    if chosen in choices:
        return chosen
    for name in choices:
        if name in present:
            return name
    for name in choices:
        if any(re.fullmatch(_copies_of([name]), other) for other in present):
            return name
    return choices[0]


def _copies_of(names: Sequence[str]) -> str:
    """A pattern for the names that rotation gives to these."""
    parts = [os.path.splitext(name) for name in names]
    starts = [f"{re.escape(stem)}({re.escape(ending)})?" for stem, ending in parts]
    return f"({'|'.join(starts)}){_ROTATED}"


def _live_eve(names: Sequence[str]) -> list[str]:
    """Those with no date, and those with the latest."""
    dates = {name: m["date"] or "" for name in names if (m := _LIVE_EVE.fullmatch(name))}
    latest = max(dates.values(), default="")
    return [name for name, date in dates.items() if date in ("", latest)]
