import json
from dataclasses import dataclass

import numpy as np
import pytest

from nids_plugin.model.windows import SIDE
from nids_trainer.data.tables.read import read_tables
from nids_trainer.experiments import models
from nids_trainer.experiments.protocols import folds, train_then_test
from nids_trainer.experiments.report import run_study
from nids_trainer.experiments.studies import Study
from tests.trainer.made_up import csv_text, nsl_rows
from tests.trainer.test_cli import nids_train


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "KDDTrain+.txt").write_text(csv_text(nsl_rows(600), None))
    (tmp_path / "KDDTest+.txt").write_text(csv_text(nsl_rows(90, seed=1), None))
    return tmp_path


@pytest.fixture
def table(folder):
    return read_tables([folder / "KDDTrain+.txt"])


def test_each_row_is_tested_once_by_a_fold_that_never_saw_it(table):
    tested = []
    for split in folds(table, 10, seed=0):
        train, validation, test = (
            set(part.index[:, SIDE]) for part in (split.train, split.validation, split.test)
        )
        assert len(train) + len(validation) + len(test) == len(train | validation | test) == 600
        assert np.bincount(split.test.labels).tolist() == [20, 20, 20]
        tested += test
    assert sorted(tested) == list(range(600))


def test_finished_folds_outlast_an_interruption(table, tmp_path):
    calls = []

    @dataclass(frozen=True)
    class Interrupted:
        def __call__(self, *job):
            calls.append(job)
            if len(calls) == 3:
                raise KeyboardInterrupt
            return models.Classic("knn")(*job)

    study = Study("trial", "Four folds", lambda: folds(table, 4, 0), {"knn": Interrupted()})
    with pytest.raises(KeyboardInterrupt):
        run_study(study, tmp_path, 0, print)
    run_study(study, tmp_path, 0, print)
    assert len(calls) == 5
    assert json.loads((tmp_path / "trial.json").read_text())["knn"]["samples"] == 600


def test_a_wary_model_keeps_its_verdicts_in_step_with_the_test_rows(folder, table):
    split = train_then_test(table, read_tables([folder / "KDDTest+.txt"]), seed=0)
    outcome = models.Wary(models.Classic("extra-trees"), 0.02)(split, folder, 0)
    assert (outcome["test"].argmax(axis=1) == split.test.labels).all()


def test_the_command_writes_tables_and_figures(folder):
    out = folder / "out"
    said = nids_train("reproduce", folder, "--out", out, "--only", "baselines", "--epochs", 1)
    assert "only the first of the ten folds" in said.stdout
    scores = json.loads((out / "nsl-kdd-baselines.json").read_text())
    assert list(scores) == ["KNN", "random forest", "SVM", "SCN-BiLSTM"]
    assert scores["random forest"]["accuracy"] == 1
    assert len(list(out.glob("nsl-kdd-baselines-*.png"))) == 3
