"""The wheel works away from the checkout."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A folder with the wheel unpacked in it, as pip would."""
    wheels = pytest.importorskip("hatchling.builders.wheel")
    folder = tmp_path_factory.mktemp("wheel")
    (wheel,) = wheels.WheelBuilder(str(ROOT)).build(directory=str(folder), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder / "site-packages")
    return folder / "site-packages"


def test_the_wheel_carries_the_data_files_and_nothing_else(installed):
    package = installed / "nids_plugin"
    for name in (
        "zeek-scripts/__load__.zeek",
        "zeek-scripts/flow-log.zeek",
        "output/report/page.html",
    ):
        assert (package / name).is_file()
    tops = {path.name for path in installed.iterdir() if path.suffix != ".dist-info"}
    assert tops == {"nids_plugin", "nids_trainer"}


def test_an_installed_package_loads_its_own_models(installed):
    script = (
        "from nids_plugin.model.bundle import SHIPPED, load_bundle\n"
        "for name in SHIPPED: print(load_bundle(name).path)"
    )
    env = os.environ | {"PYTHONPATH": str(installed)}
    paths = subprocess.check_output([sys.executable, "-c", script], cwd=installed.parent, env=env)
    models = installed.resolve() / "nids_plugin/models"
    assert paths.decode().splitlines() == [str(models / "conn"), str(models / "flow")]
