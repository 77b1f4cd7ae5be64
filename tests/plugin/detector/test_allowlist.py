import datetime as dt

import numpy as np
import pytest

from nids_plugin.detector.allowlist import AllowList
from nids_plugin.errors import NidsError
from nids_plugin.flows import LOCAL, REMOTE
from testkit import builders

DAY = 86_400
ROWS = np.concatenate(
    [
        builders.flows(np.array([builders.START + later]), src, dst, dst_port=port).rows
        for later, src, dst, port in [
            (0, "10.0.0.5", "10.0.0.9", 22),
            (DAY - 1, "10.0.1.5", "10.0.0.9", 8080),
            (DAY, "2001:db8::5", "2001:db8::9", 22),
        ]
    ]
)


@pytest.mark.parametrize(
    ("entry", "muted"),
    [
        ({"src": "10.0.0.0/24"}, [0]),
        ({"src": ["10.0.1.5", "2001:db8::/32"]}, [1, 2]),
        ({"src": "0.0.0.0/0"}, [0, 1]),
        ({"dst": "10.0.0.9", "port": 22}, [0]),
        ({"port": ["8000-8100", 1]}, [1]),
        ({"note": "NIDS::Scan"}, [0, 1, 2]),
        ({"Class": "scan, flood", "port": 22}, [0, 2]),
        ({"note": "brute_force"}, []),
        ({"note": "scan", "expires": dt.date(2026, 1, 1)}, [0, 1]),
        ({"note": "scan", "expires": "2026-01-01T12:00:00Z"}, [0]),
        ({"note": "scan", "starts": dt.date(2026, 1, 2)}, [2]),
        ({"domain": "example.com"}, []),
    ],
)
def test_an_entry_mutes_what_meets_all_its_conditions(entry, muted):
    allow = AllowList.from_settings([entry | {"reason": "ours"}])
    assert len(allow) == 1
    assert np.flatnonzero(allow.mutes("NIDS::Scan", ROWS)).tolist() == muted


def test_an_empty_list_mutes_nothing():
    assert not AllowList().mutes("NIDS::Scan", ROWS).any()


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({}, "mute everything"),
        ({"source": "10.0.0.5", "port": 22}, "unknown key source"),
        ({"src": []}, "src is empty"),
        ({"src": "10.0.0"}, "not an address"),
        ({"src": "10.0.0.5/2"}, "write 10.0.0.5 for that host, or 0.0.0.0/2 for all 1,073,741,824"),
        ({"dst": "2001:db8::5/12"}, "write 2001:db8::5 for that host"),
        ({"domain": "https://example.com/"}, "not a domain"),
        ({"domain": "*"}, "not a domain"),
        ({"port": 22, "starts": "2030-01-02", "expires": "2030-01-01"}, "before it starts"),
        ({"port": "22-21"}, "not a port"),
        ({"port": 65536}, "not a port"),
        ({"note": "Scam"}, "not one of NIDS::Scan"),
        ({"port": 22, "expires": "01/02/2030"}, "not a date"),
        ({"port": 22, "reason": " "}, "needs a reason"),
    ],
)
def test_a_doubtful_entry_is_refused(entry, cause):
    with pytest.raises(NidsError, match=f"entry 2: .*{cause}"):
        AllowList.from_settings([{"port": 1, "reason": "ours"}, {"reason": "ours"} | entry])


def allow_list(*entries):
    return AllowList.from_settings([entry | {"reason": "ours"} for entry in entries])


def test_a_domain_takes_in_its_subdomains_and_nothing_else():
    names = ["example.com", "a.b.Example.COM.", "notexample.com", "example.com.evil.test", "", None]
    muted = allow_list({"domain": "*.Example.com"}).mutes("NIDS::Scan", ROWS[[0] * 6], names)
    assert muted.tolist() == [True, True, False, False, False, False]


def test_outside_spares_the_home_networks():
    rows = ROWS.copy()
    rows["src_local"] = [LOCAL, REMOTE, LOCAL]
    assert allow_list({"src": "outside"}).mutes("NIDS::Scan", rows).tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("entries", "incident", "covered"),
    [
        ([], {}, False),
        ([{"src": "10.0.0.0/24", "dst": "10.0.0.9", "port": 22}], {}, True),
        ([{"note": "flood"}], {}, False),
        ([{"port": "49152-65535"}], {"port": None}, False),
        ([{"port": "0-1023"}], {"port": None}, False),
        ([{"src": "::/0"}], {"sources": None}, False),
        ([{"dst": "10.0.0.0/8"}], {"targets": None}, False),
        ([{"note": "scan"}], {"sources": None, "targets": None, "port": None}, True),
        ([{"dst": "10.0.0.9"}], {"targets": ["10.0.0.9", "10.0.0.8"]}, False),
        ([{"dst": "10.0.0.9"}, {"dst": "10.0.0.8"}], {"targets": ["10.0.0.9", "10.0.0.8"]}, True),
        ([{"src": "outside"}], {}, False),
        ([{"src": "outside"}], {"sources": None, "outside": True}, True),
        ([{"domain": "example.com"}], {}, False),
        ([{"domain": "example.com"}], {"domain": "cdn.example.com"}, True),
        ([{"port": 22, "expires": "2025-12-31"}], {}, False),
        ([{"port": 22, "starts": "2026-01-01"}], {"first_seen": builders.START - 1}, False),
    ],
)
def test_an_incident_is_covered_only_if_all_of_it_is(entries, incident, covered):
    one = {"ts": builders.START, "sources": ["10.0.0.5"], "targets": ["10.0.0.9"], "port": 22}
    assert allow_list(*entries).covers("NIDS::Scan", **one | incident) == covered
