from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nids_plugin.flows import Flows
from nids_plugin.readers import Decoder, Problems
from tests.plugin.readers.samples import assert_same
from tests.plugin.readers.test_formats import SAVED


@pytest.mark.parametrize("way", ["joined", "json then tsv", "eve", "title and empty rows"])
@given(cuts=st.lists(st.floats(0, 1), max_size=8))
def test_any_cutting_gives_the_same_flows_and_problems(way, cuts):
    data = (SAVED[way] + "broken\n").encode()
    problems = Problems()
    decoder = Decoder("log", problems)
    places = [0, *sorted(int(cut * len(data)) for cut in cuts), len(data)]
    batches = [flows for a, b in pairwise(places) for flows in decoder.feed(data[a:b])]
    assert_same(Flows.concat(batches + decoder.finish()))
    assert [problem.line for problem in problems.examples] == [data.count(b"\n")]


@pytest.mark.parametrize("way", ["joined", "tsv then json", "eve", "own unset mark", "csv"])
def test_a_new_decoder_carries_on_from_any_line(way):
    header, batches, problems = b"", [], Problems()
    for line in SAVED[way].encode().splitlines(keepends=True):
        decoder = Decoder("log", problems, header)
        batches += decoder.feed(line)
        header = decoder.header
    assert_same(Flows.concat(batches))
    assert problems.count == 0
