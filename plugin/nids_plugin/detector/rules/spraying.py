"""Password spraying and guessing over Kerberos and NTLM, by the accounts that one host tries."""

from __future__ import annotations

import numpy as np
import pyarrow.compute as pc

from nids_plugin.detector.rules.keys import key_of, text_keys
from nids_plugin.detector.rules.pacing import Pacing
from nids_plugin.detector.rules.selection import Batch, Placed, Selection
from nids_plugin.detector.rules.tally import Tally
from nids_plugin.events import FAILED, LOG, SUCCEEDED, UNKNOWN
from nids_plugin.phrases import count
from nids_plugin.units import DAY, MINUTE

# Accounts that failed from one host. People at a shared PC mistype a few names in a day.
SHORT_SPAN, ACCOUNTS_IN_SHORT = 10 * MINUTE, 7
LONG_SPAN, ACCOUNTS_IN_LONG = DAY, 15
# A terminal server or a mail server has failures for many accounts, but more that get in.
FAILED_PER_ACCEPTED = 3
# Failures in SHORT_SPAN, whatever the accounts. A stale password is retried more slowly, and soon
# locks its account, which is another error.
WRONG_PASSWORDS = 100
SERVERS = 15  # that refused one host in SHORT_SPAN: it tries one password everywhere

# Windows's words, then MIT's. PREAUTH_REQUIRED is the first step of every good login.
_WRONG_PASSWORD = r"PREAUTH_FAILED"
_NO_ACCOUNT = r"C_PRINCIPAL_UNKNOWN|CLIENT_NOT_FOUND|CLIENT_REVOKED|LOCKED_OUT"
_NOBODY = r"^$|^/|^anonymous|\$($|[/@])"  # or a machine, whose password nobody can guess
_SMB_PORTS = (139, 445)


class Spraying:
    def __init__(self) -> None:
        accounts = ("failed", "accepted")
        self._short = Tally(1 << 12, SHORT_SPAN, sums=("wrong",), distinct=accounts)
        self._long = Tally(1 << 12, LONG_SPAN, sums=("failures",), distinct=accounts)
        self._servers = Tally(1 << 11, SHORT_SPAN, distinct=accounts)
        self._pacing = Pacing()
        self.tables = {
            "short": self._short,
            "long": self._long,
            "servers": self._servers,
            "pacing": self._pacing,
        }

    def take(self, batch: Batch) -> list[Placed]:
        logins = batch.events("kerberos", "ntlm")
        logins = logins.where(~logins.matches("user", _NOBODY))
        if not len(logins):
            return []
        wrong, failed, accepted = _outcomes(logins)
        src, ts = logins.src, logins.ts
        account = key_of(text_keys(pc.ascii_lower(logins.text("user"))), failed, accepted)
        each = {"opens": failed, "failed": failed, "accepted": accepted}
        short = self._short.add(src, ts, items=account, wrong=wrong, **each)
        long = self._long.add(src, ts, items=account, failures=failed, **each)
        server = key_of(logins.dst, wrong, accepted)
        servers = self._servers.add(
            src, ts, items=server, opens=wrong, failed=wrong, accepted=accepted
        )
        over = _mostly_failed(short, ACCOUNTS_IN_SHORT) | _mostly_failed(long, ACCOUNTS_IN_LONG)
        over |= _mostly_failed(servers, SERVERS)
        over |= (short["wrong"] >= WRONG_PASSWORDS) & (short["accepted"] <= short["failed"])

        found = []
        for due in self._pacing.due(src, ts, over & failed, long["began"], long["failures"]):
            window = long[due.at]
            protocol = "NTLM" if logins["log"][due.at] == LOG["ntlm"] else "Kerberos"
            sentence = (
                f"{logins.address('src', due.at)} failed {count(due.total, f'{protocol} login')}"
                f" {due.during}, the last at {logins.address('dst', due.at)}"
            )
            why = (
                f"logins failed for about {count(window['failed'], 'account')}"
                f" and worked for {window['accepted']:,.0f}"
            )
            said = {"sentence": sentence, "why": why}
            found.append(logins.report(due, family="bruteforce", confidence=0.9, **said))
        return found


def _outcomes(logins: Selection) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Which had a wrong password, which failed for that or for their account, and which worked."""
    outcome, ntlm = logins["outcome"], logins["log"] == LOG["ntlm"]
    refused = outcome == FAILED
    wrong = refused & (ntlm | logins.matches("detail", _WRONG_PASSWORD))
    # Windows refuses an SMB login without the token from which Zeek reads the outcome.
    unfinished = ntlm & (outcome == UNKNOWN) & np.isin(logins["dst_port"], _SMB_PORTS)
    failed = wrong | unfinished | (refused & logins.matches("detail", _NO_ACCOUNT))
    return wrong, failed, outcome == SUCCEEDED


def _mostly_failed(windows: np.ndarray, least: int) -> np.ndarray:
    failed = windows["failed"]
    return (failed >= least) & (failed >= FAILED_PER_ACCEPTED * windows["accepted"])
