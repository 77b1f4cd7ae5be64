import shutil
from dataclasses import replace

import numpy as np
import onnx
import pytest

from nids_plugin.errors import NidsError
from nids_plugin.model.bundle import squashed
from nids_plugin.model.cascade import Cascade
from nids_plugin.model.engines import choice as engines
from nids_trainer.export import graphs
from nids_trainer.export.bundles import export_bundle
from nids_trainer.recipes import MEMBERS
from nids_trainer.scoring.evaluate import predict
from nids_trainer.stack import members
from nids_trainer.stack.fit import fit
from nids_trainer.stack.run import Run
from tests.trainer.made_up import TINY, dataset

DATA = dataset()


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    run = fit(DATA, TINY, tmp_path_factory.mktemp("run"))
    return run, export_bundle(run.path, tmp_path_factory.mktemp("bundle"))


@pytest.fixture
def folder(trained, tmp_path):
    return shutil.copytree(trained[0].path, tmp_path / "run")


def accuracy(bundle):
    return (predict(bundle, DATA.test) == DATA.test.labels).mean()


def test_the_bundle_is_right_on_new_samples(trained):
    run, bundle = trained
    assert accuracy(bundle) > 0.97
    assert min(run.join.weights) > 0


def test_the_screen_settles_calm_flows_and_changes_no_verdict(trained):
    bundle = trained[1]
    unscreened = replace(bundle, manifest=replace(bundle.manifest, screen_cutoff=0))
    assert (predict(bundle, DATA.validation) == predict(unscreened, DATA.validation)).all()
    screen = Cascade(bundle, engines.open_engine(bundle)).screen
    assert screen(DATA.test.rows(DATA.test.labels == 0))[1].mean() < 0.3


def test_no_prototype_is_a_training_row(trained):
    run, bundle = trained
    rows = squashed((DATA.train.rows() - run.manifest.mean) / run.manifest.scale)
    for points in (run.prototypes.points, bundle.probes["landmarks"]):
        assert np.abs(rows[:, None] - points).max(axis=2).min() > 0.01


def test_flows_far_from_the_training_data_are_unfamiliar(trained):
    assert trained[1].unfamiliar(DATA.test.rows()).mean() < 0.05
    assert trained[1].unfamiliar(DATA.test.rows() - 200).all()


@pytest.mark.parametrize("lacking", MEMBERS)
def test_leaving_out_a_member_trains_nothing(folder, tmp_path, lacking):
    before = {file: file.stat().st_mtime_ns for file in folder.glob("*.npz")}
    run = fit(DATA, replace(TINY, members=tuple(set(MEMBERS) - {lacking})), folder)
    assert {file: file.stat().st_mtime_ns for file in folder.glob("*.npz")} == before
    assert run.weight(lacking) == 0
    assert accuracy(export_bundle(folder, tmp_path / "bundle")) > 0.95


def test_the_join_learns_from_groups_that_the_members_did_not_see(folder, monkeypatch):
    seen, real = [], members.member_scores

    def watch(member, task, parts, *rest):
        seen.append((set(parts[0].groups), set(parts[2].groups)))
        return real(member, task, parts, *rest)

    monkeypatch.setattr("nids_trainer.stack.fit.member_scores", watch)
    fit(DATA, replace(TINY, members=("forest",), stack_folds=4), folder)
    assert len(seen) == 4
    assert not any(trained_on & scored for trained_on, scored in seen)


def test_other_data_never_reuses_a_piece(trained, folder):
    other = replace(DATA, train=DATA.train.take(slice(600)))
    run = fit(other, replace(TINY, members=("forest",), architecture="cnn-cnn"), folder)
    assert not set(run.files.values()) & set(trained[0].files.values())


@pytest.mark.parametrize("window", ["originator", "none"])
def test_every_graph_builds_as_a_tensorrt_engine(folder, tmp_path, window):
    recipe = replace(TINY, architecture="scn-bilstm", loss="eql-v2", join="weighted")
    recipe = replace(recipe, members=()) if window == "none" else recipe
    fit(dataset(window), recipe, folder)
    bundle = export_bundle(folder, tmp_path / "bundle")
    assert accuracy(bundle) > 0.9
    for graph in bundle.graphs.values():
        assert {node.domain for node in onnx.load_from_string(graph).graph.node} == {""}
    pytest.importorskip("tensorrt_rtx")
    assert len(engines.build_engines(bundle.path)) == 2


def test_a_graph_that_differs_from_its_model_is_not_exported(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(graphs, "TIE", 50.0)
    with pytest.raises(NidsError, match="away from the trained model"):
        export_bundle(folder, tmp_path / "bundle")
    assert not (tmp_path / "bundle").exists()


def test_a_damaged_or_unfinished_run_is_refused(folder, tmp_path):
    Run.load(folder).file("stage2").write_bytes(b"half")
    with pytest.raises(NidsError, match="damaged"):
        export_bundle(folder, tmp_path / "bundle")
    (folder / "run.json").unlink()
    with pytest.raises(NidsError, match="not a finished run"):
        export_bundle(folder, tmp_path / "bundle")


def test_data_without_attacks_is_refused(tmp_path):
    with pytest.raises(NidsError, match="300 benign flows and 0 attack"):
        fit(replace(DATA, train=DATA.train.take(DATA.train.labels == 0)), TINY, tmp_path)
