"""What a notice says."""

import numpy as np
import pytest

from nids_plugin.detector.incidents.parties import community_id
from nids_plugin.flows import ICMP, TCP, address_halves
from nids_plugin.output.to_eve import as_alert
from nids_plugin.units import HOUR
from testkit.builders import START, calm, flood, guessing, mix, sweep
from tests.plugin.detector.test_core import run


def test_a_live_incident_ends_with_its_final_counts():
    first, last = run(mix(guessing(243), calm(300, seconds=HOUR)))
    assert (first.ended, last.ended, last.repeat) == (False, True, 1)
    assert first.incident == last.incident and first.n < last.n == 243
    assert (last.first_seen, last.last_seen) == pytest.approx((START, START + 600), abs=1)


def test_a_stored_log_gives_one_notice_that_says_it_all():
    (notice,) = run(mix(guessing(243), calm(300, seconds=HOUR)), hindsight=True)
    assert (notice.n, notice.ended, notice.repeat, notice.targets) == (243, True, 0, ("10.0.0.22",))


def test_targets_are_listed_up_to_a_hundred_and_the_rest_counted():
    (notice,) = run(sweep(250), hindsight=True)
    assert (len(set(notice.targets)), notice.more_targets) == (100, 150)


def test_a_flood_lists_its_largest_sources():
    log = flood()
    log.rows["src_lo"][::5] = address_halves("192.0.2.1")[1]
    log.rows["src_lo"][1::10] = address_halves("192.0.2.2")[1]
    (notice,) = [n for n in run(log, hindsight=True) if n.note == "NIDS::Flood"]
    assert notice.src is None and notice.sources[:2] == ("192.0.2.1", "192.0.2.2")


def test_the_sample_flows_have_the_notices_port():
    log = sweep()
    log.rows["dst_port"][6] = 139
    notice = run(log)[0]
    ports = dict(zip(log.uid.to_pylist(), log.rows["dst_port"].tolist(), strict=True))
    assert {ports[uid] for uid in notice.uids} == {notice.p} == {445}


def test_says_when_probes_are_icmp():
    log = sweep()
    log.rows["proto"], log.rows["src_port"], log.rows["dst_port"] = ICMP, 8, 0
    (notice,) = run(log, hindsight=True)
    assert notice.msg.startswith("10.0.0.5 sent ICMP probes to 200 hosts")


def test_the_community_id_is_the_specifications():
    found = community_id(TCP, "128.232.110.120", "66.35.250.204", 34855, 80)
    assert found == "1:LQU9qZlK+B5F3KDmev6m5PMibrg="


@pytest.mark.parametrize(("src", "severity"), [("203.0.113.7", 2), ("10.0.0.7", 1)])
def test_an_eve_alert_carries_the_same(src, severity):
    log = guessing(src=src)
    (notice,) = run(log, hindsight=True)
    alert = as_alert(notice)
    sample = log.rows[np.array(log.uid.to_pylist()) == notice.uid][0]
    assert alert["community_id"] == community_id(TCP, src, "10.0.0.22", int(sample["src_port"]), 22)
    assert alert["alert"]["severity"] == severity
    for name in ("targets", "first_seen", "last_seen", "ended", "priority"):
        assert alert["nids"][name] == getattr(notice, name) is not None
