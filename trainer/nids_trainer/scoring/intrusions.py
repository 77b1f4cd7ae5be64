"""Scores the whole detector on real intrusions, and on real networks that are mostly benign.

The data folder holds intrusions/attacks.csv and networks/sites.csv, and beside each a folder of
logs for each site. docs/channels.md describes their columns.
"""

from __future__ import annotations

import csv
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from nids_plugin.api import ScanResult, scan_flows
from nids_plugin.errors import NidsError, printable
from nids_plugin.families import BY_NOTE
from nids_plugin.flows import Flows
from nids_plugin.model.bundle import Bundle
from nids_plugin.model.engines.choice import open_engine
from nids_plugin.networks import Networks
from nids_plugin.notices import Notice
from nids_plugin.output.hunting import hunt_rows
from nids_plugin.output.report.review import review
from nids_plugin.readers import Problems, read_logs
from nids_trainer.scoring.attacks import Attack, moved, read_attacks
from nids_trainer.scoring.results import table

ALL_LOGS, CONN_ALONE, MOVED, MOVED_CONN = WAYS = (
    "all logs", "conn.log alone", "moved", "moved, conn.log alone",
)  # fmt: skip
FIRST_LEADS = 5  # that a hunter is taken to read
_BUSY_SITES = 2  # that attacks are moved into, in turn
_DAY_FOLDER = re.compile(r"\d{4}-\d\d-\d\d")
_ADDRESS = r"\d+\.\d+\.\d+\.\d+(?:/\d+)?"
# "from A to B" excuses only what is done to B: A may be a NAT, with every other user behind it.
_VICTIMS = re.compile(rf"(?:\bof|(?:from {_ADDRESS} )?\bto|->)((?: (?:and )?{_ADDRESS})+)")

Site = dict[str, str]  # one line of sites.csv


@dataclass(frozen=True)
class Outcome:
    """How one attack fared, in one of the WAYS."""

    attack: Attack
    way: str
    named: bool
    rank: int | None  # in `hunt`

    @property
    def found(self) -> bool:
        return self.named or (self.rank is not None and self.rank <= FIRST_LEADS)


class Scorer:
    def __init__(
        self, data: Path, bundle: Bundle, left_out: Collection[str], say: Callable[[str], Any]
    ) -> None:
        """`left_out` names groups and sites, whose logs are then never opened."""
        self._data, self._bundle, self._engine, self._say = data, bundle, open_engine(bundle), say
        attacks = read_attacks(data / "intrusions" / "attacks.csv")
        with (data / "networks" / "sites.csv").open(newline="") as file:
            sites = list(csv.DictReader(file))
        known = {name for a in attacks for name in (a.site, a.group)}
        known |= {name for site in sites for name in (site["site"], site["group"])}
        if unknown := set(left_out) - known:  # a typing error must not open what is set aside
            raise NidsError(f"no group or site is called {', '.join(sorted(unknown))}")
        self.attacks = [a for a in attacks if not {a.site, a.group} & set(left_out)]
        self.sites = [s for s in sites if not {s["site"], s["group"]} & set(left_out)]

    def outcomes(self, families: Collection[str], ways: Collection[str]) -> list[Outcome]:
        """Of the attacks of these families, or of all if none is given."""
        busy = self._busy_sites() if {MOVED, MOVED_CONN} & set(ways) else []
        outcomes = []
        for site in dict.fromkeys(attack.site for attack in self.attacks):
            attacks = [a for a in self.attacks if a.site == site]
            attacks = [a for a in attacks if not families or a.family in families]
            if not attacks:
                continue
            self._say(f"Scanning {site}")
            capture = _read([self._data / "intrusions" / site])
            for way in (way for way in (ALL_LOGS, CONN_ALONE) if way in ways):
                result = self._scan(capture, conn_alone=way == CONN_ALONE)
                outcomes += [_outcome(attack, attack, way, result) for attack in attacks]
            for attack in attacks if busy else ():
                others = [flows for group, flows in busy if group != attack.group]
                # By its place among all attacks, so that a choice of families changes nothing.
                other = others[self.attacks.index(attack) % len(others)]
                placed, flows = moved(attack, capture, other)
                for way in (way for way in (MOVED, MOVED_CONN) if way in ways):
                    result = self._scan(flows, conn_alone=way == MOVED_CONN)
                    outcomes.append(_outcome(attack, placed, way, result))
        return outcomes

    def false_notices(self, site: Site) -> list[Notice]:
        """The attack notices that are about nothing which sites.csv names by address."""
        self._say(f"Scanning {site['site']}")
        notices = [n for paths in self._sensors(site) for n in self._scan(_read(paths)).notices]
        text = site["known_attacks"]
        victims = Networks(re.findall(_ADDRESS, " ".join(_VICTIMS.findall(text))))
        attackers = Networks(re.findall(_ADDRESS, _VICTIMS.sub("", text)))
        return [
            notice
            for notice in notices
            if notice.note in BY_NOTE
            and not (notice.src and notice.src in attackers)
            and not (notice.dst and notice.dst in victims)
        ]

    def _sensors(self, site: Site) -> list[list[Path]]:
        """A site's folders are captures of their own, unless they are days."""
        folder = self._data / "networks" / site["site"]
        inner = sorted(path for path in folder.iterdir() if path.is_dir())
        if all(_DAY_FOLDER.fullmatch(path.name) for path in inner):
            return [inner or [folder]]
        return [[path] for path in inner]

    def _busy_sites(self) -> list[tuple[str, Flows]]:
        """The largest single captures with a gateway's logs and no known attack."""
        fit = [
            site
            for site in self.sites
            if site["known_attacks"] == "none"
            and {"conn", "dns", "ssl", "http"} <= set(site["logs"].split())
            and len(self._sensors(site)) == 1
        ]
        if not fit:
            raise NidsError("no site has conn, dns, ssl and http logs and no known attack")
        fit = sorted(fit, key=lambda site: -int(site["conn_rows"]))[:_BUSY_SITES]
        self._say(f"Attacks are moved into {' and '.join(site['site'] for site in fit)}")
        return [(site["group"], _read(self._sensors(site)[0])) for site in fit]

    def _scan(self, flows: Flows, conn_alone: bool = False) -> ScanResult:
        flows = replace(flows, events=None) if conn_alone else flows
        return scan_flows([flows], model=self._bundle, engine=self._engine, leads=True)


