from pathlib import Path

import pytest
from publicsuffixlist import PSLFILE, PublicSuffixList, encode_idn

from nids_plugin import arrays
from nids_plugin.features.domains import registered_domain, registered_domains, split_names


@pytest.mark.parametrize(
    ("name", "domain"),
    [
        ("a.b.example.com", "example.com"),
        ("www.example.co.uk", "example.co.uk"),
        ("data.mine.duckdns.org", "mine.duckdns.org"),
        ("printer.office.corp", "office.corp"),
        ("co.uk", "co.uk"),
        ("wpad", "wpad"),
        ("192.0.2.7", "192.0.2.7"),
        ("2001:db8::1", "2001:db8::1"),
        ("é.exämple.org", "exämple.org"),
        ("", ""),
    ],
)
def test_a_name_has_its_registered_domain(name, domain):
    assert registered_domain(name) == domain


def test_every_rule_of_the_list_is_read_as_the_library_reads_it():
    lines = Path(PSLFILE).read_text(encoding="utf-8").splitlines()
    rules = [line.lstrip("!*.") for line in lines if line and not line.startswith("//")]
    names = [f"{under}{encode_idn(rule)}" for rule in rules for under in ("x.", "z.y.x.")]
    library = PublicSuffixList()
    expected = [library.privatesuffix(name) or name for name in names]
    assert registered_domains(arrays.strings(names)).to_pylist() == expected


def test_names_of_one_domain_share_a_key_in_a_slice_too():
    names = arrays.strings(["cut", "a.example.com", "example.com", "example.net", "a.b.lan"])[1:]
    found = split_names(names)
    assert found["key"][0] == found["key"][1] != found["key"][2]
    assert found["public"].tolist() == [True, True, True, False]
    assert registered_domains(names)[0].as_py() == "example.com"
    assert len(registered_domains(names[:0])) == 0
