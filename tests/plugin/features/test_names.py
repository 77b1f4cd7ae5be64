import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from nids_plugin.events import FAILED, LOG, SELF_SIGNED
from nids_plugin.features import names
from nids_plugin.features.names import Names, name_text
from nids_plugin.readers import merge
from testkit.builders import START
from testkit.channels import answer, polls, within
from testkit.events import OUTSIDER, events, lookups, stream

FLOW = polls([START])


def naming(*parts):
    return Names().take(stream(*parts)).flows[-1]


def test_a_stream_without_events_costs_nothing():
    assert Names().take(FLOW) is None


def test_the_answer_that_led_to_an_address_names_its_flow():
    found = naming(answer("a.test", f"alias.test,192.0.2.1,{OUTSIDER}"), FLOW)
    assert (name_text(found["name"]), found["marks"]) == ("a.test", names.RESOLVED)
    assert not naming(answer("a.test", "192.0.2.1"), FLOW)["key"]
    assert (
        name_text(
            naming(answer("b.test", "2001:db8::1"), polls([START], dst="2001:db8::1"))["name"]
        )
        == "b.test"
    )


def test_what_the_client_asked_for_outranks_the_answer():
    found = naming(answer("a.test"), within(FLOW, "ssl", name="b.test"), FLOW)
    assert name_text(found["name"]) == "b.test"
    assert found["marks"] == names.RESOLVED | names.STATED | names.TLS


def test_an_address_in_place_of_a_host_is_no_name():
    found = naming(within(FLOW, "http", name=OUTSIDER, action="POST", agent="curl/8"), FLOW)
    assert not found["key"]
    assert found["marks"] == names.BY_ADDRESS | names.HTTP | names.POSTED | names.SCRIPTED


def test_a_proxy_is_asked_for_the_name():
    connect = within(FLOW, "http", name="far.test", action="CONNECT")
    found = naming(answer("proxy.test"), connect, FLOW)
    assert name_text(found["name"]) == "far.test"
    assert found["marks"] == names.PROXIED | names.STATED


def test_a_flow_tells_what_happened_inside_it_and_the_next_on_its_ports_does_not():
    inside = [within(FLOW, "ntlm", outcome=FAILED), within(FLOW, "ntlm"), within(FLOW, "dce_rpc")]
    first, second = Names().take(stream(*inside, FLOW, polls([START + 9]))).flows
    assert (first["events"], first["failures"], second["events"]) == (3, 1, 0)
    assert first["logs"] == 1 << LOG["ntlm"] | 1 << LOG["dce_rpc"]


def test_x509_log_says_which_certificate_is_self_signed():
    certificate = events("ssl", [START - 1], detail="f00d", flags=SELF_SIGNED)
    certificate.rows["log"] = LOG["x509"]
    assert naming(certificate, within(FLOW, "ssl", detail="f00d"), FLOW)["marks"] & names.UNTRUSTED
    assert naming(certificate, within(FLOW, "ssl", detail="beef"), FLOW)["marks"] == names.TLS


def test_a_long_name_keeps_its_last_whole_labels():
    name = f"{'a' * 60}.{'b' * 40}.long.test"
    assert name_text(naming(answer(name), FLOW)["name"]) == f"{'b' * 40}.long.test"


def test_a_flood_of_names_does_not_cost_a_used_one():
    n = 4 * names.SLOTS["answers"]
    addresses = [f"11.{i >> 16}.{i >> 8 & 255}.{i & 255}" for i in range(n)]
    flood = lookups([f"n{i}.test" for i in range(n)], 1e-3, start=START + 1, detail=addresses)
    found = naming(answer("kept.test"), FLOW, flood, polls([START + 900]))
    assert name_text(found["name"]) == "kept.test"


@given(st.integers(0, 2**32), st.integers(0, 90))
def test_any_cut_gives_the_same_names(seed, cut):
    rng = np.random.default_rng(seed)
    flows = polls(
        START + rng.uniform(0, 99, 50), dst=(OUTSIDER, rng.integers(0, 9, 50)), duration=9
    )
    answers = [answer(f"a{i}.test", f"203.0.113.{7 + i}", START + 9 * i) for i in range(9)]
    whole = stream(
        flows, within(flows[:30], "ssl", name=[f"s{i}.test" for i in range(30)]), *answers
    )
    namer, found = Names(), []
    for part in merge.split(whole, cut):
        named = namer.take(part)
        found.append(np.zeros(len(part), names.NAMING) if named is None else named.flows)
    assert np.concatenate(found).tobytes() == Names().take(whole).flows.tobytes()
