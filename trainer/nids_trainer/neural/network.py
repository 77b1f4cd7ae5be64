"""A trained network: its predictions, and its ONNX form."""

from __future__ import annotations

import logging
import tempfile
import warnings
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from nids_trainer.data.dataset import Part
from nids_trainer.neural.architectures import build, probabilities
from nids_trainer.neural.task import Task
from nids_trainer.store import load_arrays

OPSET = 17
_BATCH = 512

# Each new network is traced once, which TensorFlow takes for a mistake and warns about.
tf.get_logger().setLevel(logging.ERROR)


class Network:
    """One Keras model and the task that it was built for."""

    def __init__(self, task: Task, seed: int = 0) -> None:
        keras.utils.set_random_seed(seed % 2**32)
        self.task = task
        self.model = build(task)
        self.input_spec = tf.TensorSpec(self.model.input_shape)
        self._forward = tf.function(self.model, input_signature=[self.input_spec], autograph=False)
        self.history: dict[str, list[float]] = {"train": [], "validation": [], "seconds": []}

    @staticmethod
    def load(task: Task, checkpoint: Path) -> Network:
        """The best epoch of a checkpoint."""
        network = Network(task)
        stored = load_arrays(checkpoint)
        network.model.set_weights([stored[f"best{i}"] for i in range(len(network.model.weights))])
        network.history = {name: stored[name].tolist() for name in network.history}
        return network

    def logits(self, part: Part) -> np.ndarray:
        """The raw outputs for every sample, gathered a batch at a time."""
        out = np.empty((len(part), self.task.outputs), np.float32)
        for at in range(0, len(part), _BATCH):
            batch = slice(at, at + _BATCH)
            out[batch] = self._forward(self.task.inputs(part.features, part.index[batch]))
        return out

    def predict(self, part: Part) -> np.ndarray:
        """Probabilities: [samples, 1] in stage 1 and [samples, classes] in stage 2."""
        return np.asarray(probabilities(self.logits(part)))

    def __call__(self, window: np.ndarray) -> np.ndarray:
        """Probabilities for windows as a bundle's graph takes them."""
        if self.task.steps == 1:
            window = window[:, [self.task.own_step]]
        return np.asarray(probabilities(self._forward(window)))

    def to_onnx(self) -> bytes:
        model = build(self.task, for_export=True)
        model.set_weights(self.model.get_weights())
        model(np.zeros((1, *model.input_shape[1:]), np.float32))  # Keras exports only after a call
        with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the converter's own use of old NumPy names
            file = Path(folder, "network.onnx")
            model.export(str(file), format="onnx", verbose=False, opset_version=OPSET)
            return file.read_bytes()
