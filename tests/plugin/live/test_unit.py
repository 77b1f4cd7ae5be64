"""The systemd unit, and the keys that its user must read."""

import os
import re
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from nids_plugin.live import keys

UNIT = Path(__file__).parents[3] / "deploy/nids-plugin.service"


def values(name):
    lines = UNIT.read_text().splitlines()
    return [line.partition("=")[2] for line in lines if line.startswith(f"{name}=")]


def test_engines_are_cached_where_the_unit_may_write():
    environment = dict(pair.split("=") for line in values("Environment") for pair in line.split())
    (cache,) = values("CacheDirectory")
    assert Path(environment["XDG_CACHE_HOME"], "nids") == Path("/var/cache", cache)


def test_the_unit_hides_no_gpu():
    assert not values("ProtectClock") + values("PrivateDevices")
    assert values("SupplementaryGroups") == ["video"]


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_understands_every_line(tmp_path):
    unit = tmp_path / UNIT.name
    unit.write_text(re.sub(r"/opt/nids/\S+|/bin/kill", "/bin/true", UNIT.read_text()))
    check = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert UNIT.name not in check.stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")
def test_keys_made_by_root_belong_to_the_units_user(tmp_path, monkeypatch):
    users = {values("User")[0]: SimpleNamespace(pw_uid=4321, pw_gid=4322)}
    monkeypatch.setattr(keys.pwd, "getpwnam", users.__getitem__)
    for sensor in ("north", "south"):
        keys.make_keys(tmp_path / "keys", [sensor])
    assert {path.stat().st_uid for path in (tmp_path / "keys").rglob("*")} == {4321}
    assert (tmp_path / "keys").stat().st_mode & 0o001
