"""Guessing and spraying at a web login, by the requests of one client to one server."""

from __future__ import annotations

import numpy as np

from nids_plugin.detector.rules.pacing import Pacing
from nids_plugin.detector.rules.selection import Batch, Placed, Selection
from nids_plugin.detector.rules.tally import Tally
from nids_plugin.phrases import count
from nids_plugin.units import HOUR, MINUTE

# A form answers 200 or 302 whether the password was right or not. But a person who gets in goes
# on to other pages, while a tool asks for nothing but the form.
FORM_SPAN, FORMS, FORM_SHARE = HOUR, 30, 0.3
LEAST_SIZES = 3  # a monitor posts the same name and password every time
# HTTP's own authentication. NTLM's good logins are two 401s in three, and an agent whose token
# has expired polls more slowly than this.
DENIAL_SPAN, DENIALS, DENIAL_SHARE = 2 * MINUTE, 50, 0.9

_LOGIN_PATH = r"log[_-]?[io]n|sign[_-]?[io]n|authenticate|security_check|xmlrpc|/auth\.\w+$"
_UNAUTHORIZED = 401


class WebLogin:
    def __init__(self) -> None:
        self._forms = Tally(1 << 12, FORM_SPAN, sums=("tries",), distinct=("sizes",))
        self._denials = Tally(1 << 12, DENIAL_SPAN, sums=("tries",))
        self._form_pacing, self._denial_pacing = Pacing(), Pacing()
        self.tables = {
            "forms": self._forms,
            "denials": self._denials,
            "form_pacing": self._form_pacing,
            "denial_pacing": self._denial_pacing,
        }

    def take(self, batch: Batch) -> list[Placed]:
        requests = batch.requests
        if not len(requests):
            return []
        form = requests.matches("action", "^POST$")
        form[form] = requests.where(form).matches("detail", _LOGIN_PATH)
        sizes = np.where(form, requests["sent"] + 1, 0).astype(np.uint64)
        forms = self._forms.add(
            requests.pair, requests.ts, items=sizes, opens=form, tries=form, sizes=form
        )
        varied = (forms["sizes"] >= LEAST_SIZES) | (requests["status"] == _UNAUTHORIZED)
        over = form & varied & _mostly_tries(forms, FORMS, FORM_SHARE)
        why = "it posted to a login form again and again, and asked for little else"
        found = _findings(self._form_pacing, requests, over, forms, why)

        denied = ~form & (requests["status"] == _UNAUTHORIZED)
        denials = self._denials.add(requests.pair, requests.ts, opens=denied, tries=denied)
        over = denied & _mostly_tries(denials, DENIALS, DENIAL_SHARE)
        why = "the server answered nearly all of its requests with 401 Unauthorized"
        return found + _findings(self._denial_pacing, requests, over, denials, why)


def _mostly_tries(windows: np.ndarray, least: int, share: float) -> np.ndarray:
    return (windows["tries"] >= least) & (windows["tries"] >= share * windows["entries"])


def _findings(
    pacing: Pacing, requests: Selection, over: np.ndarray, windows: np.ndarray, why: str
) -> list[Placed]:
    return [
        requests.report(
            due,
            family="bruteforce",
            sentence=(
                f"{requests.address('src', due.at)} tried to log in to the web server"
                f" {requests.address('dst', due.at)} {count(due.total, 'time')} {due.during}"
            ),
            why=why,
            confidence=0.8,
        )
        for due in pacing.due(requests.pair, requests.ts, over, windows["began"], windows["tries"])
    ]
