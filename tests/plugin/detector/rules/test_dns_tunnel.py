import numpy as np
import pytest

from nids_plugin.events import REPLY, UNKNOWN
from testkit.builders import START
from testkit.events import (
    CLIENT,
    NXDOMAIN,
    OUTSIDER,
    RESOLVER,
    WORDS,
    encoded,
    events,
    findings,
    lookups,
    named,
    times,
    tunnel,
    wordy_domains,
)

TUNNELLING = {("dns_tunnel", CLIENT)}
TEXT = {"action": "TXT", "detail": "TXT 40 " + "x9" * 20}
UNANSWERED = {"outcome": UNKNOWN, "detail": ""}


def test_a_busy_tunnel_is_named_within_a_minute_and_counted():
    found = findings(tunnel(2000, every=1, domain="t.example.co.uk"))
    first = found[0]
    assert (first.src, first.dst, first.domain) == (CLIENT, RESOLVER, "example.co.uk")
    assert first.first_seen == START and first.ts < START + 60 and first.insider
    assert 1940 <= sum(finding.n for finding in found) <= 2000 and len(found) < 100


@pytest.mark.parametrize(
    ("n", "length", "every", "columns"),
    [
        (40, 12, 600, TEXT),  # a slow poll for commands
        (40, 10, 1, {"action": "NULL", "detail": ""}),
        (40, 60, 900, {}),  # a slow upload
        (40, 60, 5, NXDOMAIN),
        (40, 150, 5, UNANSWERED),
        (40, 60, 5, {"detail": "127.0.0.1"}),
        (400, 30, 60, {"action": "AAAA", "detail": "2001:db8::7"}),
        (1500, 12, 0.05, {}),  # a download, four bytes in each answer
    ],
)
def test_tunnels_of_other_shapes_are_named(n, length, every, columns):
    assert named(lookups(encoded(n, length), every, **columns)) == TUNNELLING


def test_a_tunnel_straight_to_its_server_has_no_domain():
    names = [f"tag.{name[:34]}" for name in encoded(60, 34, alphabet="hex")]
    first = findings(lookups(names, dst=OUTSIDER, **TEXT))[0]
    assert (first.domain, first.dst) == (None, OUTSIDER)


def _addresses(n):
    return np.random.default_rng(0).integers(1, 255, (n, 4))


HARMLESS = {
    "hashes that are not known": lookups(encoded(3000, 32, alphabet="hex"), 0.05, **NXDOMAIN),
    "hashes with a verdict in text": lookups(
        encoded(3000, 40, alphabet="hex"), 0.05, action="TXT", detail="TXT 13 1600000000 12"
    ),
    "long names with a block list's code": lookups(encoded(900, 140), 0.1, detail="127.0.1.8"),
    "addresses in a block list": lookups(
        ["{}.{}.{}.{}.k7x2q9zj4w.list.example.org".format(*a) for a in _addresses(2000)],
        action="TXT",
    ),
    "reverse look-ups": lookups(
        ["{}.{}.{}.{}.in-addr.arpa".format(*a) for a in _addresses(2000)], action="PTR"
    ),
    "mail keys": lookups(encoded(300, 20, "_domainkey.example.org"), **TEXT),
    "a bulk mailer's policies": lookups(encoded(900, 20), action="TXT", detail="TXT 9 v=spf1 mx"),
    "a bulk mailer's hosts": lookups(encoded(200, 10), action="MX", detail="mail.example.net"),
    "numbered records": lookups([f"as{64500 + n}.example.org" for n in range(200)], **TEXT),
    "a CDN's aliases": lookups(encoded(2000, 50), detail="edge.example.net,198.51.100.1"),
    "many plain names": lookups([f"{a}-{b}.example.org" for a in WORDS for b in WORDS], **TEXT),
    "popular domains": lookups(wordy_domains(3000), 0.1),
    "an inventory of the site": lookups(encoded(3000, 12), 0.1, detail="10.1.2.3"),
    "the same name": lookups(encoded(1, 150) * 500, **TEXT),
    "multicast DNS": tunnel(dst_port=5353),
    "outsiders at the site's name server": tunnel(src=OUTSIDER),
}


@pytest.mark.parametrize("kind", HARMLESS)
def test_other_uses_of_odd_names_are_quiet(kind):
    assert not findings(HARMLESS[kind])


def test_names_that_are_then_visited_are_hosts():
    names = encoded(300, 50)
    assert named(lookups(names)) == TUNNELLING
    assert not findings(lookups(names), events("ssl", times(300, 1) + 0.1, name=names))


def test_a_service_of_many_clients_is_quiet_but_hides_no_busy_tunnel():
    fleet = tunnel(900, every=10, src=("10.0.2.1", np.arange(900) % 9))
    assert named(fleet, tunnel(start=START + 999.5)) == TUNNELLING


def test_the_odd_names_of_a_resolvers_many_users_do_not_add_up():
    ordinary = lookups(["www.example.org"] * 60_000, 0.01)
    assert not findings(ordinary, lookups(encoded(400, 30), 60, start=START + 600))


@pytest.mark.parametrize(
    ("sends_from", "delay"), [(RESOLVER, 0.001), (RESOLVER, -0.001), ("fd00::53", 0.001)]
)
def test_the_client_is_named_and_not_its_resolver(sends_from, delay):
    relayed = tunnel(src=sends_from, dst=OUTSIDER, start=START + delay, vlan=2)
    assert named(tunnel(), relayed) == TUNNELLING


def test_a_resolver_is_named_where_its_clients_are_not_seen():
    assert named(tunnel(src=RESOLVER, dst=OUTSIDER)) == {("dns_tunnel", RESOLVER)}


def test_a_reply_that_is_logged_apart_decides_and_counts_once():
    def apart(names, **reply):
        queries = lookups(names, action="TXT", **UNANSWERED)
        return queries, lookups(names, start=START + 0.01, flags=REPLY, action="TXT", **reply)

    assert not findings(*apart(encoded(200, 140), detail="127.0.0.2"))
    assert 180 < sum(finding.n for finding in findings(*apart(encoded(200, 140)))) <= 201
    assert named(apart(encoded(200, 140))[0]) == TUNNELLING


def test_one_address_on_two_vlans_is_two_clients():
    assert not findings(tunnel(40, every=5, vlan=1 + np.arange(40) % 2))
    assert {finding.vlan for finding in findings(tunnel(vlan=7))} == {7}
