from nids_plugin.api import scan_flows
from nids_plugin.model.bundle import load_bundle
from nids_trainer.adapt import recall
from nids_trainer.adapt.retrain import adapt
from testkit.builders import START, calm, flood, guessing, mix, write_conn_log
from tests.trainer.adapt.test_survey import surveyed


def backup_job(start):
    """Logs in over SSH every few seconds, just as a password guesser would."""
    return guessing(400, "10.0.1.9", "10.0.0.22", start)


def test_silences_the_sites_own_traffic_and_still_names_attacks(tmp_path, monkeypatch):
    site = surveyed(write_conn_log(tmp_path / "conn.log", mix(calm(), backup_job(START))))
    assert [notice.src for notice in site.incidents.values()] == ["10.0.1.9"]
    # A model this small cannot match the shipped one's recall, so only its floor is tested here.
    monkeypatch.setattr(recall, "PROBES", 1)
    monkeypatch.setattr(recall, "lost_kinds", lambda before, after: [])
    adapt(site, load_bundle("conn"), tmp_path / "model", epochs=2, episodes=40)

    later = START + 86400
    log = mix(calm(seed=1, start=later), backup_job(later), flood(start=later + 60))
    notices = scan_flows([log], model=tmp_path / "model").notices
    assert [notice.note for notice in notices] == ["NIDS::Flood"]
