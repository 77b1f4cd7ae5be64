from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from nids_plugin.model.trees import Trees

RAW = np.random.default_rng(0).normal(size=(1001, 5)).astype(np.float32)
ABNORMAL = RAW[:, 1] + RAW[:, 3] ** 2 > 1.5


@pytest.fixture(scope="module")
def forest():
    return RandomForestClassifier(8, min_samples_leaf=3, random_state=0).fit(RAW, ABNORMAL)


@pytest.fixture(scope="module")
def boost():
    model = AdaBoostClassifier(DecisionTreeClassifier(max_depth=2), n_estimators=9, random_state=0)
    return model.fit(RAW, ABNORMAL)


def test_forest_scores_as_scikit_learn_does_even_on_its_thresholds(forest):
    edges = forest.estimators_[0].tree_.threshold.astype(np.float32)
    raw = np.concatenate([RAW, np.repeat(edges[:, None], 5, axis=1)])
    trees = Trees.from_bytes(Trees.from_sklearn(forest).to_bytes())
    np.testing.assert_allclose(trees.score(raw), forest.predict_proba(raw)[:, 1], atol=1e-6)


def test_boost_scores_as_scikit_learn_does(boost):
    # scikit-learn's probability is sigmoid(4 * share of the votes - 2).
    trees = Trees.from_bytes(Trees.from_sklearn(boost).calibrated(4, -2).to_bytes())
    np.testing.assert_allclose(trees.score(RAW), boost.predict_proba(RAW)[:, 1], atol=1e-6)


@pytest.mark.parametrize("model", ["forest", "boost"])
def test_contributions_add_up_and_name_the_columns_that_matter(model, request):
    trees = Trees.from_sklearn(request.getfixturevalue(model))
    added, start = trees.explain(RAW), trees.nodes["value"][trees.roots].sum()
    np.testing.assert_allclose(start + added.sum(axis=1), trees.score(RAW), atol=1e-5)
    assert set(np.argsort(np.abs(added).sum(axis=0))[-2:]) == {1, 3}


def test_odd_input_ends(forest):
    trees = Trees.from_sklearn(forest)
    odd = np.repeat(np.float32([[np.nan], [np.inf], [-np.inf]]), 5, axis=1)
    assert np.isfinite(trees.score(odd)).all()
    assert trees.score(RAW[:0]).shape == (0,)
    assert not Trees.empty(5).score(RAW).any()
    with pytest.raises(ValueError, match="5 columns"):
        trees.score(RAW[:, :4])


@pytest.mark.parametrize(
    ("field", "value"), [("left", 0), ("left", 2**32 - 1), ("feature", 5), ("value", np.nan)]
)
def test_a_tree_that_could_not_be_walked_is_refused(forest, field, value):
    trees = Trees.from_sklearn(forest)
    nodes = trees.nodes.copy()
    nodes[field][1] = value
    with pytest.raises(ValueError, match="tree"):
        replace(trees, nodes=nodes)
