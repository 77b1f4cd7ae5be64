import pytest

from nids_plugin.output.coverage import Coverage
from testkit.notices import HOSTILE, report, told, write

C2 = "Command_And_Control"


@pytest.fixture
def listed(tmp_path):
    def run(*notices, options=(), coverage=()):
        log = write(tmp_path / "notice.log", notices, coverage=coverage)
        return report(log, "--blocklist", *options, stdout=True).splitlines()

    return run


def test_outside_attackers_and_controllers_are_listed_once(listed):
    assert listed(
        told("Brute_Force", None, "10.0.0.22", 22, name="1", sources=("192.0.2.1", "2001:db8::7")),
        told("Web_Attack", "192.0.2.1", "10.0.0.80", 80, name="2"),
        told(C2, "10.0.0.5", "198.51.100.9", 443, name="3", domain="claimed.example"),
    ) == ["198.51.100.9", "192.0.2.1", "2001:db8::7"]


@pytest.mark.parametrize(
    "notice",
    [
        told("Flood", "192.0.2.1", "10.0.0.80", 80, name="1"),
        told("Scan", "192.0.2.1", "10.0.0.80", name="1"),
        told("Brute_Force", "192.0.2.1", "10.0.0.80", 5060, name="1", proto="udp"),
        told("Brute_Force", "10.0.0.5", "192.0.2.1", 22, name="1"),
        told("Brute_Force", "198.51.100.23", "10.0.0.9", 22, name="1", priority="high"),
        told(C2, "198.51.100.23", "10.1.2.7", 6767, name="1"),
        told(C2, "10.0.0.5", "192.0.2.53", 53, name="1"),
        told(C2, "10.0.0.5", "239.255.255.250", 1900, name="1"),
    ],
)
def test_never_a_source_that_may_be_forged_a_victim_a_resolver_or_our_own(listed, notice):
    assert listed(notice) == []


def test_a_victim_or_resolver_of_one_incident_is_spared_in_another(listed):
    assert not listed(
        told("Flood", "10.0.0.5", "192.0.2.1", 80, name="1"),
        told("Web_Attack", "192.0.2.1", "10.0.0.80", 80, name="2"),
        told(C2, "10.0.0.5", "192.0.2.53", 53, name="3"),
        told(C2, "10.0.0.5", "192.0.2.53", 443, name="4"),
    )


def test_home_networks_are_spared_whether_named_or_learnt(listed):
    beacon = told(C2, "10.0.0.5", "198.51.100.9", 443, name="1")
    assert not listed(beacon, options=["--local-nets", "198.51.100.0/24"])
    assert not listed(beacon, coverage=[Coverage(None, 9, home=("198.51.100.0/24",))])


def test_a_tunnel_gives_its_domain_and_neither_it_nor_made_up_names_their_resolver(listed):
    assert listed(
        told("DNS_Tunnel", "10.0.0.5", "192.0.2.53", 53, name="1", domain="tunnel.example"),
        told("DGA", "10.0.0.6", "192.0.2.54", 53, name="2"),
    ) == ["tunnel.example"]


def test_muted_incidents_are_left_out(listed, tmp_path):
    (tmp_path / "nids.toml").write_text('[[allow]]\ndst = "198.51.100.9"\nreason = "updates"')
    beacon = told(C2, "10.0.0.5", "198.51.100.9", 443, name="1")
    assert not listed(beacon, options=["--config", tmp_path / "nids.toml"])


def test_behind_a_resolver_or_a_proxy_the_domain_is_listed_if_it_is_one(listed):
    names = [
        "tunnel.example",
        HOSTILE.domain,
        "=cmd|x.test",
        "-rf.test",
        "co.uk",
        "10.0.0.1",
        "*.a.b",
    ]
    notices = [told(C2, "10.0.0.5", "192.0.2.53", 53, name=str(n), domain=name)
               for n, name in enumerate(names)]  # fmt: skip
    proxied = told(C2, "10.0.0.6", "10.0.0.3", 3128, name="a", domain="c2.example")
    assert sorted(listed(*notices, proxied)) == ["c2.example", "tunnel.example"]