def _read(paths: Sequence[Path]) -> Flows:
    return Flows.concat(list(read_logs(paths, Problems())))


def _outcome(attack: Attack, placed: Attack, way: str, result: ScanResult) -> Outcome:
    rank = placed.rank_among(hunt_rows(review(result.notices), result.leads))
    return Outcome(attack, way, any(map(placed.is_named_by, result.notices)), rank)


def attack_tables(outcomes: Sequence[Outcome]) -> str:
    """What is named by class and by group, what `hunt` adds, and each attack."""
    ways = [way for way in WAYS if any(outcome.way == way for outcome in outcomes)]

    def row(title: str, some: Sequence[Outcome], test: str = "named") -> list[str]:
        each = [[getattr(o, test) for o in some if o.way == way] for way in ways]
        return [title, *(f"{sum(passed)} of {len(passed)}" for passed in each)]

    parts = []
    for title, key in (("named, by class", "family"), ("named, by group", "group")):
        values = sorted({getattr(outcome.attack, key) for outcome in outcomes})
        rows = [row(v, [o for o in outcomes if getattr(o.attack, key) == v]) for v in values]
        parts.append(table([title, *ways], [*rows, row("all", outcomes)]))
    channels = [outcome for outcome in outcomes if outcome.attack.is_channel]
    hunted = row(f"named, or among the first {FIRST_LEADS} of hunt", channels, "found")
    parts.append(table(["C&C and exfiltration", *ways], [hunted]))

    cells: dict[Attack, dict[str, str]] = {outcome.attack: {} for outcome in outcomes}
    for o in outcomes:
        cells[o.attack][o.way] = "named" if o.named else f"lead {o.rank}" if o.rank else "missed"
    rows = [
        [a.site, a.family, a.src, a.domain or min(a.dsts), *(own[way] for way in ways)]
        for a, own in cells.items()
    ]
    return "\n\n".join([*parts, table(["site", "class", "src", "to", *ways], rows)])


def network_tables(false: dict[str, list[Notice]], apart: Collection[str]) -> str:
    """The false notices of each site, and the latest of each false incident."""

    def row(title: str, notices: Sequence[Notice]) -> list[object]:
        return [title, len(notices), len({(n.note, n.incident) for n in notices})]

    counted = [n for site, notices in false.items() if site not in apart for n in notices]
    total = f"all {len(set(false) - set(apart))} sites"
    if others := sorted(set(apart) & set(false)):
        total += f" other than {', '.join(others)}"
    rows = [row(site, notices) for site, notices in false.items() if notices]
    lines = [table(["site", "false notices", "incidents"], [*rows, row(total, counted)]), ""]
    for site, notices in false.items():
        latest = {notice.incident: notice for notice in notices}.values()
        if site in apart:
            notes = [notice.note for notice in latest]
            lines += [f"{site}: {notes.count(note)} of {note}" for note in sorted(set(notes))]
        else:
            lines += [printable(f"{site}: {n.note}: {n.msg} ({n.sub})") for n in latest]
    return "\n".join(lines)
