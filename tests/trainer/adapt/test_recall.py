import pytest

from nids_plugin.errors import NidsError
from nids_plugin.model.bundle import load_bundle
from nids_trainer.adapt import recall
from nids_trainer.adapt.recall import Recall, check_recall
from nids_trainer.data.logs import from_flows
from nids_trainer.data.simulation.attacks import ATTACKS
from testkit.builders import calm

KINDS = {(name, kind) for name, simulator in ATTACKS.items() for kind in simulator.kinds}
BEFORE = Recall(dict.fromkeys(KINDS, 18))


def test_a_lost_kind_is_refused_though_its_family_lives_on():
    with pytest.raises(NidsError, match=r"no model was written.*c2/web 2 \(was 18\)"):
        check_recall(BEFORE, BEFORE - Recall({("c2", "web"): 16}))


def test_chance_differences_pass_until_they_add_up():
    check_recall(BEFORE, BEFORE - Recall({("c2", "web"): 3, ("flood", "http"): 4}))
    with pytest.raises(NidsError, match="no model was written"):
        check_recall(BEFORE, Recall(dict.fromkeys(KINDS, 15)))


def test_a_kind_that_is_seldom_named_is_probed_until_its_loss_would_show(monkeypatch):
    rare, tries = ("c2", "web"), Recall()

    def names_every_fourth_rare_one(bundle, engine, probe):
        assert set(probe.log.classes[1:]) == set(probe.kinds)
        tries.update(list(probe.kinds.items()))
        return [kind for kind in probe.kinds.items() if kind != rare or tries[rare] % 4 == 0]

    monkeypatch.setattr(recall, "NAMED", 2)
    monkeypatch.setattr(recall, "_named", names_every_fourth_rare_one)
    _, named = recall.draw_probes(load_bundle("conn"), [from_flows(calm(200))], 0)
    assert named == dict.fromkeys(KINDS, 2)
    assert tries == {**named, rare: 8}
