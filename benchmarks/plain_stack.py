"""Stage 1 as the two-stage paper gives it, in plain Keras and scikit-learn calls.

It is there to be timed, so the network is untrained. Only its predictions are timed: starting,
reading and making features are free, which favours it.
"""

import itertools
import time

import keras
import numpy as np
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler

from nids_plugin.features.maker import FeatureMaker
from nids_plugin.flows import STATE, Flows
from nids_plugin.model.bundle import load_bundle
from nids_plugin.readers import read_logs

TRAINING_ROWS, TIMED_ROWS, STEPS, BATCH = 56_000, 20_480, 10, 1024


def network(columns):
    window = keras.Input((STEPS, columns))
    local = keras.layers.Conv1D(64, 3, padding="same", activation="relu")(window)
    states = keras.layers.LSTM(256, return_sequences=True)(local)
    weights = keras.layers.Softmax(axis=1)(keras.layers.Dense(1)(states))
    summary = keras.ops.sum(states * weights, axis=1)
    return keras.Model(window, keras.layers.Dense(1, activation="sigmoid")(summary))


def flows_per_second(log, model):
    flows = Flows.concat(list(itertools.islice(read_logs(log), 6)))[: TRAINING_ROWS + TIMED_ROWS]
    raw = FeatureMaker((), load_bundle(model).manifest.columns)(flows).features
    features, failed = StandardScaler().fit_transform(raw), flows.rows["state"] != STATE["SF"]
    split = len(flows) * TRAINING_ROWS // (TRAINING_ROWS + TIMED_ROWS)
    members = [
        member.fit(features[:split], failed[:split])
        for member in (
            RandomForestClassifier(100, n_jobs=-1, random_state=0),
            AdaBoostClassifier(random_state=0),
            KNeighborsClassifier(n_jobs=-1),
        )
    ]
    lstm = network(features.shape[1])

    def scores(rows):
        windows = features[rows[:, None] - np.arange(STEPS)[::-1]]
        shallow = [member.predict_proba(features[rows])[:, 1] for member in members]
        return np.column_stack([*shallow, lstm.predict(windows, BATCH, verbose=0)])

    join = LogisticRegression().fit(scores(np.arange(2 * BATCH)), failed[: 2 * BATCH])
    began = time.perf_counter()
    verdicts = join.predict(scores(np.arange(split, len(flows))))
    return len(verdicts) / (time.perf_counter() - began)
