"""Generated domains: a client that tries one missing registered domain after another."""

from __future__ import annotations

import numpy as np

from nids_plugin.detector.rules.lookups import Relays, no_such_name
from nids_plugin.detector.rules.pacing import Pacing
from nids_plugin.detector.rules.selection import Batch, Placed
from nids_plugin.detector.rules.tally import Tally
from nids_plugin.events import UNKNOWN
from nids_plugin.features.domains import registered_domain
from nids_plugin.phrases import count
from nids_plugin.units import HOUR, MINUTE

# The short span finds a burst on a busy host, and the long one a trickle on a quiet host.
SHORT_SPAN, LONG_SPAN = 5 * MINUTE, 12 * HOUR

# Random strings: so many must be missing, and be most of the missing ones. Typing errors and dead
# links are words. In a list of popular domains, or behind a resolver, a few in 100 are missing.
RANDOM_DOMAINS, RANDOM_SHARE, MISSING_SHARE = 15, 0.5, 0.1
# Some generators join words. Then only their failure tells, so it must be far more marked.
WORDY_DOMAINS, WORDY_MISSING_SHARE = 50, 0.7

# Malware wants an address. A mail server checks the made-up senders of spam by MX and TXT.
_FOR_AN_ADDRESS = r"^(A|AAAA|)$"
_INFRASTRUCTURE = r"\.arpa$"
_COLUMNS = ("missing", "random", "domains")


class Dga:
    def __init__(self) -> None:
        self._relays = Relays()
        self._short = Tally(1 << 12, SHORT_SPAN, distinct=_COLUMNS)
        self._long = Tally(1 << 13, LONG_SPAN, sums=("failures",), distinct=_COLUMNS)
        self._pacing = Pacing()
        self.tables = {
            **self._relays.tables,
            "short": self._short,
            "long": self._long,
            "pacing": self._pacing,
        }

    def take(self, batch: Batch) -> list[Placed]:
        queries, spelling = batch.lookups
        if not len(queries):
            return []
        answered = spelling["public"] & (queries["outcome"] != UNKNOWN)
        queries, spelling = queries.where(answered), spelling[answered]
        missing = no_such_name(queries)
        index = np.flatnonzero(missing)
        failed = queries.where(index)
        wanted = failed.matches("action", _FOR_AN_ADDRESS)
        wanted &= ~failed.matches("name", _INFRASTRUCTURE)
        missing[index] = wanted
        failed, index = failed.where(wanted), index[wanted]
        missing[index] = ~self._relays.among(failed, np.zeros(len(failed), np.uint64))

        random = missing & spelling["random_domain"]
        each = {"items": spelling["domain"].copy(), "opens": missing, "domains": 1}
        short = self._short.add(queries.src, queries.ts, missing=missing, random=random, **each)
        long = self._long.add(
            queries.src, queries.ts, failures=missing, missing=missing, random=random, **each
        )
        over = missing & (_is_generated(short) | _is_generated(long))
        found = []
        for due in self._pacing.due(queries.src, queries.ts, over, long["began"], long["failures"]):
            window = short[due.at] if _is_generated(short[due.at]) else long[due.at]
            example = registered_domain(queries.text_at("name", due.at))
            sentence = (
                f"{queries.address('src', due.at)} made {count(due.total, 'look-up')}"
                f" {due.during} of domains that do not exist, such as {example}"
            )
            why = (
                f"{window['missing'] / window['domains']:.0%} of the domains that it asked for were"
                f" missing; {window['random'] / window['missing']:.0%} of those were random strings"
            )
            said = {"sentence": sentence, "why": why}
            found.append(queries.report(due, family="dga", confidence=0.9, **said))
        return found


def _is_generated(windows: np.ndarray) -> np.ndarray:
    missing, random, domains = (windows[column] for column in _COLUMNS)
    of_strings = (random >= RANDOM_DOMAINS) & (random >= RANDOM_SHARE * missing)
    of_words = (missing >= WORDY_DOMAINS) & (missing >= WORDY_MISSING_SHARE * domains)
    return of_words | (of_strings & (missing >= MISSING_SHARE * domains))
