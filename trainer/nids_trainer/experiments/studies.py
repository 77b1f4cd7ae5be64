"""Which models are compared on which splits."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace

from nids_trainer.data.dataset import Dataset
from nids_trainer.data.tables.split import split_table
from nids_trainer.data.tables.table import Table
from nids_trainer.experiments.models import Classic, Mean, Model, Neural, Pipeline, Wary
from nids_trainer.experiments.protocols import folds, train_then_test
from nids_trainer.recipes import ARCHITECTURES, GATEWAY_ON_TABLES, SCN_BILSTM, TWO_STAGE, Recipe

FOREST, BOOSTED, EXTRA = Classic("forest"), Classic("boosted"), Classic("extra-trees")
_ALARM_RATE = 0.02  # chosen on KDDTrain+ alone, by leaving kinds of attack out of training


@dataclass(frozen=True)
class Study:
    """Each model's verdicts are pooled over the splits."""

    name: str
    protocol: str
    splits: Callable[[], Iterable[Dataset]]
    models: Mapping[str, Model]
    measure: str = "f1"  # the one that is drawn for each class


def nsl_kdd_studies(
    train: Table, test: Callable[[], Table], shorten: Callable[[Recipe], Recipe], seed: int
) -> list[Study]:
    """The second paper's experiments, and then the publisher's test set."""

    def scn(**changes: object) -> Model:
        return Neural(replace(shorten(SCN_BILSTM), **changes))  # type: ignore[arg-type]

    def on_one_fold(name: str, models: Mapping[str, Model]) -> Study:
        def first() -> Iterable[Dataset]:
            return itertools.islice(folds(train, 10, seed), 1)

        protocol = "KDDTrain+, only the first of the ten folds"
        return Study(f"nsl-kdd-{name}", protocol, first, models, "precision")

    figure5 = {
        f"({letter}) {name}": scn(architecture=name)
        for letter, name in zip("abcde", ARCHITECTURES[1:], strict=True)
    }
    main = {"SCN-BiLSTM": scn(), "random forest": FOREST, "boosted trees": BOOSTED}
    baselines = {"KNN": Classic("knn"), "random forest": FOREST, "SVM": Classic("svm")}
    wary = {
        "extra trees, wary": Wary(EXTRA, _ALARM_RATE),
        "boosted trees, wary": Wary(BOOSTED, _ALARM_RATE),
    }
    return [
        Study(
            "nsl-kdd-folds",
            "KDDTrain+, stratified 10-fold, a new model for each fold",
            lambda: folds(train, 10, seed),
            main,
        ),
        on_one_fold("architectures", figure5),
        on_one_fold("losses", {x: scn(loss=x) for x in ("cross-entropy", "focal", "eql-v2")}),
        on_one_fold("attention", {"without attention": scn(attention=False), "with": scn()}),
        on_one_fold("baselines", {**baselines, "SCN-BiLSTM": scn()}),
        Study(
            "nsl-kdd-test",
            "Trained on KDDTrain+, scored on KDDTest+",
            lambda: [train_then_test(train, test(), seed)],
            {**main, **wary},
        ),
    ]


def cic_studies(
    name: str, table: Table, shorten: Callable[[Recipe], Recipe], seed: int
) -> list[Study]:
    """The first paper's experiment, and folds that the order of the rows cannot help."""
    paper = shorten(TWO_STAGE)
    wide = replace(GATEWAY_ON_TABLES, filters=128, units=64, epoch_samples=60_000, patience=8)
    network, longer = Neural(shorten(wide)), Neural(shorten(replace(wide, epochs=40)))
    return [
        Study(
            f"{name}-folds",
            f"{name}, stratified 5-fold without windows, a new model for each fold",
            lambda: folds(table, 5, seed),
            {
                "random forest": FOREST,
                "stage 2 network": network,
                "boosted trees": BOOSTED,
                "network and boosted trees": Mean((network, BOOSTED)),
                "extra trees": EXTRA,
                "stage 2 network, 40 epochs": longer,
                "40 epochs and boosted trees": Mean((longer, BOOSTED)),
                "40 epochs, boosted and extra trees": Mean((longer, BOOSTED, EXTRA)),
            },
        ),
        Study(
            f"{name}-blocks",
            f"{name}, blocks of 40 rows split 80:10:10 for each class, timeline windows",
            lambda: [split_table(table, "timeline", seed)],
            {
                "two-stage": Pipeline(paper),
                "two-stage, weighted sum": Pipeline(replace(paper, join="weighted")),
                "gateway": Pipeline(shorten(GATEWAY_ON_TABLES)),
                "random forest": FOREST,
            },
        ),
    ]
