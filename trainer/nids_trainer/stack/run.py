"""A finished training run: a folder of trained pieces, and the file that says how they fit."""

from __future__ import annotations

import json
import zipfile
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from nids_plugin.errors import NidsError
from nids_plugin.model.bundle import Manifest
from nids_plugin.model.trees import Trees
from nids_trainer.data.scaling import Scaling
from nids_trainer.recipes import MEMBERS, Recipe
from nids_trainer.stack.join import Join
from nids_trainer.stack.knn import Prototypes
from nids_trainer.store import load_arrays, save

if TYPE_CHECKING:
    from nids_trainer.neural.network import Network

VERSION = 1
RUN = "run.json"


@dataclass(frozen=True)
class Run:
    """The trained models themselves. It answers as a bundle and its engine do."""

    path: Path
    recipe: Recipe
    manifest: Manifest
    join: Join
    files: Mapping[str, str]  # by piece: the recipe's members, stage2 and probes

    def save(self) -> None:
        stored = {"version": VERSION, **asdict(self)}
        del stored["path"]
        save(self.path / RUN, json.dumps(stored, indent=1).encode())

    @staticmethod
    def load(path: str | Path) -> Run:
        path = Path(path)
        if not (path / RUN).is_file():
            raise NidsError(f"{path} is not a finished run: `nids-train fit` writes or resumes one")
        try:
            stored = json.loads((path / RUN).read_bytes())
            if stored["version"] > VERSION:
                raise NidsError(f"the run in {path} was written by a later release: upgrade nids")
            for name in stored["files"].values():
                with zipfile.ZipFile(path / name) as file:
                    if file.testzip():
                        raise ValueError(f"{name} does not match its checksum")
            manifest = Manifest.from_json(json.dumps(stored["manifest"]))
            recipe = Recipe.from_dict(stored["recipe"])
            return Run(path, recipe, manifest, Join(**stored["join"]), stored["files"])
        except (ValueError, TypeError, KeyError, zipfile.BadZipFile) as error:
            raise NidsError(f"the run in {path} is damaged: {error}") from error

    def file(self, piece: str) -> Path:
        return self.path / self.files[piece]

    def _trees(self, member: str) -> Trees:
        if member not in self.files:
            return Trees.empty(len(self.manifest.columns))
        return Trees.from_bytes(self.file(member).read_bytes())

    @cached_property
    def forest(self) -> Trees:
        return self._trees("forest")

    @cached_property
    def boost(self) -> Trees:
        return self._trees("boost")

    @cached_property
    def prototypes(self) -> Prototypes:
        return Prototypes(**load_arrays(self.file("knn")))

    @cached_property
    def networks(self) -> dict[str, Network]:
        """Stage 2's network, and stage 1's if the recipe has it, by piece."""
        from nids_trainer.neural.network import Network
        from nids_trainer.neural.task import Task

        known = self.manifest
        scaling = Scaling(np.array(known.mean, np.float32), np.array(known.scale, np.float32))
        return {
            piece: Network.load(
                Task(stage, self.recipe, known.classes, known.window, scaling), self.file(piece)
            )
            for stage, piece in ((1, "network"), (2, "stage2"))
            if piece in self.files
        }

    def weight(self, member: str) -> float:
        """What a member counts in the join. One that counts nothing need not be run."""
        return self.join.weights[MEMBERS.index(member)]

    def stage1(self, window: np.ndarray, screen: np.ndarray) -> np.ndarray:
        scores = np.zeros((len(window), len(MEMBERS)), np.float32)
        scores[:, :2] = screen
        if self.weight("knn"):
            scores[:, 2] = self.prototypes.score(window[:, -1, :-1], self.recipe)
        if self.weight("network"):
            scores[:, 3] = self.networks["network"](window)[:, 0]
        return self.join(scores)

    def stage2(self, window: np.ndarray) -> np.ndarray:
        return self.networks["stage2"](window)
