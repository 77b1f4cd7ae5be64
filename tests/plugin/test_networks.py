import ipaddress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nids_plugin.errors import NidsError
from nids_plugin.flows import address_halves
from nids_plugin.networks import Networks


@given(st.ip_addresses(), st.integers(1, 128), st.integers(0, 127))
def test_agrees_with_the_standard_library(base, prefix, flipped):
    network = ipaddress.ip_network((base, min(prefix, base.max_prefixlen)), strict=False)
    address = type(base)(int(base) ^ 1 << flipped % base.max_prefixlen)
    hi, lo = np.array([address_halves(str(address))], np.uint64).T
    assert Networks([str(network)]).contain(hi, lo)[0] == (address in network)
    assert (str(address) in Networks([str(network)])) == (address in network)


def test_a_long_list_of_addresses():
    listed = [f"10.0.0.{n}" for n in range(20)] + [f"2001:db8:{n}::1" for n in range(20)]
    others = ["10.0.0.20", "2001:db8:20::1", "2001:db8:1::ffff:a00:1"]
    hi, lo = np.array([address_halves(text) for text in listed + others], np.uint64).T
    assert Networks(listed).contain(hi, lo).tolist() == [True] * 40 + [False] * 3


def test_names_what_is_no_network():
    with pytest.raises(NidsError, match="10/33"):
        Networks(["10/33"])
