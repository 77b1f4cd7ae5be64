"""Which parts a model has and how large they are. Each paper is one recipe."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any

from nids_plugin.errors import NidsError

MEMBERS = ("forest", "boost", "knn", "network")
LOSSES = ("cross-entropy", "focal", "eql-v2")
# After the first paper's own come (a) to (e) of the second paper's Fig. 5.
ARCHITECTURES = (
    "two-branch", "cnn-cnn", "cnn-cnn-bilstm", "cnn-cnn-bilstm-attention",
    "dsc-dsc-bilstm-attention", "scn-bilstm",
)  # fmt: skip
_CHOICES = {
    "architecture": ARCHITECTURES,
    "loss": LOSSES,
    "join": ("logistic", "weighted"),
    "scaling": ("standard", "robust", "mean-range", "min-max"),
}


@dataclass(frozen=True)
class Recipe:
    """The defaults are small enough to run on a gateway's CPU."""

    name: str = "gateway"
    scaling: str = "standard"
    squash: bool = True  # networks and KNN take the signed log of scaled values, to tame outliers

    # Stage 1. With no members, every flow goes to stage 2.
    members: tuple[str, ...] = MEMBERS
    forest_trees: int = 24
    forest_depth: int = 14
    boost_trees: int = 30
    boost_depth: int = 3
    tree_samples: int = 150_000  # larger training parts are sampled for the trees
    prototypes: int = 2048
    neighbours: int = 8
    join: str = "logistic"  # or the first paper's weighted sum, Eq. 2
    stack_folds: int = 0  # from 2, the join also learns from out-of-fold scores, by group
    false_alarm_cost: float = 1.0  # against a missed flow's 1, when the cut-off is chosen
    screen_keeps: float = 0.995  # the share of stage 1's alarms that the screen must let through

    # Stage 2.
    architecture: str = "two-branch"
    attention: bool = True
    pool: int = 2
    loss: str = "cross-entropy"
    class_balance: float = 0.5  # a class weighs (1 / its share) to this power
    class_weights: tuple[tuple[str, float], ...] = ()  # more, for classes named with these words
    veto: bool = True  # stage 2 learns benign flows too, and may overrule stage 1
    blank_share: float = 0.4  # of training windows lose some later flows, as they do live

    # Both networks.
    filters: int = 32
    kernel: int = 3
    units: int = 32
    dropout: float = 0.1
    learning_rate: float = 0.003
    batch: int = 256
    epochs: int = 8
    patience: int = 3  # epochs without a better validation loss before training stops
    # The most that one sample adds to that loss; 0 for no limit. Whole sites validate a model of
    # logs, and one odd host there would otherwise make the first epoch look like the best.
    worst_loss: float = 0.0
    epoch_samples: int | None = 150_000  # drawn by weight; None is one pass over every sample

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                raise NidsError(f"{name} must be one of {', '.join(choices)}")
        if not set(self.members) <= set(MEMBERS):
            raise NidsError(f"members must be among {', '.join(MEMBERS)}")
        for name in _POSITIVE:
            if getattr(self, name) is not None and not getattr(self, name) > 0:
                raise NidsError(f"{name} must be above 0")
        if not all(0 <= x <= 1 for x in (self.dropout, self.blank_share, self.screen_keeps)):
            raise NidsError("dropout, blank_share and screen_keeps must be between 0 and 1")
        object.__setattr__(self, "members", tuple(m for m in MEMBERS if m in self.members))
        object.__setattr__(self, "class_weights", tuple(map(tuple, self.class_weights)))

    @staticmethod
    def from_dict(settings: dict[str, Any]) -> Recipe:
        """A recipe from stored settings; those not given keep their defaults."""
        if unknown := set(settings) - {f.name for f in fields(Recipe)}:
            raise NidsError(f"a recipe has no setting called {', '.join(sorted(unknown))}")
        for name, value in settings.items():
            expected = type(getattr(GATEWAY, name))
            allowed = {float: (int, float), tuple: (list, tuple)}.get(expected, (expected,))
            if type(value) not in allowed and (name, value) != ("epoch_samples", None):
                raise NidsError(f"{name} takes a value like {getattr(GATEWAY, name)}, not {value}")
        return Recipe(**settings)

    def settings_of(self, piece: str) -> dict[str, Any]:
        """The settings on which one trained piece depends."""
        return {name: getattr(self, name) for name in _DEPENDS[piece]}


_POSITIVE = (
    "forest_trees", "forest_depth", "boost_trees", "boost_depth", "tree_samples", "prototypes",
    "neighbours", "false_alarm_cost", "pool", "filters", "kernel", "units", "learning_rate",
    "batch", "epochs", "patience", "epoch_samples",
)  # fmt: skip
_NETWORKS = (
    "scaling", "squash", "filters", "kernel", "units", "dropout", "learning_rate", "batch",
    "epochs", "patience", "epoch_samples", "worst_loss",
)  # fmt: skip
_DEPENDS = {
    "forest": ("forest_trees", "forest_depth", "tree_samples"),
    "boost": ("boost_trees", "boost_depth", "tree_samples"),
    "knn": ("scaling", "squash", "prototypes", "neighbours"),
    "network": _NETWORKS,
    "stage2": (
        *_NETWORKS, "architecture", "attention", "pool", "loss", "class_balance", "class_weights",
        "veto", "blank_share",
    ),
}  # fmt: skip

GATEWAY = Recipe(epochs=10, worst_loss=1.5)
# A CSV's columns are raw counts and times, where the conn profile's are already logarithms.
GATEWAY_ON_TABLES = Recipe(scaling="robust")

TWO_STAGE = Recipe(
    name="two-stage",
    scaling="mean-range",
    squash=False,
    forest_trees=100,
    forest_depth=32,
    boost_trees=50,
    tree_samples=500_000,
    prototypes=4096,
    class_balance=0.0,
    class_weights=(("bot", 3.0), ("brute", 3.0)),
    veto=False,
    blank_share=0.1,
    filters=64,
    units=256,
    learning_rate=0.002,
    batch=128,
    epochs=10,
    epoch_samples=None,
)

SCN_BILSTM = Recipe(
    name="scn-bilstm",
    scaling="min-max",
    squash=False,
    members=(),
    architecture="scn-bilstm",
    loss="eql-v2",
    class_balance=0.0,
    kernel=31,
    pool=8,
    units=64,
    batch=128,
    epochs=10,
    epoch_samples=None,
)

RECIPES = {recipe.name: recipe for recipe in (GATEWAY, TWO_STAGE, SCN_BILSTM)}
