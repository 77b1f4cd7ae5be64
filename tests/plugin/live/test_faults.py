import shutil

from testkit import faults


def test_kills_and_rotations_lose_and_repeat_nothing(tmp_path):
    with_zeek = bool(shutil.which("zeek"))
    outcome = faults.run(tmp_path, scenes=8, flows_each=6000, seed=1, with_zeek=with_zeek)
    assert outcome.counted == outcome.flows
    assert len(outcome.expected) >= 8
    assert outcome.found == outcome.expected
