import pytest

from nids_plugin.errors import NidsError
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


def test_every_kind_is_probed(monkeypatch):
    monkeypatch.setattr(recall, "PROBES", 1)
    probes = list(recall._probes([from_flows(calm(200))], 0))
    assert sorted(kind for _, kinds in probes for kind in kinds.items()) == sorted(KINDS)
    assert all(set(log.classes[1:]) == set(kinds) for log, kinds in probes)
