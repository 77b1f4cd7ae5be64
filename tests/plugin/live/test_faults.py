import shutil

from testkit import faults


def test_faults_lose_and_repeat_nothing_and_deleted_files_are_reported(tmp_path):
    with_zeek = bool(shutil.which("zeek"))
    outcome = faults.run(tmp_path, scenes=8, flows_each=5000, seed=1, with_zeek=with_zeek)
    assert outcome.counted == outcome.written
    assert len(outcome.expected) >= 7
    assert (outcome.found, outcome.repeats) == (outcome.expected, 0)
    assert outcome.deleted and outcome.reported == outcome.deleted
