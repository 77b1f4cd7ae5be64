import numpy as np
import tensorflow as tf

from nids_trainer.neural.losses import make_loss


def test_eql_v2_has_the_gradients_of_equations_16_to_22():
    rng, loss = np.random.default_rng(0), make_loss("eql-v2", 3)
    positive, negative = np.zeros(3), np.zeros(3)
    for step in range(6):
        y = np.eye(3, dtype=np.float32)[rng.choice(3, 64, p=[0.7, 0.25, 0.05])]
        logits = tf.Variable(rng.normal(size=(64, 3)), dtype=tf.float32)
        with tf.GradientTape() as tape:
            value = loss.training(y, logits, tf.ones(64))

        p = 1 / (1 + np.exp(-logits.numpy()))
        from_positives, from_negatives = y * (p - 1) / 64, (1 - y) * p / 64  # 16, 17
        f = 1 / (1 + np.exp(-12 * (positive / negative - 0.8))) if step else 1  # 22
        q, r = 1 + 4 * (1 - f), f  # 18, 19
        wanted = q * from_positives + r * from_negatives  # 20, 21
        np.testing.assert_allclose(tape.gradient(value, logits), wanted, rtol=1e-3, atol=1e-8)
        positive += np.abs(q * from_positives.sum(axis=0))
        negative += np.abs(r * from_negatives.sum(axis=0))
        loss(y, logits)  # validation must leave the sums alone
    assert q[2] > 4 > 1.1 > q[0]


def test_focal_loss_is_cross_entropy_faded_by_confidence():
    p = np.float32([[0.9, 0.1], [0.2, 0.8]])
    targets, right = np.float32([[1, 0], [1, 0]]), p[:, 0]
    entropy = make_loss("cross-entropy", 2)(targets, np.log(p))
    np.testing.assert_allclose(entropy, -np.log(right), rtol=1e-5)
    focal = make_loss("focal", 2)(targets, np.log(p))
    np.testing.assert_allclose(focal, -((1 - right) ** 2) * np.log(right), rtol=1e-4)
