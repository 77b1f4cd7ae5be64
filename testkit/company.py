"""A generated week at a company whose desktops are administered from afar."""

import numpy as np

from nids_plugin.units import DAY, HOUR
from testkit.builders import START
from testkit.events import events, sessions, stream

DESKTOPS, FIRST_DESKTOP = 60, "10.1.0.10"
FIRST_SERVER, SERVERS = "10.0.0.2", 6  # two domain controllers, then file and print servers
NEWCOMER, NEWCOMER_STARTS = "10.1.0.33", START + 4 * DAY + 10 * HOUR


def helpdesk(ts, src, dst):
    return [sessions(ts, src, dst, 3389, 400_000, 5_000_000)]


def winrm(ts, src, dst):
    request = {"dst_port": 5985, "action": "POST", "detail": "/wsman", "status": 200}
    return [sessions(ts, src, dst, 5985, 30_000, 9000), events("http", ts, src, dst, **request)]


def inventory(ts, src, dst):
    return [
        sessions(ts, src, dst, 135, 2800, 1200),
        sessions(ts + 0.1, src, dst, 49700, 9000, 80_000),
        events("dce_rpc", ts + 0.2, src, dst, name="IWbemServices", action="ExecQuery"),
        events("dce_rpc", ts + 0.3, src, dst, name="IWbemServices", action="ExecMethod"),
    ]


def deployment(ts, src, dst):
    return [
        sessions(ts, src, dst, 445, 8_000_000, 30_000),
        events("smb_files", ts, src, dst, name=r"\\pc\ADMIN$", action="OPEN", detail="setup.exe"),
        events("dce_rpc", ts + 0.5, src, dst, name="svcctl", action="CreateServiceW"),
    ]


def backup(ts, src, dst):
    return [sessions(ts, src, dst, 445, 900_000, 400_000_000)]


def configuration(ts, src, dst):
    return [sessions(ts, src, dst, 22, 60_000, 9000)]


# Each administering host: its work, the hours at which it starts, and the least and the most
# desktops that it reaches each time.
ADMINISTRATORS = {
    "10.0.5.1": (helpdesk, (9, 11, 14, 16), 1, 3),
    "10.0.5.2": (helpdesk, (10, 15), 1, 4),
    "10.0.5.3": (winrm, (8, 13), 5, 30),
    "10.0.5.4": (inventory, (2, 8, 14, 20), 40, DESKTOPS),
    "10.0.5.5": (deployment, (12,), 10, DESKTOPS),
    "10.0.5.6": (backup, (22,), 50, DESKTOPS),
    "10.0.5.7": (configuration, (6, 18), 20, 20),
}


def week(seed=0, newcomer_does=None):
    """Seven days. From the fifth, one desktop may do the work of one of the administrators."""
    rng = np.random.default_rng(seed)
    parts = []
    for midnight in START + DAY * np.arange(7):
        parts += _office_day(rng, midnight)
        for host, (work, hours, least, most) in ADMINISTRATORS.items():
            for hour in hours:
                parts += _round(rng, work, host, midnight + hour * HOUR, least, most)
    if newcomer_does:
        parts += _round(rng, newcomer_does, NEWCOMER, NEWCOMER_STARTS, 15, 15)
    return stream(*parts)


def _round(rng, work, host, start, least, most):
    reached = rng.permutation(DESKTOPS)[: rng.integers(least, most + 1)]
    return work(start + np.cumsum(rng.uniform(5, 60, len(reached))), host, (FIRST_DESKTOP, reached))


def _office_day(rng, midnight):
    """Desktops read from the servers and save to them, and the controllers replicate."""
    n = 20 * DESKTOPS
    ts = midnight + rng.uniform(8, 18, n) * HOUR
    desktops = (FIRST_DESKTOP, rng.integers(0, DESKTOPS, n))
    servers = (FIRST_SERVER, rng.integers(0, SERVERS, n))
    sent = np.where(rng.random(n) < 0.15, 2_000_000, 6000)
    hourly = midnight + HOUR * np.arange(24)
    return [
        sessions(ts, desktops, servers, 445, sent, 50_000),
        sessions(ts - 1, desktops, FIRST_SERVER, 135, 400, 400),
        sessions(ts - 2, desktops, FIRST_SERVER, 88, 1700, 1700),
        events("dce_rpc", hourly, "10.0.0.3", FIRST_SERVER, action="DRSGetNCChanges"),
    ]
