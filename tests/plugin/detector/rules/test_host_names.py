import numpy as np

from nids_plugin.detector.rules import host_names
from nids_plugin.events import FAILED
from testkit.builders import START
from testkit.events import CLIENT, OUTSIDER, Watcher, events, stream, times


def rules_after(*parts):
    watcher = Watcher()
    watcher.take(stream(*parts))
    return watcher.rules


def test_each_log_gives_a_name_on_its_own_vlan():
    rules = rules_after(
        events("dhcp", [START], agent="Anna-Laptop", vlan=1),
        events("kerberos", [START], user="PC7$/EXAMPLE.ORG", vlan=2),
        events("ntlm", [START], agent="PC8", vlan=3),
    )
    names = [rules.host_name(CLIENT, vlan) for vlan in range(4)]
    assert names == [None, "anna-laptop", "pc7", "pc8"]


def test_weak_and_hostile_claims_change_nothing():
    rules = rules_after(
        events("dhcp", times(2, 1), agent=["desk", "<b>\x1b[2J"]),
        events("ntlm", [START + 2], agent="other"),
        events("kerberos", [START + 3], user="DC1$/EXAMPLE.ORG", outcome=FAILED),
        events("kerberos", [START + 4], user="anna/EXAMPLE.ORG"),
        events("ntlm", [START + 5], OUTSIDER, agent="stranger"),
    )
    assert (rules.host_name(CLIENT), rules.host_name(OUTSIDER)) == ("desk", None)


def test_a_name_can_be_asked_for_as_it_was_at_an_earlier_time():
    rules = rules_after(events("dhcp", [START + 5, START + 15], agent=["old", "new"]))
    assert [rules.host_name(CLIENT, 0, ts) for ts in times(3, 10)] == [None, "old", "new"]


def test_the_longest_silent_host_makes_room(monkeypatch):
    monkeypatch.setattr(host_names, "_HOSTS_KEPT", 5)
    rules = rules_after(events("dhcp", times(9, 1), (CLIENT, np.arange(9)), agent="pc"))
    assert len(rules.save()["host_names"]) == 5 and rules.host_name(CLIENT) is None
