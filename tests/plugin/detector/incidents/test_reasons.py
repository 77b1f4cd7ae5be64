import pytest

from nids_plugin.detector.incidents.reasons import in_words
from nids_plugin.features.maker import COLUMNS


@pytest.mark.parametrize("column", sorted(set(COLUMNS) - {"tcp", "udp", "icmp"}))
def test_every_column_can_be_put_in_words(column):
    words = in_words(column, 3.0 if "." in column else 1.0) or in_words(column, 0.0)
    assert words and "_" not in words


def test_logarithms_are_undone():
    assert in_words("pair.ports_mid", 5.0).startswith("31 ports")
    assert in_words("pair.ports_mid", 10.0).startswith("over 1,023 ports")  # where counts stop
    assert in_words("channel.gap", 11.0).startswith("a flow every 2 s")
