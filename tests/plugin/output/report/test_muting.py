from dataclasses import replace

import numpy as np
import pytest

from nids_plugin.api import scan_flows
from nids_plugin.settings import load_settings
from nids_plugin.units import DAY, HOUR
from testkit import builders
from testkit.builders import START
from testkit.notices import C2, CROWD, NOTICES, SCAN, ids, incidents, report, told, write

INSIDER = told("Brute_Force", "10.0.0.66", "10.0.0.22", 22, name="1", priority="high")
OUTSIDERS = told(
    "Brute_Force", None, "10.0.0.22", 22, name="2", priority="medium",
    sources=("192.0.2.1", "192.0.2.2"),
)  # fmt: skip
SWEEP = told("Scan", "10.0.0.5", None, 445, name="3", targets=("10.0.0.1",), more_targets=200)
PORTS = told("Scan", "10.0.0.5", "10.0.0.9", name="4")
FLOOD = told("Flood", None, "10.0.0.80", 80, name="5", priority="medium", sources=("192.0.2.9",))
BEACON = told("Command_And_Control", "10.0.0.5", "10.0.0.3", 3128, name="6", domain="a.test")
ALL = [
    INSIDER, OUTSIDERS, SWEEP, PORTS, FLOOD, BEACON,
    told("Scan", "10.0.0.5", "10.0.0.9", name="7", start=DAY),
    told("Scan", "10.0.0.5", "10.0.0.9", name="8", start=-DAY),
    told("Flood", "10.0.0.66", "10.0.0.80", 80, name="9", priority="high"),
    told("Lateral_Movement", "10.0.0.5", "10.0.0.9", 135, name="b"),
    told("DNS_Tunnel", "10.0.0.5", "10.0.0.1", 53, name="c", domain="c.test"),
    told("DNS_Tunnel", "10.0.0.5", "10.0.0.1", 53, name="d", domain="d.test"),
    told("Scan", "10.0.0.7", "10.0.0.9", 80, name="e", sources=("10.0.0.7", "10.0.0.8"), repeat=2),
    replace(BEACON, domain="b.test", incident="0" * 16),
]  # fmt: skip


@pytest.fixture
def mute(tmp_path):
    """Adds the entries that the report offers to a settings file."""

    def add(notices, *names):
        log, settings = write(tmp_path / "notice.log", notices), tmp_path / "nids.toml"
        options = [part for name in names for part in ("--allow", name)]
        settings.write_text('engine = "onnx"' + report(log, *options, stdout=True))
        return log, settings

    return add


@pytest.mark.parametrize(
    ("notices", "name"), [(ALL, n.incident[0]) for n in ALL] + [(NOTICES, n) for n in "abc"]
)
def test_the_offered_entry_mutes_that_incident_alone(mute, notices, name):
    log, settings = mute(notices, name)
    assert set(ids(log)) - set(ids(log, "--config", settings)) == {name}
    assert "1 more muted by the allow-list" in report(log, "--config", settings)
    assert "also hides" not in settings.read_text()


def test_outside_guessers_never_hide_an_insider_even_when_they_cannot_be_listed(mute):
    log, settings = mute([INSIDER, replace(OUTSIDERS, repeat=3)], "2")
    assert 'src = "outside"' in settings.read_text()
    assert ids(log, "--config", settings) == "1"


def test_what_else_an_entry_hides_is_listed(mute):
    same_time = told("Scan", "10.0.0.5", "10.0.7.7", 445, name="a")
    log, settings = mute([SWEEP, PORTS, same_time], "3")
    assert "# It also hides 1 other incident: aaaaaaaa\n" in settings.read_text()
    assert {i["id"][0]: i["hides"] for i in incidents(log)}["3"] == ["aaaaaaaa"]
    assert ids(log, "--config", settings) == "4"


def test_an_entry_that_names_everything_lasts(mute):
    log, settings = mute([BEACON], "6")
    write(log, [replace(BEACON, last_seen=START + 400 * DAY)])
    assert ids(log, "--config", settings) == ""


def test_an_attack_that_is_not_told_by_its_port_is_muted_on_all(mute):
    assert "port" not in mute(ALL, "b")[1].read_text()


def test_a_scan_of_0_1_0_is_not_muted_for_ever(mute):
    log, settings = mute([SCAN], "a")
    write(log, [replace(SCAN, ts=START + 2 * DAY)])
    assert ids(log, "--config", settings) == "a"


