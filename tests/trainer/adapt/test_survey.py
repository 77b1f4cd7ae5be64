from dataclasses import replace

import pytest

from nids_plugin.errors import NidsError
from nids_plugin.model.bundle import load_bundle
from nids_plugin.readers import Problems
from nids_plugin.settings import load_settings
from nids_trainer.adapt.survey import survey
from nids_trainer.data.logs import UNKNOWN
from testkit.builders import calm, guessing, mix, write_conn_log


def surveyed(path, bundle=None, config=None):
    bundle = bundle or load_bundle("conn")
    return survey({None: [str(path)]}, bundle, load_settings(config), Problems())


def test_what_the_allow_list_mutes_is_not_learnt_as_benign(tmp_path):
    path = write_conn_log(tmp_path / "conn.log", mix(calm(300), guessing(200, "10.0.1.9")))
    (tmp_path / "nids.toml").write_text('[[allow]]\nsrc = "10.0.1.9"\nreason = "a backup"\n')
    site = surveyed(path, config=str(tmp_path / "nids.toml"))
    assert not site.incidents
    assert 190 <= (site.sensors[0].log.labels == UNKNOWN).sum() <= 200


def test_too_few_flows_and_other_profiles_are_refused(tmp_path):
    path, bundle = write_conn_log(tmp_path / "conn.log", calm(30)), load_bundle("conn")
    with pytest.raises(NidsError, match="at least 200 flows"):
        surveyed(path)
    with pytest.raises(NidsError, match="fits conn models"):
        surveyed(path, replace(bundle, manifest=replace(bundle.manifest, profile="flow")))
