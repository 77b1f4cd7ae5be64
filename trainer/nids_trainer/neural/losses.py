"""Losses from one-hot targets and logits to one value for each sample."""

from __future__ import annotations

import tensorflow as tf


class CrossEntropy:
    """Softmax cross-entropy, or the sigmoid's for a single output."""

    variables: tuple[tf.Variable, ...] = ()  # what a checkpoint must keep

    def __call__(self, targets: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
        """The loss on samples that are not trained on."""
        if logits.shape[-1] == 1:
            return tf.nn.sigmoid_cross_entropy_with_logits(targets, logits)[:, 0]
        return tf.nn.softmax_cross_entropy_with_logits(targets, logits)

    def training(self, targets: tf.Tensor, logits: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        """The mean loss of one training step."""
        return tf.reduce_mean(weights * self(targets, logits))


class Focal(CrossEntropy):
    """Cross-entropy that fades for samples which are already right (Lin and others, gamma 2)."""

    def __call__(self, targets: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
        entropy = super().__call__(targets, logits)
        return tf.square(1 - tf.exp(-entropy)) * entropy


class Equalization(CrossEntropy):
    """EQL v2: weighs each class's positive and negative gradients by their ratio so far."""

    GAMMA, MU, ALPHA = 12.0, 0.8, 4.0

    def __init__(self, classes: int) -> None:
        # Sums over millions of steps outgrow float32's precision.
        self.positive = tf.Variable(tf.zeros(classes, tf.float64), trainable=False)
        self.negative = tf.Variable(tf.zeros(classes, tf.float64), trainable=False)
        self.variables = (self.positive, self.negative)

    def __call__(self, targets: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
        # Unweighted, so that one epoch's validation loss compares with another's.
        return tf.reduce_sum(tf.nn.sigmoid_cross_entropy_with_logits(targets, logits), axis=1)

    def training(self, targets: tf.Tensor, logits: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        ratio = tf.cast(self.positive / (self.negative + 1e-10), tf.float32)  # Eq. 22
        started = tf.reduce_any(self.positive + self.negative > 0)
        r = tf.where(started, tf.sigmoid(self.GAMMA * (ratio - self.MU)), 1.0)  # Eq. 19
        q = 1 + self.ALPHA * (1 - r)  # Eq. 18
        weight = tf.stop_gradient(weights[:, None] * (q * targets + r * (1 - targets)))

        size = weight * tf.abs(tf.sigmoid(logits) - targets)  # Eqs. 16, 17, 20 and 21
        self.positive.assign_add(tf.cast(tf.reduce_mean(size * targets, 0), tf.float64))
        self.negative.assign_add(tf.cast(tf.reduce_mean(size * (1 - targets), 0), tf.float64))
        entropy = tf.nn.sigmoid_cross_entropy_with_logits(targets, logits)
        return tf.reduce_mean(tf.reduce_sum(weight * entropy, axis=1))


def make_loss(name: str, classes: int) -> CrossEntropy:
    """The loss that a recipe names."""
    if name == "eql-v2":
        return Equalization(classes)
    return Focal() if name == "focal" else CrossEntropy()