def test_several_entries_at_once(mute):
    log, settings = mute(ALL, "1", "2,3", "1")
    assert len(load_settings(settings).allow) == 3
    assert set(ids(log)) - set(ids(log, "--config", settings)) == set("123")
    assert report(log, "--allow", "1", "--allow", "f", fails=True, stdout=True) == ""


@pytest.mark.parametrize("ports", ["49152-65535", "0-1023"])
def test_a_range_of_ports_does_not_cover_an_incident_of_many(tmp_path, ports):
    (tmp_path / "nids.toml").write_text(f'[[allow]]\nport = "{ports}"\nreason = "ours"')
    assert ids(write(tmp_path / "n", [PORTS]), "--config", tmp_path / "nids.toml") == "4"


def test_entries_that_0_1_0_offered_still_mute(tmp_path):
    (tmp_path / "nids.toml").write_text(
        f'[[allow]]\nnote = "{C2.note}"\nsrc = "{C2.src}"\ndst = "{C2.dst}"\n'
        'port = 443\nreason = "x"\n'
        f'[[allow]]\nnote = "{CROWD.note}"  # from any source\nport = 22\nreason = "x"\n'
    )
    assert ids(write(tmp_path / "notice.log"), "--config", tmp_path / "nids.toml") == "a"


TRAFFIC = builders.mix(
    builders.calm(seconds=3 * HOUR),
    builders.scan(start=START + 100),
    builders.scan(start=START + 2 * HOUR),
    builders.guessing(src="10.0.0.66"),
    builders.flood(start=START + HOUR),
    *(builders.guessing(60, f"203.0.113.{n}", start=START + 200 * n, seed=n) for n in range(1, 7)),
)


def test_each_offered_entry_holds_when_the_traffic_is_scanned_again(mute):
    def told_apart(notices):
        return {(n.note, n.src, n.dst, n.ts // HOUR) for n in notices if not n.repeat}

    notices = scan_flows([TRAFFIC]).notices
    assert len(told_apart(notices)) >= 6
    for name in {notice.incident for notice in notices}:
        settings = mute(notices, name)[1]
        allow, listed = load_settings(settings).allow, settings.read_text()
        left = told_apart(scan_flows([TRAFFIC], allow=allow).notices)
        assert not left & told_apart(n for n in notices if n.incident == name)
        # An outside guesser may now be named in the place of the muted one.
        inside = [n for n in notices if n.incident[:8] not in listed and n.msg[:3] == "10."]
        assert left >= told_apart(inside)


def test_the_entry_for_a_named_beacon_mutes_the_model_as_well_as_the_rule(mute, tmp_path):
    calls = builders.flows(
        START + 60 * np.arange(300), "10.0.1.77", "203.0.113.200", "c2", dst_port=4444,
        duration=0.2, src_packets=5, src_bytes=420, dst_packets=4, dst_bytes=260,
    )  # fmt: skip
    notices = [replace(notice, domain="a.test") for notice in scan_flows([calls]).notices]
    allow = load_settings(mute(notices, notices[0].incident)[1]).allow
    assert scan_flows([calls], allow=allow).notices == []


def test_two_domains_at_one_address_are_muted_apart(mute):
    direct = replace(BEACON, dst="192.0.2.1", targets=("192.0.2.1",), p=443)
    log, settings = mute([direct, replace(direct, domain="b.test", incident="7" * 16)], "6")
    assert ids(log, "--config", settings) == "7"


def test_an_entry_for_a_notice_of_0_1_0_covers_what_only_its_words_tell(mute):
    told_then = [
        replace(SCAN, src="10.0.0.5", dst="10.0.0.9", p=445,
                msg="10.0.0.5 probed 1,000 ports on 10.0.0.9 and 1 other host in 2 min; 99%"),
        replace(CROWD, src="10.0.0.66", dst="10.0.0.22", sources=(),
                msg="10.0.0.66 tried to log in to 10.0.0.22 port 22/tcp over 400 in 20 min"),
    ]  # fmt: skip
    other_service = builders.guessing(src="10.0.0.66", start=START + 600)
    other_service.rows["dst_port"] = 2222
    traffic = builders.mix(
        builders.scan(), builders.scan(dst="10.0.0.10", start=START + 120),
        builders.guessing(src="10.0.0.66"), other_service,
    )  # fmt: skip
    assert scan_flows([traffic]).notices
    allow = load_settings(mute(told_then, "a", "c")[1]).allow
    assert scan_flows([traffic], allow=allow).notices == []
