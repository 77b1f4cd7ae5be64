import json
import subprocess
import sys
from dataclasses import asdict, replace

import pytest
from click.testing import CliRunner

from nids_plugin.model.bundle import load_bundle
from nids_trainer.cli import main
from tests.trainer.made_up import TINY, cic_rows, csv_text, nsl_rows


def nids_train(*arguments, fails=False):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert bool(result.exit_code) == fails, result.output
    return result


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    work = tmp_path_factory.mktemp("work")
    quick = replace(TINY, members=("forest", "knn"), architecture="cnn-cnn", scaling="robust")
    (work / "quick.json").write_text(json.dumps(asdict(quick)))
    (work / "flows.csv").write_text(csv_text(cic_rows()) + "a row,cut short\n")
    (work / "new.csv").write_text(csv_text(cic_rows(seed=1)))
    (work / "nsl.txt").write_text(csv_text(nsl_rows(), None))
    said = nids_train(
        "fit", work / "flows.csv", "--recipe", work / "quick.json", "--out", work / "run"
    )
    assert "Dropped 1 row: not as many cells" in said.stderr
    assert '"DoS Hulk" (150 rows): class dos hulk, notice NIDS::Flood' in said.stderr
    nids_train("export", work / "run", "--out", work / "bundle", "--engine", "onnx")
    return work


def test_fit_export_and_evaluate_in_a_row(work):
    manifest = load_bundle(work / "bundle").manifest
    assert (manifest.profile, manifest.source_kind) == ("flow", "cic-corrected")
    assert manifest.training["sources"] == ["flows.csv"]
    assert manifest.scores["test"]["accuracy"] > 0.9
    scores = json.loads(nids_train("evaluate", work / "run", work / "new.csv", "--json").stdout)
    assert scores["macro_f1"] > 0.9
    assert scores["classes"]["dos hulk"]["support"] == 150
    for name in ("confusion.png", "loss.png"):
        assert (work / "run" / name).read_bytes().startswith(b"\x89PNG")


def test_a_bundle_is_exported_without_tensorflow(work):
    code = "import sys; sys.modules['tensorflow'] = None; from nids_trainer.cli import main; main()"
    export = ["export", work / "bundle", "--out", work / "copy", "--engine", "onnx"]
    subprocess.run([sys.executable, "-c", code, *export], check=True)
    assert load_bundle(work / "copy").graphs == load_bundle(work / "bundle").graphs


def test_tune_goes_on_from_its_finished_trials(work):
    tune = ("tune", work / "flows.csv", "--recipe", work / "quick.json", "--out", work / "search")
    nids_train(*tune, "--trials", 1)
    said = nids_train(*tune, "--trials", 2).stderr
    assert "Trial 2 of 2" in said
    assert "Trial 1" not in said
    assert json.loads((work / "search/recipe.json").read_text())["learning_rate"] <= 0.01


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("evaluate bundle nsl.txt", "lacks"),
        ("evaluate nowhere new.csv", "not a model"),
        ("fit nowhere --out x", "no such file"),
        ("fit flows.csv --out x --recipe best", "neither a recipe"),
        ("fit flows.csv --out x --set loss=hinge", "loss must be one of"),
        ("fit flows.csv --out x --set units=many", "units takes a value like 32"),
        ("fit flows.csv --out x --set colour=red", "no setting called colour"),
        ("fit nsl.txt --out x --window originator", "Src IP"),
    ],
)
def test_a_mistake_gets_one_line(work, monkeypatch, arguments, cause):
    monkeypatch.chdir(work)
    (line,) = nids_train(*arguments.split(), fails=True).stderr.splitlines()
    assert cause in line
