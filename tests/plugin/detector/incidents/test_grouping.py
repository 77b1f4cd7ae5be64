"""What is an incident of its own, and what is added to one."""

import numpy as np
import pytest

from nids_plugin.api import scan_flows
from nids_plugin.detector.allowlist import AllowList
from nids_plugin.units import HOUR, MINUTE
from testkit.builders import START, beacon, calm, guessing, mix, scan, sweep
from tests.plugin.detector.test_core import run


def firsts(*parts, **options):
    return [n for n in run(mix(*parts, calm(300, seconds=HOUR)), **options) if not n.repeat]


def test_a_second_victim_is_told_as_fast_as_the_first():
    first, second = firsts(guessing(), guessing(dst="10.0.0.23", start=START + 300))
    assert (first.dst, second.dst) == ("10.0.0.22", "10.0.0.23")
    assert second.ts - first.ts == pytest.approx(300, abs=20)


def test_two_victims_at_once_are_both_named():
    notices = firsts(guessing(), guessing(dst="10.0.0.23", seed=1))
    assert {target for n in notices for target in n.targets} == {"10.0.0.22", "10.0.0.23"}


def test_muting_one_controller_leaves_the_other():
    both = beacon(), beacon(dst="198.18.7.7", port=7022, start=START + 900)
    assert [n.dst for n in firsts(*both)] == ["203.0.113.66", "198.18.7.7"]
    allow = AllowList.from_settings([{"dst": "203.0.113.66", "reason": "our agent"}])
    assert [n.dst for n in firsts(*both, allow=allow)] == ["198.18.7.7"]


@pytest.mark.parametrize("by_host", [False, True])
def test_a_sweep_of_many_ports_on_many_hosts_is_one_incident(by_host):
    step = np.arange(5000)
    host, port = divmod(step, 50) if by_host else divmod(step, 100)[::-1]
    log = scan(5000, dst=("10.0.16.1", host), seconds=10)
    log.rows["dst_port"] = 1 + 7 * port
    (notice,) = run(log, hindsight=True)
    assert (notice.dst, notice.p, len(notice.targets)) == (None, None, 100)


def test_a_host_that_sweeps_all_along_is_told_again_for_a_new_victim_or_port():
    all_along = sweep(1000, seconds=HOUR)
    ports, hosts = scan(start=START + 1800), sweep(port=22, start=START + 2400, first="10.0.32.1")
    notices = firsts(all_along, ports, hosts)
    assert [(n.dst, n.p) for n in notices] == [(None, 445), ("10.0.0.9", None), (None, 22)]
    assert notices[1].ts < START + 1800 + MINUTE


def test_past_a_few_victims_the_rest_share_an_incident_that_names_them_all():
    victims = [f"10.0.9.{n}" for n in range(1, 21)]
    scans = [scan(100, dst=victim, start=START + 30 * n) for n, victim in enumerate(victims)]
    notices = run(mix(*scans, calm(300, seconds=HOUR)))
    assert len({n.incident for n in notices}) == 4
    assert {target for n in notices for target in n.targets} == set(victims)


def test_hosts_that_do_the_same_are_one_incident_and_a_later_one_is_news():
    fleet = [sweep(60, f"10.0.2.{n}", start=START + n, seconds=600) for n in range(1, 9)]
    notices = run(mix(*fleet, sweep(60, "10.0.2.99", start=START + 500)), hindsight=True)
    shared, late = ({a for n in notices if n.incident == i for a in (n.src, *n.sources)}
                    for i in dict.fromkeys(n.incident for n in notices))  # fmt: skip
    assert shared == {f"10.0.2.{n}" for n in range(1, 9)}
    assert late == {"10.0.2.99"}


def test_a_host_that_later_calls_a_reported_controller_gets_its_own_notice():
    notices = firsts(beacon(), beacon(src="10.0.1.4", start=START + 1500))
    assert [n.src for n in notices] == ["10.0.1.3", "10.0.1.4"]


def test_the_same_addresses_on_two_vlans_are_two_incidents():
    one, other = scan(200), scan(200)
    one.rows["vlan"], other.rows["vlan"] = 10, 20
    notices = run(mix(one, other), hindsight=True)
    assert sorted((n.vlan, n.n) for n in notices) == [(10, 200), (20, 200)]
    assert all(n.msg.endswith(f"on VLAN {n.vlan}") for n in notices)


def test_thousands_of_outside_sweepers_share_an_incident():
    sweepers, probes = 4000, 30
    log = sweep(sweepers * probes, seconds=600)
    log.rows["src_lo"] += (1 << 24) + 257 * (np.arange(len(log), dtype="u8") % sweepers)
    log.rows["dst_lo"] = log.rows["dst_lo"][0] + np.random.default_rng(0).integers(
        0, 60_000, len(log), "u8"
    )
    assert 1 <= len({n.incident for n in scan_flows([log]).notices}) <= 4
