import numpy as np
import pytest

from nids_plugin.events import REPLY, UNKNOWN
from testkit.builders import START
from testkit.events import (
    CLIENT,
    NXDOMAIN,
    OUTSIDER,
    RESOLVER,
    encoded,
    findings,
    lookups,
    named,
    random_domains,
    wordy_domains,
)

GENERATING = {("dga", CLIENT)}


@pytest.mark.parametrize(
    ("names", "every"),
    [(random_domains(30), 0.1), (random_domains(30), 1200), (wordy_domains(80), 2)],
)
def test_generated_domains_are_named(names, every):
    found = findings(lookups(names, every, **NXDOMAIN))
    assert {(f.family, f.src, f.dst, f.domain) for f in found} == {("dga", CLIENT, RESOLVER, None)}


def test_browsing_does_not_hide_them():
    burst = lookups(random_domains(40), start=START + 7000, **NXDOMAIN)
    assert named(lookups(wordy_domains(2000), 5), burst) == GENERATING


def test_a_list_of_domains_with_its_dead_ones_is_quiet():
    dead = np.random.default_rng(0).permutation(random_domains(100) + wordy_domains(200, seed=1))
    assert not findings(lookups(wordy_domains(3000), 0.1), lookups(list(dead), 1, **NXDOMAIN))


@pytest.mark.parametrize(
    "queries",
    [
        lookups([name[:-4] for name in random_domains(99)], **NXDOMAIN),  # a browser's probes
        lookups([f"{name[:-4]}.lan" for name in random_domains(99)], **NXDOMAIN),
        lookups([f"{name[:-4]}.home.arpa" for name in random_domains(99)], **NXDOMAIN),
        lookups(encoded(99, 10), **NXDOMAIN),  # under the search domain
        lookups(random_domains(99), action="MX", **NXDOMAIN),
        lookups(random_domains(99), **{**NXDOMAIN, "status": 2}),  # an outage
        lookups(random_domains(3) * 99, **NXDOMAIN),
    ],
)
def test_other_failures_are_quiet(queries):
    assert not findings(queries)


def test_the_client_is_named_and_not_its_resolver():
    names = random_domains(99)
    relayed = lookups(names, src=RESOLVER, dst=OUTSIDER, start=START + 0.01, **NXDOMAIN)
    assert named(lookups(names, **NXDOMAIN), relayed) == GENERATING


def test_replies_that_are_logged_apart_count():
    names = random_domains(30)
    replies = lookups(names, start=START + 0.01, flags=REPLY, **NXDOMAIN)
    assert named(lookups(names, outcome=UNKNOWN), replies) == GENERATING
