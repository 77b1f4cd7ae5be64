import json

import numpy as np
import pytest

from nids_plugin.errors import NidsError
from nids_plugin.model.bundle import Manifest, load_bundle, write_bundle
from nids_plugin.model.trees import Trees

MANIFEST = Manifest("conn", ("a", "b"), (0, 1), (1, 2), ("benign", "scan"), evidence={"scan": 9})
PROBES = {"window": np.ones((3, 21, 3), np.float16), "screen": np.ones((3, 2), np.float16)}


@pytest.fixture
def bundle(tmp_path):
    graphs = {"stage1": b"one", "stage2": b"two"}
    return write_bundle(tmp_path, MANIFEST, graphs, Trees.empty(2), Trees.empty(2), PROBES)


def edit(bundle, **changes):
    file = bundle.path / "manifest.json"
    file.write_text(json.dumps({**json.loads(file.read_text()), **changes}))


def test_a_bundle_comes_back_as_it_was_written(bundle):
    again = load_bundle(str(bundle.path))
    assert (again.manifest, again.digest) == (bundle.manifest, bundle.digest)
    assert (again.manifest.evidence, again.graphs["stage2"]) == ({"scan": 9}, b"two")
    assert again.probe_inputs("stage1")["window"].shape == (3, 10, 3)
    edit(bundle, abnormal_cutoff=0.9, added_later=1)
    assert load_bundle(bundle.path).digest != bundle.digest


@pytest.mark.parametrize("name", ["manifest.json", "stage1.onnx", "forest.npz", "probes.npz"])
def test_a_file_cut_short_or_missing_is_refused(bundle, name):
    file = bundle.path / name
    file.write_bytes(file.read_bytes()[:-2])
    with pytest.raises(NidsError, match="damaged"):
        load_bundle(bundle.path)
    file.unlink()
    with pytest.raises(NidsError, match=name):
        load_bundle(bundle.path)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"version": 99}, "upgrade"),
        ({"version": None}, "damaged"),
        ({"scale": [1, 0]}, "scaling"),
        ({"mean": [0]}, "length"),
        ({"classes": ["scan", "benign"]}, "classes"),
        ({"screen_cutoff": 2}, "cut-off"),
        ({"checksums": {}}, "lacks"),
        ({"columns": ["a"], "mean": [0], "scale": [1]}, "other columns"),
    ],
)
def test_a_manifest_that_cannot_be_right_is_refused(bundle, changes, cause):
    edit(bundle, **changes)
    with pytest.raises(NidsError, match=cause):
        load_bundle(bundle.path)
