import numpy as np
import pytest

from nids_trainer.recipes import Recipe
from nids_trainer.stack.join import abnormal_cutoff, fit_join, screen_cutoff

RNG = np.random.default_rng(0)
ABNORMAL, ONES = RNG.random(2000) < 0.3, np.ones(2000)
NOISE = RNG.random((4, 2000))
# A good member, a fair one, a useless one and a contrary one.
SCORES = np.float32(
    [0.7 * ABNORMAL + 0.3 * NOISE[0], 0.3 * ABNORMAL + 0.7 * NOISE[1], NOISE[2], ~ABNORMAL]
).T


@pytest.mark.parametrize("kind", ["logistic", "weighted"])
def test_the_join_trusts_the_good_member_and_never_inverts_one(kind):
    join = fit_join(SCORES, ABNORMAL, ONES, Recipe(join=kind))
    assert np.argmax(join.weights) == 0
    assert min(join.weights) == join.weights[3] == 0
    assert ((join(SCORES) > 0.5) == ABNORMAL).all()
    if kind == "weighted":
        assert sum(join.weights) == pytest.approx(1)


def test_dearer_false_alarms_raise_the_cutoff():
    low, high = (abnormal_cutoff(SCORES[:, 1], ABNORMAL, ONES, cost) for cost in (0.05, 20))
    assert low == pytest.approx(0.3, abs=0.02)
    assert high == pytest.approx(0.7, abs=0.02)
    assert abnormal_cutoff(SCORES[:, 0], ABNORMAL, ONES, 1) == 0.5


def test_the_screen_keeps_a_flow_that_only_the_network_flagged():
    screen = np.float32([[0.9, 0.8], [0.0, 0.04], [0.001, 0.0]])
    assert screen_cutoff(screen, np.array([True, True, False]), 0.999) == pytest.approx(
        0.04, abs=0.001
    )
