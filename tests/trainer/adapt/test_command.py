"""What the command asks and accepts. A TEST DOUBLE stands for the training."""

import re

import pytest
from click.testing import CliRunner

from nids_plugin.cli import main as nids_plugin
from nids_trainer.adapt import retrain
from nids_trainer.adapt.recall import Recall
from testkit.builders import calm, guessing, mix, scan, write_conn_log
from tests.trainer.test_cli import nids_train


@pytest.fixture
def folders(tmp_path):
    for name, attack in (("north", scan(300)), ("south", guessing(200))):
        (tmp_path / name).mkdir()
        write_conn_log(tmp_path / name / "conn.log", mix(calm(300), attack))
    return [str(tmp_path / "north"), str(tmp_path / "south")]


@pytest.fixture
def trainings(monkeypatch):
    """The incidents that each training was told to leave out."""
    calls = []

    def adapt(site, current, out, left_out, *_, say):
        calls.append(sorted(site.incidents[name].note for name in left_out))
        return Recall(), Recall(), 0

    monkeypatch.setattr(retrain, "adapt", adapt)
    return calls


def test_without_a_terminal_nothing_is_learnt_unless_yes_is_given(folders, trainings):
    assert "--yes" in nids_train("adapt", *folders, fails=True).stderr
    assert trainings == []
    nids_train("adapt", *folders, "--yes")
    assert trainings == [[]]


@pytest.mark.parametrize("inside", ["", "/conn.log"])
def test_the_reports_ids_are_listed_and_accepted(folders, trainings, tmp_path, inside):
    logs, notices = [folder + inside for folder in folders], str(tmp_path / "notice.log")
    CliRunner().invoke(nids_plugin, ["scan", *logs, "--out", notices])
    report = CliRunner().invoke(nids_plugin, ["report", notices]).stdout
    ids = set(re.findall(r"\b[0-9a-f]{8}\b", report))
    assert len(ids) == 2

    listed = nids_train("adapt", *logs, *(f"--attack={name}" for name in ids)).stdout
    assert set(re.findall(r"(\w+)  left out", listed)) == ids
    assert trainings == [["NIDS::Brute_Force", "NIDS::Scan"]]


def test_an_unknown_incident_is_named_before_any_question(folders, trainings):
    said = nids_train("adapt", *folders, "--attack", "xyz", fails=True).stderr
    assert "0 incidents with an ID that starts with xyz" in said
