from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from nids_plugin.events import FAILED
from nids_plugin.units import DAY
from testkit import company
from testkit.builders import START
from testkit.events import CLIENT, SERVER, Watcher, events, findings, named, sessions, times

MOVING = {("lateral", CLIENT)}
WINRM = {"dst_port": 5985, "action": "POST", "detail": "/wsman"}


@pytest.mark.parametrize(
    ("log", "columns", "words"),
    [
        ("dce_rpc", {"action": "CreateServiceWOW64W"}, "a service"),
        ("dce_rpc", {"action": "ChangeServiceConfigA"}, "a service"),
        ("dce_rpc", {"action": "SchRpcRegisterTask"}, "a task"),
        ("dce_rpc", {"action": "NetrJobAdd"}, "a task"),
        ("dce_rpc", {"action": "ExecMethodAsync"}, "WMI"),
        ("dce_rpc", {"action": "Invoke"}, "DCOM"),
        ("http", WINRM, "WinRM"),
        ("smb_files", {"name": r"\\pc\c$", "detail": r"Temp\a.DLL"}, "a program"),
        ("smb_files", {"detail": r"\Windows\a.exe"}, "a program"),
    ],
)
def test_running_code_on_one_host_is_enough(log, columns, words):
    (found,) = findings(events(log, times(3, 1), **columns))
    assert (found.family, found.src, found.dst) == ("lateral", CLIENT, SERVER)
    assert words in found.sentence


@pytest.mark.parametrize(
    ("log", "columns"),
    [
        ("dce_rpc", {"action": "NetrShareEnum"}),
        ("dce_rpc", {"action": "QueryServiceStatus"}),
        ("dce_rpc", {"action": "ExecQuery"}),
        ("http", {**WINRM, "outcome": FAILED}),
        ("http", {**WINRM, "detail": "/wsman/SubscriptionManager/WEC"}),
        ("smb_files", {"name": r"\\files\software", "detail": r"Windows\setup.exe"}),
        ("smb_files", {"name": r"\\files\print$", "detail": "driver.dll"}),
        ("smb_files", {"name": r"\\pc\C$", "detail": "notes.txt"}),
    ],
)
def test_ordinary_calls_and_files_are_quiet(log, columns):
    assert not findings(events(log, times(3, 1), **columns))


def test_a_prelude_in_the_same_connection_gives_a_call_or_a_file_its_meaning():
    calls = {"action": ["DRSDomainControllerInfo", "DRSGetNCChanges"]}
    assert named(events("dce_rpc", times(2, 1), **calls)) == MOVING
    assert not findings(events("dce_rpc", times(2, 1), uid=["C1", "C2"], **calls))

    mapping = events("smb_mapping", [START], name=r"\\pc\ADMIN$", uid="C1")
    assert named(mapping, events("smb_files", [START + 1], detail="a.exe", uid="C1")) == MOVING
    assert not findings(mapping, events("smb_files", [START + 1], detail="a.exe", uid="C2"))


def fan_out(hosts, port, sent, received, src=CLIENT, start=START, **columns):
    targets = ("10.1.0.1", np.arange(hosts))
    return sessions(times(hosts, 30, start), src, targets, port, sent, received, **columns)


@pytest.mark.parametrize(
    ("hosts", "port", "sent", "received"),
    [(3, 445, 50_000, 900), (12, 445, 4000, 4000), (3, 5986, 9000, 9000), (5, 3389, 1e5, 1e6)],
)
def test_a_fan_out_names_every_target(hosts, port, sent, received):
    assert not findings(fan_out(hosts - 1, port, sent, received))
    found = findings(fan_out(hosts + 4, port, sent, received))
    targets = {target for finding in found for target in (*finding.targets, finding.dst)}
    assert targets == {f"10.1.0.{1 + number}" for number in range(hosts + 4)}


def test_probes_and_outsiders_are_no_fan_out():
    assert not findings(fan_out(50, 445, 0, 0), fan_out(50, 3389, 1e5, 1e6, src="203.0.113.7"))


def test_saving_to_the_servers_that_others_use_is_no_fan_out():
    readers = [fan_out(5, 445, 4000, 9000, src=f"10.0.2.{number}") for number in (1, 2, 3)]
    assert not findings(*readers, fan_out(5, 445, 1e6, 900, start=START + 999))


def test_ssh_and_replication_are_news_only_from_a_newcomer():
    def work(src, start):
        secrets = events("dce_rpc", [start], src, action="DRSGetNCChanges")
        return fan_out(9, 22, 50_000, 9000, src, start), secrets

    known = [*work("10.0.5.1", START), *work("10.0.5.1", START + 2 * DAY)]
    assert not findings(*known)
    for new in work(CLIENT, START + 2 * DAY):
        assert named(*known, new) == MOVING


def test_a_newcomer_is_still_news_on_the_next_day_but_not_after_a_week():
    days = np.array([2, 3.5, 9])
    calls = events("dce_rpc", START + DAY * days, dst=(SERVER, [0, 1, 2]), action="CreateServiceW")
    found = findings(events("dns", [START]), calls)
    assert [finding.dst for finding in found] == ["10.0.0.9", "10.0.0.10"]


def test_an_administrator_on_one_vlan_excuses_nobody_on_another():
    calls = events("dce_rpc", times(3, DAY), action="CreateServiceW", vlan=[1, 1, 2])
    assert [finding.vlan for finding in findings(calls)] == [1, 2]


def test_zerologon_is_named_and_a_broken_machine_account_is_not():
    def tries(n, every):
        return events("dce_rpc", times(n, every), action="NetrServerAuthenticate3")

    assert "Zerologon" in findings(tries(100, 0.01))[0].sentence
    assert not findings(tries(100, 30)) and not findings(tries(8, 0.01))
    assert named(tries(8, 0.01), events("dce_rpc", [START + 1], action="NetrServerPasswordSet2"))


@pytest.mark.parametrize("conn_alone", [False, True])
@pytest.mark.parametrize(
    ("seed", "work"), list(enumerate(dict.fromkeys(a[0] for a in company.ADMINISTRATORS.values())))
)
def test_a_company_week_tells_only_of_the_first_day_and_of_a_newcomer(seed, work, conn_alone):
    week = company.week(seed, newcomer_does=work)
    found = Watcher().take(replace(week, events=None) if conn_alone else week)
    first_day = Counter(finding.src for finding in found if finding.ts < START + DAY)
    assert first_day.keys() <= company.ADMINISTRATORS.keys()
    assert {finding.src for finding in found if finding.ts >= START + DAY} == {company.NEWCOMER}
