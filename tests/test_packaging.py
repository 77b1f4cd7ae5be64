"""The wheel works away from the checkout, and the checkout installs as the docs say."""

import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement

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


def declared(name, extra=None):
    """The versions of a dependency that the package accepts."""
    metadata = pytest.importorskip("hatchling.builders.wheel").WheelBuilder(str(ROOT)).metadata.core
    listed = metadata.optional_dependencies[extra] if extra else metadata.dependencies
    return {need.name: need.specifier for need in map(Requirement, listed)}[name]


def test_no_zat_without_its_table_of_types_is_accepted():
    assert "0.4.9" in declared("zat") and "0.4.8" not in declared("zat")


@pytest.mark.parametrize(
    ("extra", "library"), [("gpu-cu12", "tensorrt-cu12"), ("rtx-cu12", "tensorrt-rtx-cu12")]
)
def test_the_extras_for_old_drivers_bring_no_cuda_13(extra, library):
    assert declared(library, extra)
    assert list(declared("cuda-bindings", extra).filter(["12.9.0", "13.0.0"])) == ["12.9.0"]


def test_what_the_docs_write_leaves_the_clone_clean_for_zkg():
    if not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    pages = "".join(page.read_text() for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")))
    commands = "".join(re.findall(r"```sh\n(.*?)```", pages, re.DOTALL))
    written = set(re.findall(r"(?:--out|--html|--plots| >>?) ([a-z][\w./-]*)", commands))
    assert {"notice.log", "report.html", "nids.toml"} <= written
    files = {name if "." in name else f"{name.rstrip('/')}/file" for name in written}
    files |= {"keys/detector", "conn.log", "flow.log"}  # from `nids-plugin keys` and `zeek -r`
    found = subprocess.run(
        ["git", "check-ignore", *files], cwd=ROOT, capture_output=True, text=True
    )
    assert set(found.stdout.split()) == files
