import numpy as np
import pytest
from sklearn import metrics

from nids_trainer.scoring.evaluate import score
from nids_trainer.scoring.results import score_text


def test_scores_equal_scikit_learns():
    true, predicted = np.random.default_rng(0).integers(0, 3, (2, 500))
    scores = score(true, predicted, ["benign", "scan", "flood", "absent"])
    assert scores["accuracy"] == pytest.approx(metrics.accuracy_score(true, predicted))
    for average in ("macro", "weighted"):
        wanted = metrics.f1_score(true, predicted, average=average)
        assert scores[f"{average}_f1"] == pytest.approx(wanted)
    own = scores["classes"]["scan"]
    wanted = [values[1] for values in metrics.precision_recall_fscore_support(true, predicted)]
    assert [own[key] for key in ("precision", "recall", "f1", "support")] == pytest.approx(wanted)
    assert own["false_positive_rate"] == pytest.approx((predicted[true != 1] == 1).mean())
    assert scores["false_positive_rate"] == pytest.approx((predicted[true == 0] > 0).mean())


def test_a_label_cannot_steer_the_terminal():
    text = score_text(score(np.array([0, 1]), np.array([0, 1]), ["benign", "\x1b[2J"]))
    assert "\x1b" not in text
