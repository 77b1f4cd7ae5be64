import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st

from nids_plugin.arrays import strings
from nids_plugin.flows import address_halves
from nids_plugin.readers.columns import Columns

PIECES = ["", "0", "1", "01", "255", "256", "fF", "abcd", "12345", "g", "1.2.3.4", "1.2.3"]
SPELLINGS = st.one_of(
    st.ip_addresses().map(str),
    st.ip_addresses(v=6).map(lambda address: address.exploded.upper()),
    st.lists(st.sampled_from(PIECES), max_size=9).map(":".join),
    st.lists(st.sampled_from(PIECES[:5]), max_size=9).map(":".join),
    st.lists(st.sampled_from(PIECES[:6]), max_size=5).map(".".join),
)


def expected(text):
    try:
        return address_halves(text)
    except ValueError:
        return None


@settings(max_examples=150)
@given(st.lists(SPELLINGS, min_size=10))
@example(["::", "::1", "1::", ":::", "::ffff:1.2.3.4", "1:2:3:4:5:6:7::", "1::2::3", "0.0.0.0"])
def test_agrees_with_the_standard_library(texts):
    columns = Columns({"host": strings(texts)}, np.arange(len(texts)))
    found = list(zip(*(half.tolist() for half in columns.address("host")), strict=True))
    for line, _ in columns.faults():
        found[line] = None
    assert found == [expected(text) for text in texts]
