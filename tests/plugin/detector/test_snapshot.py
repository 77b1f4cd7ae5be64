import numpy as np
import pytest

from nids_plugin.detector.snapshot import fill_by_name


def test_fields_and_arrays_are_taken_by_name():
    saved = {"table": np.array([(1, 2, 3)], [("a", "i4"), ("gone", "i4"), ("b", "f4")])}
    table = np.array([(0, 7, 0)], [("b", "f8"), ("added", "i4"), ("a", "i8")])
    added = np.full(2, 5)
    fill_by_name({"table": table, "added": added}, saved)
    assert (table.tolist(), added.tolist()) == ([(3.0, 7, 1)], [5, 5])


def test_a_table_of_another_size_needs_a_migration():
    with pytest.raises(ValueError, match="cannot fill"):
        fill_by_name({"table": np.zeros(4)}, {"table": np.zeros(1)})
