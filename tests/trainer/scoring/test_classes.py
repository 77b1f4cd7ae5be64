import numpy as np
import pytest

from nids_trainer.scoring.classes import compared


@pytest.mark.parametrize(
    ("labelled", "learnt", "true", "predicted"),
    [
        ("dos hulk", "flood", "flood", "flood"),
        ("flood", "dos hulk", "flood", "flood"),
        ("miner", "miner", "miner", "miner"),
        ("miner", "other", "other", "other"),
        ("miner", "abuse", "miner", "abuse"),
    ],
)
def test_classes_meet_at_the_finest_name_that_both_have(labelled, learnt, true, predicted):
    one = np.array([1])
    *labels, classes = compared(one, ["benign", labelled], one, ["benign", learnt])
    assert [classes[label[0]] for label in labels] == [true, predicted]
