import pytest

from nids_plugin.api import scan_flows
from nids_plugin.errors import NidsError
from nids_plugin.model.bundle import load_bundle
from nids_trainer.adapt import recall, retrain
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
    monkeypatch.setattr(recall, "NAMED", 0)
    outcome = adapt(site, load_bundle("conn"), tmp_path / "model", epochs=2, episodes=40)
    assert outcome.notices == 0

    later = START + 86400
    log = mix(calm(seed=1, start=later), backup_job(later), flood(start=later + 60))
    notices = scan_flows([log], model=tmp_path / "model").notices
    assert [notice.note for notice in notices] == ["NIDS::Flood"]


@pytest.mark.parametrize("named", [(2, 19), (2, 3, 4)])
def test_a_lost_kind_is_taught_again_or_else_nothing_is_written(tmp_path, monkeypatch, named):
    """TEST DOUBLES stand for the training and for how many HTTP beacons each model names."""
    kind, taught, out = ("c2", "web"), [], tmp_path / "model"
    results = iter(recall.Recall({kind: n}) for n in named)
    export = retrain.export_bundle

    def fit(dataset, *_):
        taught.append((dataset.train.labels == dataset.classes.index("c2")).sum())

    monkeypatch.setattr(retrain, "_MORE_ATTACKS", 3)
    monkeypatch.setattr(retrain, "fit", fit)
    monkeypatch.setattr(retrain, "export_bundle", lambda _, to: export("conn", to))
    monkeypatch.setattr(retrain, "draw_probes", lambda *_: ([], recall.Recall({kind: 20})))
    monkeypatch.setattr(retrain, "recall", lambda *_: next(results))
    site = surveyed(write_conn_log(tmp_path / "conn.log", calm(300)))
    if named[-1] == 19:
        assert adapt(site, load_bundle("conn"), out, episodes=1).after[kind] == 19
    else:
        with pytest.raises(NidsError, match=r"c2/web 4 \(was 20\)"):
            adapt(site, load_bundle("conn"), out, episodes=1)
    assert len(set(taught)) == len(named) and taught == sorted(taught)
    assert out.exists() == (named[-1] == 19)
