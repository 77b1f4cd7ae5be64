import numpy as np
import pytest

from testkit import builders
from testkit.events import CLIENT, OUTSIDER, RESOLVER, findings, lookups, named, times

TUNNELLING = {("dns_tunnel", CLIENT)}


def dns(n, packets, query, reply, src=CLIENT, dst=RESOLVER, every=1, **columns):
    columns = {"dst_packets": packets, "dst_bytes": packets * (28 + reply), **columns}
    return builders.flows(
        times(n, every), src, dst, proto=17, dst_port=53,
        src_packets=packets, src_bytes=packets * (28 + query), **columns,
    )  # fmt: skip


@pytest.mark.parametrize(
    "flows", [dns(1, 300, 200, 220), dns(1, 3000, 45, 400), dns(300, 1, 200, 9)]
)
def test_flows_that_carry_more_than_look_ups_are_a_tunnel(flows):
    assert named(flows) == TUNNELLING


@pytest.mark.parametrize(
    "flows",
    [
        dns(1, 50_000, 45, 140),  # a forwarder that keeps its socket
        dns(1, 5000, 300, 0, dst_packets=0, dst_bytes=0),  # a flood
        dns(1, 5000, 40, 3000, src=OUTSIDER),  # reflection off the site's server
        dns(5000, 1, np.where(np.arange(5000) % 10, 45, 200), 150, every=0.1),
    ],
)
def test_other_busy_flows_are_not(flows):
    assert not findings(flows)


def test_an_open_flows_rows_count_its_requests_once():
    rows = dns(3, np.array([200, 400, 600]), 200, 200, every=0, duration=[60, 120, 180])
    rows.rows["open"], rows.rows["update"] = [1, 1, 0], [0, 1, 1]
    assert [finding.n for finding in findings(rows)] == [200, 200, 200]


def test_a_resolver_that_passes_them_on_is_not_named():
    relayed = dns(300, 1, 200, 200, src=RESOLVER, dst=OUTSIDER)
    assert named(dns(300, 1, 200, 200), relayed) == TUNNELLING


def test_where_the_names_are_logged_they_decide():
    assert not findings(dns(300, 1, 200, 200), lookups(["www.example.org"] * 300))
