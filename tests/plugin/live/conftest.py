import pytest

from nids_plugin.live import follower


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(follower, "SEARCH", 0.1)
    monkeypatch.setattr(follower, "LINGER", 0.1)


@pytest.fixture
def log(tmp_path):
    return tmp_path / "conn.log"
