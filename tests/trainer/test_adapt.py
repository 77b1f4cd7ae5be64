from collections import Counter
from dataclasses import replace

import pytest

from nids_plugin.api import scan_flows
from nids_plugin.errors import NidsError
from nids_plugin.model.bundle import load_bundle
from nids_plugin.readers import Problems
from nids_trainer import adapt as adapting
from nids_trainer.adapt import adapt, check_recall, survey
from testkit.builders import START, calm, flood, guessing, mix, write_conn_log


def backup_job(start):
    """Logs in over SSH every few seconds, just as a password guesser would."""
    return guessing(400, "10.0.1.9", "10.0.0.22", start)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    path = write_conn_log(
        tmp_path_factory.mktemp("site") / "conn.log", mix(calm(), backup_job(START))
    )
    return survey([path], load_bundle("conn"), (), Problems())


def test_silences_the_sites_own_traffic_and_still_names_attacks(site, tmp_path, monkeypatch):
    assert [notice.src for notice in site.notices] == ["10.0.1.9"]
    # A model this small cannot match the shipped one's recall, so only its floor is tested here.
    monkeypatch.setattr(adapting, "_PROBES", 2)
    monkeypatch.setattr(adapting, "_MAY_LOSE", 3)
    adapt(site, load_bundle("conn"), tmp_path / "model", epochs=2, episodes=40)

    later = START + 86400
    log = mix(calm(seed=1, start=later), backup_job(later), flood(start=later + 60))
    notices = scan_flows([log], model=tmp_path / "model").notices
    assert [notice.note for notice in notices] == ["NIDS::Flood"]


def test_a_model_that_lost_a_family_is_refused():
    before = Counter(scan=30, flood=30)
    check_recall(before, Counter(scan=28, flood=29))
    with pytest.raises(NidsError, match=r"no model was written.*flood 12 \(was 30\)"):
        check_recall(before, Counter(scan=30, flood=12))


def test_an_unknown_incident_is_named(site, tmp_path):
    with pytest.raises(NidsError, match="no incident abc"):
        adapt(site, load_bundle("conn"), tmp_path, attacks=["abc"])


def test_too_few_flows_and_other_profiles_are_refused(tmp_path):
    path, bundle = write_conn_log(tmp_path / "conn.log", calm(30)), load_bundle("conn")
    with pytest.raises(NidsError, match="at least 200 flows"):
        survey([path], bundle, (), Problems())
    with pytest.raises(NidsError, match="fits conn models"):
        survey(
            [path],
            replace(bundle, manifest=replace(bundle.manifest, profile="flow")),
            (),
            Problems(),
        )
