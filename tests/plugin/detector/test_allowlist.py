import datetime as dt

import numpy as np
import pytest

from nids_plugin.detector.allowlist import AllowList
from nids_plugin.errors import NidsError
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
