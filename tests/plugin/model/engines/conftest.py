import shutil

import pytest

from nids_plugin.model.bundle import load_bundle
from nids_plugin.shipped import MODELS


@pytest.fixture
def bundle(tmp_path, monkeypatch):
    """A copy of the shipped model, with an empty engine cache."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    no_engines = shutil.ignore_patterns("*.engine*")
    return load_bundle(shutil.copytree(MODELS / "conn", tmp_path / "model", ignore=no_engines))
