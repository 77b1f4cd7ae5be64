"""A trained model on disk: a folder with a JSON manifest, two ONNX graphs and the screen."""

from __future__ import annotations

import hashlib
import io
import json
import math
import zipfile
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from nids_plugin.errors import NidsError
from nids_plugin.families import BENIGN
from nids_plugin.files import replacing
from nids_plugin.model.trees import Trees
from nids_plugin.model.windows import SIDE, STAGE1
from nids_plugin.shipped import MODELS

VERSION = 1
MANIFEST = "manifest.json"
SHIPPED = ("conn", "flow")
STAGES = ("stage1", "stage2")
_FILES = ("stage1.onnx", "stage2.onnx", "forest.npz", "boost.npz", "probes.npz")


@dataclass(frozen=True)
class Manifest:
    """All that the detector must know about a model, apart from its weights."""

    profile: str  # the input that has its columns: conn, flow, or a data set's own
    columns: tuple[str, ...]
    mean: tuple[float, ...]  # the networks see (x - mean) / scale
    scale: tuple[float, ...]
    classes: tuple[str, ...]  # the first is benign
    window: str = "originator"  # a kind in `windows`
    source_kind: str = "zeek"  # the program that measured the training flows
    screen_cutoff: float = 0.0  # a flow that both tree models score below this is settled
    abnormal_cutoff: float = 0.5  # from this score on, stage 1 calls a flow abnormal
    evidence: dict[str, float] = field(default_factory=dict)  # what it takes to open an incident
    training: dict[str, Any] = field(default_factory=dict)  # data, recipe and seed
    scores: dict[str, Any] = field(default_factory=dict)
    checksums: dict[str, str] = field(default_factory=dict)  # SHA-256 by file name
    version: int = VERSION

    def __post_init__(self) -> None:
        for name in ("columns", "classes"):
            object.__setattr__(self, name, tuple(map(str, getattr(self, name))))
        for name in ("mean", "scale"):
            object.__setattr__(self, name, tuple(map(float, getattr(self, name))))
        if not len(self.columns) == len(self.mean) == len(self.scale):
            raise ValueError("columns, mean and scale differ in length")
        numbers = (*self.mean, *self.scale, *dict(self.evidence).values())
        if not all(map(math.isfinite, numbers)) or min(self.scale) <= 0:
            raise ValueError("its scaling or evidence is not finite")
        if not (0 <= self.screen_cutoff <= 1 and 0 <= self.abnormal_cutoff <= 1):
            raise ValueError("a cut-off is not between 0 and 1")
        if len(self.classes) < 2 or self.classes[0] != BENIGN:
            raise ValueError(f"its classes must be {BENIGN} and at least one attack")

    @staticmethod
    def from_json(text: str | bytes) -> Manifest:
        """Read a manifest of this version or an earlier one."""
        stored = json.loads(text)
        if stored["version"] > VERSION:
            raise NidsError(
                f"the model has format {stored['version']} and this release reads up to "
                f"{VERSION}: upgrade nids"
            )
        return Manifest(**{f.name: stored[f.name] for f in fields(Manifest) if f.name in stored})

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=1) + "\n"


@dataclass(frozen=True)
class Bundle:
    """A model whose files have been read and checked."""

    path: Path
    manifest: Manifest
    graphs: dict[str, bytes] = field(repr=False)
    forest: Trees = field(repr=False)
    boost: Trees = field(repr=False)
    # Made-up rows. Inputs to compare engines on: window, screen. Where the training flows lie:
    # landmarks, and the radius around them that holds 99% of the validation flows.
    probes: dict[str, np.ndarray] = field(repr=False)
    digest: str  # changes when anything in the bundle does

    def unfamiliar(self, raw: np.ndarray) -> np.ndarray:
        """Which rows lie farther from the training flows than 99% of the validation flows did."""
        if "landmarks" not in self.probes:
            return np.zeros(len(raw), bool)
        mean, scale = np.array([self.manifest.mean, self.manifest.scale], np.float32)
        return remoteness((raw - mean) / scale, self.probes["landmarks"]) > self.probes["radius"]

    def probe_inputs(self, stage: str) -> dict[str, np.ndarray]:
        """Rows on which two engines must agree, by the graph's input names."""
        return probe_inputs(self.probes, stage)


