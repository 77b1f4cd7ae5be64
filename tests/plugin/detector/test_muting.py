import pytest

from nids_plugin.detector.allowlist import AllowList
from testkit import events
from testkit.builders import START, beacon
from tests.plugin.detector.test_core import run


@pytest.mark.parametrize(("domain", "told"), [("example.com", False), ("example.org", True)])
def test_an_entry_with_a_domain_mutes_the_models_verdicts_on_flows_of_that_name(domain, told):
    answer = events.lookups(
        ["a.example.com"], src="10.0.1.3", start=START - 1, detail="203.0.113.66"
    )
    allow = AllowList.from_settings([{"domain": domain, "reason": "our agent"}])
    assert bool(run(beacon().with_events(answer), allow=allow)) == told
