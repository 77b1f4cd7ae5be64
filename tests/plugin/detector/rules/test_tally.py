import numpy as np
import pytest

from nids_plugin.detector.rules.keys import key_of
from nids_plugin.detector.rules.tally import Tally


def keys(numbers):
    return key_of(np.asarray(numbers), np.zeros(len(numbers), int))


@pytest.mark.parametrize(("until_silent", "last"), [(False, 2), (True, 4)])
def test_a_window_lasts_its_span_or_until_a_silence(until_silent, last):
    tally = Tally(16, 10, until_silent=until_silent)
    assert tally.add(keys([1] * 4), np.array([0.0, 6, 12, 18]))["entries"][-1] == last


def test_distinct_items_are_counted_nearly_right_far_past_the_bitmaps_size():
    items = np.arange(5000, dtype=np.uint64).repeat(2)
    tally = Tally(16, 10, distinct=("items_seen",))
    found = tally.add(keys([1] * 10_000), np.zeros(10_000), items=items, items_seen=1)
    assert found["items_seen"][[9, 199, 9999]] == pytest.approx([5, 100, 5000], rel=0.1)


def test_a_key_with_a_past_outlasts_a_flood_of_new_ones():
    tally = Tally(16, 3600)
    numbers = [0] * 8 + list(range(1, 1000)) + [0]
    assert tally.add(keys(numbers), np.arange(len(numbers), dtype=float))["entries"][-1] == 9


def test_keys_from_before_the_clock_was_set_back_make_room():
    tally = Tally(4, 10)
    tally.add(keys(range(4)), np.full(4, 1e9))
    assert tally.add(keys([7, 8, 7, 8]), np.full(4, 5.0))["entries"].tolist() == [1, 1, 2, 2]
