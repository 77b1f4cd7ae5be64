import numpy as np
import pytest

from nids_plugin.api import scan_flows
from nids_plugin.features.maker import FeatureMaker
from nids_plugin.flows import LOCAL, REMOTE, address_halves
from testkit.builders import START, beacon, flood, flows, mix, scan

TALK = {"dst_port": 443, "src_packets": 9, "src_bytes": 2000, "dst_packets": 9, "dst_bytes": 9000}


def as_zeek_6(log):
    """It calls every public address remote, unless Site::local_nets is set."""
    log.rows["src_local"] = log.rows["dst_local"] = REMOTE
    return log


def browsing(host, n=200):
    """To 20 parts of the Internet."""
    log = flows(START + np.arange(n), (host, np.arange(n) % 5), host, **TALK)
    servers = [f"2a0{k % 10}:{k}::1" if ":" in host else f"{20 + k}.1.1.1" for k in range(20)]
    for side, values in zip(
        ("hi", "lo"), zip(*map(address_halves, servers), strict=True), strict=True
    ):
        log.rows[f"dst_{side}"] = np.resize(np.array(values, np.uint64), n)
    return as_zeek_6(log)


@pytest.mark.parametrize(
    ("host", "network"),
    [("198.51.100.23", "198.51.100.0/24"), ("2001:db8:1:2::9", "2001:db8:1:2::/64")],
)
def test_the_side_that_talks_with_the_whole_internet_is_home(host, network):
    describe = FeatureMaker()
    rows = describe(browsing(host)).rows[20:]
    assert describe.home.worked_out() == [network]
    assert (rows["src_local"] == LOCAL).all() and (rows["dst_local"] == REMOTE).all()


def test_a_public_hosts_beacon_is_found_with_no_setting():
    result = scan_flows(
        [mix(browsing("198.51.100.20"), as_zeek_6(beacon(src="198.51.100.23", start=START + 200)))]
    )
    assert {(n.note, n.src) for n in result.notices} == {
        ("NIDS::Command_And_Control", "198.51.100.23")
    }
    assert result.home_networks == ["198.51.100.0/24"]


def test_named_networks_win_over_the_log_and_nothing_is_added():
    log = mix(browsing("192.0.2.1", 40), as_zeek_6(beacon(src="198.51.100.23", start=START + 200)))
    result = scan_flows([log], local_nets=["198.51.100.0/24"])
    assert [n.note for n in result.notices] == ["NIDS::Command_And_Control"]
    assert result.home_networks == []


def test_neither_a_scanner_nor_the_victim_of_forged_packets_comes_home():
    sweep = scan(3000, "203.0.113.5", ("198.51.0.0", 20 * np.arange(3000)))
    describe = FeatureMaker()
    describe(as_zeek_6(mix(sweep, flood(dst="192.0.2.80"))))
    assert describe.home.worked_out() == []


def test_says_so_when_it_cannot_tell():
    log = as_zeek_6(flows(START + 60 * np.arange(300), "198.51.100.23", "203.0.113.7", **TALK))
    (notice,) = scan_flows([log]).notices
    assert notice.note == "NIDS::Sensor_Fault" and "--local-nets" in notice.msg
