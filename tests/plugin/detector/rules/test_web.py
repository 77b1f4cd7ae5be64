import numpy as np
import pytest

from nids_plugin.events import INJECTION, TRAVERSAL
from testkit.events import CLIENT, OUTSIDER, events, findings, named, times


def requests(n, every, src=OUTSIDER, **columns):
    columns = {"action": "GET", "detail": "/", "status": 200, **columns}
    return events("http", times(n, every), src, **columns)


def pages(n):
    return [f"/page{number}" for number in range(n)]


@pytest.mark.parametrize(
    ("family", "traffic"),
    [
        ("web_attack", requests(5, 30, flags=INJECTION, uri_length=40 + np.arange(5))),
        ("web_attack", requests(12, 1, flags=TRAVERSAL, status=404, detail=pages(12))),
        ("web_attack", requests(200, 1, status=404, detail=pages(200))),
        ("flood", requests(3000, 0.01)),
        ("flood", requests(3000, 0.01, action="POST")),
        ("flood", requests(150, 0.1, agent=pages(150))),
    ],
)
def test_attacks_inside_one_connection_are_named(family, traffic):
    assert named(traffic) == {(family, OUTSIDER)}


@pytest.mark.parametrize(
    "traffic",
    [
        requests(500, 1, flags=INJECTION, uri_length=90),  # a dashboard's query
        requests(5, 1, flags=INJECTION, status=404, detail=pages(5)),  # a passing worm
        requests(500, 1, status=404),  # a missing icon
        requests(500, 1, status=np.tile([404, 200], 250), detail=pages(500)),  # a crawler
        requests(3000, 0.01, detail=pages(3000)),  # a mirror
        requests(300, 0.05, detail=pages(300), agent=pages(300)),  # a NAT
        requests(3000, 0.01, src=CLIENT, action="POST"),  # a log shipper
        requests(3000, 0.01, src=(OUTSIDER, np.arange(3000) % 40)),  # a popular page
    ],
)
def test_busy_and_clumsy_clients_are_quiet(traffic):
    assert not findings(traffic)
