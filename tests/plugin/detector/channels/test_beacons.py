import numpy as np
import pytest

from nids_plugin.events import HAS_REFERRER, SELF_SIGNED
from nids_plugin.units import DAY, HOUR, MINUTE
from testkit.builders import START, calm, mix
from testkit.channels import (
    DOMAIN,
    Watcher,
    answer,
    browsing,
    findings,
    leads,
    office,
    polls,
    timer,
    transfer,
    within,
)  # fmt: skip
from testkit.events import CLIENT, OUTSIDER, SERVER

WELL_KNOWN = "www.wikipedia.org"


def tls(ts, name=DOMAIN, **columns):
    flows = polls(ts, **columns)
    return answer(name), flows, within(flows, "ssl", name=name)


def told(*parts):
    return {(f.family, f.src, f.domain or f.dst) for f in findings(*parts)}


@pytest.mark.parametrize("jitter", [0, 0.2, 0.5])
def test_a_beacon_every_minute_is_reported_within_30_minutes(jitter):
    ts = timer(60, MINUTE, jitter)
    with_names, conn_alone = findings(*tls(ts))[0], findings(office(), polls(ts))[0]
    assert (with_names.family, with_names.src, with_names.domain) == ("c2", CLIENT, DOMAIN)
    assert (conn_alone.dst, conn_alone.port, conn_alone.domain) == (OUTSIDER, 443, None)
    assert max(with_names.ts, conn_alone.ts) - START < 30 * MINUTE


def test_a_finding_says_what_and_why_and_counts_each_connection_once():
    found = findings(*tls(timer(200, MINUTE)))
    assert f"{CLIENT} checked in with {DOMAIN} ({OUTSIDER}:443)" in found[0].sentence
    assert "about every 60 s" in found[0].sentence and "fit one timer" in found[0].why
    assert 190 <= sum(finding.n for finding in found) <= 200
    assert len(found) < 25 and found[0].uids


def test_hours_apart():
    assert told(office(), *tls(timer(30, 3 * HOUR, 0.3))) == {("c2", CLIENT, DOMAIN)}


def test_rows_out_of_order():
    flows = polls(timer(90, MINUTE))
    late = flows.rows["ts"] + np.random.default_rng(0).uniform(0, 4 * MINUTE, len(flows))
    watcher = Watcher()
    watcher.take(office())
    assert watcher.take(flows.take(np.argsort(late)))


def test_through_a_proxy_the_client_is_named_and_not_the_proxy():
    ts = timer(60, MINUTE)
    asked = polls(ts, dst=SERVER, dst_port=3128)
    connects = within(asked, "http", name=DOMAIN, action="CONNECT")
    found = findings(asked, connects, *tls(ts + 0.1, src=SERVER))
    assert {(f.src, f.domain) for f in found} == {(CLIENT, DOMAIN)}
    assert f"through the proxy {SERVER}" in found[0].sentence


def test_requests_inside_a_connection_that_has_not_ended():
    connection = polls(timer(40, 20, 0.3), dst_port=80, src_port=50000)
    requests = within(connection, "http", name=OUTSIDER, action="POST", sent=400, received=90)
    assert told(requests) == {("c2", CLIENT, OUTSIDER)}


def test_rotating_over_addresses_is_one_incident():
    ts = timer(400, MINUTE, 0.2)
    addresses = (OUTSIDER, np.random.default_rng(0).integers(0, 12, len(ts)))
    assert told(*tls(ts, dst=addresses)) == {("c2", CLIENT, DOMAIN)}
    nameless = findings(office(), polls(ts, dst=addresses))
    assert len({f.dst for f in nameless}) == 1 and len({f.targets for f in nameless}) > 3


def test_a_list_of_controllers_gives_three_incidents_at_most():
    flows = polls(timer(600, MINUTE), dst=(OUTSIDER, np.arange(600) // 60), dst_port=4711)
    found = findings(office(), flows)
    assert len({address for f in found for address in (f.dst, *f.targets)}) == 10
    assert len({f.dst for f in found}) <= 3


def test_a_controller_inside_needs_more_than_a_timer():
    def requests(jitter, **columns):
        flows = polls(timer(100, MINUTE, jitter), dst=SERVER, dst_port=80)
        return flows, within(flows, "http", name=SERVER, action="GET", **columns)

    assert told(*requests(0.3, agent="Mozilla/5.0")) == {("c2", CLIENT, SERVER)}
    assert not told(office(), *requests(0, agent="curl/8"))  # a health check


def test_a_borrowed_name_is_reported_by_its_address():
    flows = polls(timer(100, MINUTE, 0.3))
    handshakes = within(flows, "ssl", name=WELL_KNOWN, flags=SELF_SIGNED)
    assert told(*browsing(), flows, handshakes) == {("c2", CLIENT, OUTSIDER)}


def test_a_long_connection():
    shell = transfer(900e3, received=70e3, duration=5 * HOUR, dst_port=4711)
    assert told(shell) == {("c2", CLIENT, OUTSIDER)}
    for harmless in ({"dst_port": 443}, {"dst_port": 8883}, {"dst_port": 4711, "proto": 17}):
        assert not told(office(), transfer(900e3, received=70e3, duration=5 * HOUR, **harmless))
    assert not told(office(), transfer(70e3, received=70e3, duration=DAY, dst_port=4711))


def test_an_update_check_is_quiet_and_a_lead():
    parts = office(), *tls(timer(1000, MINUTE), WELL_KNOWN)
    assert not told(*parts)
    best = leads(*parts)[0]
    assert (best.kind, best.domain) == ("beacon", WELL_KNOWN) and best.score < 0.5
    assert "but the domain is well known" in best.why


def test_an_agent_on_many_hosts_is_quiet():
    agents = [polls(timer(300, MINUTE, 0.2, seed=i), f"10.0.3.{i}") for i in range(10)]
    assert not told(office(), *agents)


def test_a_missing_log_is_not_suspicious():
    slow = polls(timer(600, 5 * MINUTE))
    assert not told(office(), slow)
    assert told(office(), *browsing(), slow) == {("c2", CLIENT, OUTSIDER)}


def test_a_page_that_refreshes_itself_is_quiet():
    flows = polls(timer(100, MINUTE), dst_port=80)
    assert not told(flows, within(flows, "http", name=DOMAIN, flags=HAS_REFERRER))


def test_keep_alives_that_the_sensor_cut_apart_are_quiet():
    assert not told(office(), *browsing(), polls(timer(300, 302), state="OTH", dst_port=4711))


def test_random_visits_are_quiet():
    visits = START + np.cumsum(np.random.default_rng(0).exponential(MINUTE, 3000))
    assert not told(mix(calm(3000, seconds=DAY), polls(visits)))


def test_a_controller_that_is_down_is_a_lead():
    tries = polls(timer(300, MINUTE), state="S0", dst_port=4711, dst_packets=0, dst_bytes=0)
    tries.rows["src_packets"], tries.rows["src_bytes"] = 3, 156
    assert not told(office(), tries)
    best = leads(office(), tries)[0]
    assert best.dst == OUTSIDER and "no connection has succeeded" in best.why
