"""The training loop: seeded, stopped early, and resumed from its last whole epoch."""

from __future__ import annotations

import time
from collections.abc import Callable
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from tqdm import tqdm

from nids_plugin.errors import NidsError
from nids_trainer.data.dataset import Part
from nids_trainer.neural.losses import CrossEntropy, make_loss
from nids_trainer.neural.network import Network
from nids_trainer.neural.task import Task, blank_tails
from nids_trainer.recipes import Recipe
from nids_trainer.store import load_arrays, save_arrays

_VALIDATION_SAMPLES = 40_000  # enough to tell a better epoch from a worse one
_FEWEST_BATCHES = 40  # in an epoch that is drawn: a small data set still needs its steps


def train(
    task: Task,
    train_part: Part,
    validation: Part,
    checkpoint: Path,
    seed: int = 0,
    quiet: bool = False,
) -> Network:
    """Train a new network, or go on with the checkpoint's, and return its best epoch."""
    recipe = task.recipe
    stored = load_arrays(checkpoint) if checkpoint.exists() else {}
    if stored and _finished(stored["validation"].tolist(), recipe):
        return Network.load(task, checkpoint)

    train_part, validation = task.samples(train_part), task.samples(validation)
    if len(validation) > _VALIDATION_SAMPLES:
        rng = np.random.default_rng(seed)
        validation = validation.take(rng.choice(len(validation), _VALIDATION_SAMPLES, False))
    by_class = task.class_weights(train_part)
    weights = train_part.relative_weights() * by_class[train_part.labels]
    validation_weights = validation.relative_weights() * by_class[validation.labels]

    network = Network(task, seed)
    loss = make_loss(recipe.loss if task.stage == 2 else "cross-entropy", task.outputs)
    batches = -(-_epoch_size(len(train_part), recipe) // recipe.batch)
    rate = keras.optimizers.schedules.CosineDecay(recipe.learning_rate, batches * recipe.epochs)
    optimizer = keras.optimizers.Adam(rate, global_clipnorm=5.0)
    optimizer.build(network.model.trainable_variables)
    step = _compile_step(network, loss, optimizer)

    state = [*network.model.variables, *optimizer.variables, *loss.variables]
    history, best = network.history, {k: v for k, v in stored.items() if k.startswith("best")}
    if stored:
        for number, variable in enumerate(state):
            variable.assign(stored[f"state{number}"])
        history.update({name: stored[name].tolist() for name in history})

    with tqdm(
        desc=f"stage {task.stage} network",
        total=batches * recipe.epochs,
        initial=batches * len(history["train"]),
        unit="batch",
        disable=quiet or None,
    ) as progress:
        while not _finished(history["validation"], recipe):
            started = time.process_time()
            rng = np.random.default_rng([seed, len(history["train"])])
            history["train"].append(_epoch(task, train_part, weights, step, rng, progress))
            each = loss(task.targets(validation.labels), network.logits(validation))
            each = np.minimum(each, recipe.worst_loss or np.inf)
            score = float(np.average(each, weights=validation_weights))
            if not np.isfinite(score):
                raise NidsError("training diverged: lower learning_rate, or check the input")
            if score < min(history["validation"], default=np.inf):
                best = {f"best{i}": w for i, w in enumerate(network.model.get_weights())}
            history["validation"].append(score)
            history["seconds"].append(time.process_time() - started)
            progress.set_postfix(epoch=len(history["train"]), validation_loss=f"{score:.4f}")
            now = {f"state{number}": variable.numpy() for number, variable in enumerate(state)}
            save_arrays(checkpoint, {**history, **best, **now})
    network.model.set_weights(list(best.values()))
    return network


def _finished(losses: list[float], recipe: Recipe) -> bool:
    since_best = len(losses) - 1 - int(np.argmin(losses)) if losses else 0
    return len(losses) >= recipe.epochs or since_best >= recipe.patience


def _epoch_size(samples: int, recipe: Recipe) -> int:
    if recipe.epoch_samples is None:
        return samples
    return min(recipe.epoch_samples, max(samples, _FEWEST_BATCHES * recipe.batch))


def _epoch(
    task: Task,
    part: Part,
    weights: np.ndarray,
    step: Callable[..., tf.Tensor],
    rng: np.random.Generator,
    progress: tqdm,
) -> float:
    """One epoch's steps, and their mean loss."""
    recipe = task.recipe
    if recipe.epoch_samples is None:
        order, weights = rng.permutation(len(part)), weights / weights.mean()
    else:  # the weights are spent on the draw, which gives steadier steps than a weighted loss
        chances = weights / weights.sum(dtype=float)
        order = rng.choice(len(part), _epoch_size(len(part), recipe), p=chances)
        weights = np.ones_like(weights)
    losses = []
    for batch in np.array_split(order, -(-len(order) // recipe.batch)):
        index = part.index[batch]
        if task.stage == 2:
            index = blank_tails(index, recipe.blank_share, rng)
        window, targets = task.inputs(part.features, index), task.targets(part.labels[batch])
        losses.append(float(step(window, targets, weights[batch])))
        progress.update()
    return float(np.mean(losses))


def _compile_step(
    network: Network, loss: CrossEntropy, optimizer: keras.Optimizer
) -> Callable[..., tf.Tensor]:
    model = network.model

    def step(window: tf.Tensor, targets: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            value = loss.training(targets, model(window, training=True), weights)
        optimizer.apply(tape.gradient(value, model.trainable_variables))
        return value

    inputs = [network.input_spec, tf.TensorSpec(model.output_shape), tf.TensorSpec([None])]
    return tf.function(step, input_signature=inputs, autograph=False)
