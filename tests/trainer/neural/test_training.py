from dataclasses import replace

import numpy as np
import pytest

from nids_plugin.model.windows import SIDE
from nids_trainer.data.scaling import fit_scaling
from nids_trainer.neural import training
from nids_trainer.neural.architectures import build
from nids_trainer.neural.task import Task, blank_tails
from nids_trainer.recipes import ARCHITECTURES, TWO_STAGE
from tests.trainer.made_up import CLASSES, TINY, dataset

DATA = dataset()


def task(recipe=TINY, classes=CLASSES, **changes):
    scaling = fit_scaling(DATA.train, "standard")
    return Task(
        2, replace(recipe, **{"architecture": "cnn-cnn", **changes}), classes, "timeline", scaling
    )


def test_an_interrupted_run_ends_as_an_unbroken_one(tmp_path, monkeypatch):
    job = (task(loss="eql-v2", epochs=3), DATA.train, DATA.validation)
    unbroken = training.train(*job, tmp_path / "a.npz")
    save, saved = training.save_arrays, []

    def save_then_stop(*arguments):
        saved.append(save(*arguments))
        if len(saved) == 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(training, "save_arrays", save_then_stop)
    with pytest.raises(KeyboardInterrupt):
        training.train(*job, tmp_path / "b.npz")
    resumed = training.train(*job, tmp_path / "b.npz")
    assert len(saved) == 3
    assert resumed.history["validation"] == unbroken.history["validation"]
    np.testing.assert_array_equal(resumed.predict(DATA.test), unbroken.predict(DATA.test))


def test_training_stops_early_and_keeps_its_best_epoch(tmp_path):
    contrary = replace(DATA.validation, labels=(DATA.validation.labels + 1) % 3)
    patient = task(epochs=30, patience=2, worst_loss=0)
    network = training.train(patient, DATA.train, contrary, tmp_path / "a.npz")
    losses = network.history["validation"]
    assert len(losses) == np.argmin(losses) + 3 < 30
    logits = network.logits(contrary).astype(float)
    loss = np.log(np.exp(logits).sum(axis=1)) - logits[np.arange(len(contrary)), contrary.labels]
    assert loss.mean() == pytest.approx(min(losses), rel=1e-3)


@pytest.mark.parametrize("epoch_samples", [None, 1280])
def test_samples_of_no_weight_teach_nothing(tmp_path, epoch_samples):
    part = DATA.train.take(np.tile(np.arange(len(DATA.train)), 3))
    true = np.arange(len(part)) < len(DATA.train)
    labels = np.where(true, part.labels, (part.labels + 1) % 3)
    part = replace(part, labels=labels, weights=true.astype(np.float32))
    job = task(epoch_samples=epoch_samples)
    network = training.train(job, part, DATA.validation, tmp_path / "a.npz")
    assert (network.predict(DATA.test).argmax(axis=1) == DATA.test.labels).mean() > 0.9


def test_the_first_paper_weighs_bot_and_brute_force_3_and_learns_only_attacks():
    job = task(TWO_STAGE, ("benign", "botnet", "web attack - brute force", "ddos"))
    assert job.class_weights(DATA.train).tolist() == [1, 3, 3, 1]
    assert job.samples(DATA.train).labels.min() == 1


def test_blanking_cuts_only_a_tail_of_the_later_flows():
    index = np.tile(np.arange(21, dtype=np.int32), (999, 1))
    kept = blank_tails(index, 0.5, np.random.default_rng(0)) >= 0
    assert (np.diff(kept.astype(int)) <= 0).all()
    assert set(kept.sum(axis=1)) == set(range(SIDE + 1, 22))


def test_separable_convolutions_save_parameters_as_in_fig_5():
    a, b, c, d, e = (build(task(architecture=x), True).count_params() for x in ARCHITECTURES[1:])
    assert a < b < c
    assert d < e < c
