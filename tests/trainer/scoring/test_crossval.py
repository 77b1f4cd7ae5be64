import pytest

from nids_plugin.errors import NidsError
from nids_plugin.model.bundle import load_bundle
from nids_plugin.model.engines.choice import open_engine
from nids_trainer.data.conn import dataset_of
from nids_trainer.data.logs import from_flows
from nids_trainer.recipes import GATEWAY
from nids_trainer.scoring import crossval
from nids_trainer.scoring.incidents import score_log
from nids_trainer.scoring.plain_forest import plain_forest
from testkit.builders import calm, flood, scan

LOGS = [
    from_flows(flows, site, site)
    for site, flows in {"a": calm(1500), "b": calm(1200), "c": scan(), "d": flood(900)}.items()
]


def test_each_site_is_scored_once_by_a_model_that_never_saw_it(tmp_path, monkeypatch):
    trained_on = []

    def shipped_model_double(dataset, *_):
        trained_on.append(dataset.sources)
        return load_bundle("conn"), open_engine(load_bundle("conn"))

    monkeypatch.setattr(crossval, "_train", shipped_model_double)
    runs = [crossval.cross_validate(LOGS, GATEWAY, tmp_path, folds=2, episodes=2) for _ in range(2)]

    assert trained_on == [["b", "d"], ["a", "c"]]  # the second run found both folds finished
    assert runs[0] == runs[1]
    for summary in runs[0]["model"].values():
        assert summary["attacks"] == summary["named"] == {"scan": 1, "flood": 1}
        assert summary["benign_flows"] == 2700


def test_more_folds_than_sites():
    with pytest.raises(NidsError, match="5 folds need 5 sites"):
        crossval.site_folds(LOGS, 5)


def test_the_plain_forest_goes_through_the_same_detector():
    model = plain_forest(dataset_of([], 0, count=15), load_bundle("conn"), 0)
    assert score_log(*model, LOGS[2])["attacks"][0]["named"]
