import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nids_plugin.model.windows import SIDE
from nids_trainer.data.scaling import fit_scaling
from nids_trainer.data.tables.split import split_blocks, split_table
from nids_trainer.data.tables.table import Cleaning, Table


def table(rows, seed=0):
    rng = np.random.default_rng(seed)
    features = np.float32([np.arange(rows), rng.random(rows), np.ones(rows)]).T
    labels, files = np.arange(rows) // 80 % 2, np.arange(rows) // 4000
    return Table(
        np.ascontiguousarray(features), ("row", "noise", "constant"), labels, ("benign", "ddos"),
        files, rng.integers(0, 5, rows).astype(np.uint64), "cic-original", ("a", "b"), Cleaning(),
    )  # fmt: skip


@given(st.integers(0, 99), st.integers(300, 6000), st.sampled_from(["timeline", "originator"]))
def test_no_window_leaves_its_part_or_its_file(seed, rows, window):
    whole = table(rows, seed)
    dataset = split_table(whole, window, seed)
    parts = (dataset.train, dataset.validation, dataset.test)
    assert sorted(np.concatenate([part.index[:, SIDE] for part in parts])) == list(range(rows))
    for part in parts:
        seen, own = part.index >= 0, part.index[:, [SIDE]]
        assert seen.sum() > len(part)
        assert set(part.index[seen]) == set(own[:, 0])
        assert (whole.files[part.index] == whole.files[own])[seen].all()
        if window == "timeline":
            assert (part.index == own + np.arange(-SIDE, SIDE + 1))[seen].all()
        else:
            assert (whole.originators[part.index] == whole.originators[own])[seen].all()


def test_blocks_of_40_go_80_10_10_for_each_class():
    dataset = split_table(table(8000), "timeline")
    assert dataset.columns == ("row", "noise")
    assert np.bincount(dataset.train.labels).tolist() == [3200, 3200]
    assert np.bincount(dataset.test.labels).tolist() == [400, 400]
    assert set(np.unique(dataset.test.index[:, SIDE] // 40, return_counts=True)[1]) == {40}


def test_a_rare_class_reaches_every_part_if_it_has_three_blocks():
    labels = np.zeros(4000, int)
    labels[[5, 900, 2000]], labels[3000] = 1, 2
    parts = split_blocks(labels, np.arange(4000) // 40, seed=0)
    assert sorted(parts[labels == 1]) == [0, 1, 2]
    assert parts[3000] == 0


@pytest.mark.parametrize(("method", "centre"), [("mean-range", np.mean), ("min-max", np.min)])
def test_scaling_sees_only_the_training_part(method, centre):
    dataset = split_table(table(8000), "timeline")
    dataset.test.features[dataset.test.index[:, SIDE]] = 1e9
    scaling, rows = fit_scaling(dataset.train, method), dataset.train.rows().astype(float)
    np.testing.assert_allclose(scaling.mean, centre(rows, axis=0), rtol=1e-6)
    np.testing.assert_allclose(scaling.scale, np.ptp(rows, axis=0), rtol=1e-6)
