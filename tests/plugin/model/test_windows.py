import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from nids_plugin.model.windows import SIDE, STAGE1, gather, window_table


@given(st.lists(st.integers(0, 3), min_size=1, max_size=80))
def test_a_window_holds_the_nearest_flows_of_the_same_key(keys):
    for row, window in enumerate(window_table(np.array(keys, np.uint64)).tolist()):
        same = [-1] * SIDE + [i for i, key in enumerate(keys) if key == keys[row]] + [-1] * SIDE
        assert window == same[same.index(row) - SIDE :][: 2 * SIDE + 1]


def test_the_timeline_ignores_who_sent_a_flow():
    assert window_table(30, np.array([12]))[0, STAGE1].tolist() == list(range(3, 13))


def test_absent_steps_are_zero_and_marked():
    windows = gather(np.float32([[3, 5]]), np.array([[-1, 0]]), [1, 1], [2, 4])
    assert windows.tolist() == [[[0, 0, 0], [1, 1, 1]]]