def squashed(scaled: np.ndarray) -> np.ndarray:
    """Nearly itself close to 0, and logarithmic far from it, so that no one column decides."""
    return np.sign(scaled) * np.log1p(np.abs(scaled))


def remoteness(scaled: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """Each scaled row's squared distance, once squashed, to the nearest landmark."""
    rows = squashed(scaled)
    # einsum, because a matrix product would wake a pool of threads that then spin.
    nearness = 2 * np.einsum("rc,lc->rl", rows, landmarks) - (landmarks**2).sum(axis=1)
    return (rows**2).sum(axis=1) - nearness.max(axis=1)


def probe_inputs(probes: Mapping[str, np.ndarray], stage: str) -> dict[str, np.ndarray]:
    """One stage's view of the probe rows."""
    window = probes["window"].astype(np.float32)
    if stage == "stage2":
        return {"window": window}
    screen = probes["screen"].astype(np.float32)
    return {"window": np.ascontiguousarray(window[:, STAGE1]), "screen": screen}


def bundle_path(model: str | Path) -> Path:
    """The folder of a shipped model's name, or the folder given."""
    if not isinstance(model, str) or model not in SHIPPED:
        return Path(model)
    return MODELS / model


def load_bundle(model: str | Path = "conn") -> Bundle:
    """Read a shipped model by name, or any other by its folder."""
    path = bundle_path(model)
    if not (path / MANIFEST).is_file():
        raise NidsError(
            f"{path} is not a model: it has no {MANIFEST} "
            f"(name {' or '.join(SHIPPED)}, or a folder written by `nids-train export`)"
        )
    try:
        return _read(path)
    except (ValueError, TypeError, KeyError, EOFError, RecursionError, zipfile.BadZipFile) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise NidsError(f"the model in {path} is damaged: {cause}") from error


def _read(path: Path) -> Bundle:
    text = (path / MANIFEST).read_bytes()
    manifest = Manifest.from_json(text)
    files = {}
    for name in _FILES:
        if not (path / name).is_file():
            raise ValueError(f"{name} is missing")
        files[name] = (path / name).read_bytes()
        if _checksum(files[name]) != manifest.checksums[name]:
            raise ValueError(f"{name} does not match its checksum")
    forest, boost = Trees.from_bytes(files["forest.npz"]), Trees.from_bytes(files["boost.npz"])
    with np.load(io.BytesIO(files["probes.npz"])) as stored:
        probes = dict(stored)
    width = len(manifest.columns)
    widths = (forest.columns, boost.columns, *probes["window"].shape[1:])
    if widths != (width, width, 2 * SIDE + 1, width + 1):
        raise ValueError("its parts were trained on other columns than its manifest names")
    graphs = {stage: files[f"{stage}.onnx"] for stage in STAGES}
    return Bundle(path, manifest, graphs, forest, boost, probes, _checksum(text))


def write_bundle(
    path: str | Path,
    manifest: Manifest,
    graphs: Mapping[str, bytes],
    forest: Trees,
    boost: Trees,
    probes: Mapping[str, np.ndarray],
) -> Bundle:
    """Write a bundle and read it back. The checksums are filled in here."""
    path = Path(path)
    packed = io.BytesIO()
    np.savez_compressed(packed, **probes)  # type: ignore[arg-type]
    contents = [
        *(graphs[s] for s in STAGES),
        forest.to_bytes(),
        boost.to_bytes(),
        packed.getvalue(),
    ]
    files = dict(zip(_FILES, contents, strict=True))
    manifest = replace(manifest, checksums={name: _checksum(data) for name, data in files.items()})
    files[MANIFEST] = manifest.to_json().encode()
    path.mkdir(parents=True, exist_ok=True)
    # Write all before replacing any, so that a full disk leaves the old model whole.
    with ExitStack() as drafts:
        for name, data in files.items():
            draft = drafts.enter_context(replacing(path / name))
            draft.write(data)
            draft.flush()
    return load_bundle(path)


def _checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
