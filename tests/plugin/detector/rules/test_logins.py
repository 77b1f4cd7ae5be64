import numpy as np
import pytest

from nids_plugin.events import FAILED, SUCCEEDED, UNKNOWN
from testkit.builders import START
from testkit.events import CLIENT, OUTSIDER, SERVER, events, findings, named, sessions, times

GUESSING = {("bruteforce", CLIENT)}
USERS = [f"user{number}" for number in range(40)]
WRONG = {"outcome": FAILED, "detail": "KDC_ERR_PREAUTH_FAILED"}
LENGTHS = np.arange(200) % 9


def logins(users, every=1, log="kerberos", **columns):
    return events(log, times(len(users), every), user=users, **columns)


@pytest.mark.parametrize(
    "tries",
    [
        logins(USERS[:8], **WRONG),
        logins(USERS, 3000, **WRONG),
        logins(USERS, outcome=FAILED, detail="KDC_ERR_C_PRINCIPAL_UNKNOWN"),
        logins(USERS, log="ntlm", outcome=FAILED),
        logins(USERS, log="ntlm", outcome=UNKNOWN),
        logins(["boss"] * 200, **WRONG),
        logins(["boss"] * 20, log="ntlm", outcome=FAILED, dst=(SERVER, np.arange(20))),
        sessions(times(200, 2), CLIENT, SERVER, 389, 60 + LENGTHS, 110),
        sessions(times(200, 2), CLIENT, SERVER, 88, 300 + LENGTHS, 180),
        sessions(times(200, 2), CLIENT, SERVER, 445, 800 + 2 * LENGTHS, 700),
        events("http", times(60, 30), action="POST", detail="/a/Login.do", sent=30 + LENGTHS[:60]),
        events("http", times(90, 0.5), action="GET", detail="/admin", status=401),
    ],
)
def test_spraying_and_guessing_are_named(tries):
    assert named(tries) == GUESSING


@pytest.mark.parametrize(
    "parts",
    [
        [logins(USERS, outcome=FAILED, detail="KDC_ERR_PREAUTH_REQUIRED")],
        [logins(["PC7$/EXAMPLE.ORG"] * 500, **WRONG)],
        [logins(["stale"] * 500, 30, **WRONG)],
        [logins(["locked"] * 500, outcome=FAILED, detail="KDC_ERR_CLIENT_REVOKED")],
        [logins(USERS[:20], 9, **WRONG), logins(USERS, 5)],  # a terminal server in the morning
        [sessions(times(200, 2), CLIENT, SERVER, 389, 60 + LENGTHS, 22)],  # binds that work
        [sessions(times(200, 2), CLIENT, SERVER, 389, 60, 110)],  # a health check
        [sessions(times(200, 2), CLIENT, SERVER, 88, 300 + LENGTHS, np.tile([180, 1600], 100))],
        [events("http", times(200, 10), action="POST", detail="/login", sent=30)],  # a monitor
        [events("http", times(300, 0.1), action="GET", status=np.tile([401, 401, 200], 100))],
        [
            events("http", times(60, 30), action="POST", detail="/login", sent=30 + LENGTHS[:60]),
            events("http", times(900, 2), action="GET", detail="/inbox"),  # an office behind NAT
        ],
    ],
)
def test_everyday_failures_are_quiet(parts):
    assert not findings(*parts)


def ssh(outcomes, every=5, src=OUTSIDER, **columns):
    ts = times(len(outcomes), every)
    return events("ssh", ts, src, outcome=outcomes, **{"status": 1, **columns})


def test_a_login_after_guessing_is_told_once():
    (found,) = findings(ssh([FAILED] * 30 + [SUCCEEDED] * 3))
    assert (found.family, found.src, found.dst, found.port) == ("login", OUTSIDER, SERVER, 22)
    assert found.first_seen == START and not found.insider
    assert "after 30 failed attempts" in found.sentence


@pytest.mark.parametrize(
    "tries",
    [
        ssh([FAILED] * 30 + [UNKNOWN]),
        ssh([FAILED, FAILED, SUCCEEDED] * 30, status=6),
        ssh([FAILED] * 30 + [SUCCEEDED], every=3600),
        ssh([FAILED] * 30 + [SUCCEEDED], src=(OUTSIDER, [0] * 30 + [1])),
        ssh([FAILED] * 30 + [SUCCEEDED], dst=(SERVER, [0] * 30 + [1])),
    ],
)
def test_other_logins_are_not(tries):
    assert not findings(tries)
