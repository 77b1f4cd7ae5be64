"""The papers' networks. Each maps windows [batch, steps, columns + 1] to logits."""

from __future__ import annotations

from typing import Any

import keras
from keras import layers, ops

from nids_trainer.neural.task import Task
from nids_trainer.recipes import Recipe

Tensor = Any

# Fig. 5 of the SCN-BiLSTM paper: which convolutions are separable, BiLSTM, attention.
_STACKS = {
    "cnn-cnn": ((False, False), False, False),
    "cnn-cnn-bilstm": ((False, False), True, False),
    "cnn-cnn-bilstm-attention": ((False, False), True, True),
    "dsc-dsc-bilstm-attention": ((True, True), True, True),
    "scn-bilstm": ((False, True), True, True),
}


def build(task: Task, for_export: bool = False) -> keras.Model:
    """A new network. For export it has the bundle's input, and gives probabilities."""
    recipe = task.recipe
    # Unrolled LSTMs train a third faster on a CPU; rolled ones become one ONNX node.
    unroll = not for_export
    steps = task.full_steps if for_export else task.steps
    window = keras.Input((steps, task.columns + 1), name="window")
    x = window
    if steps > task.steps:  # without neighbours, only the flow itself counts
        x = x[:, task.own_step : task.own_step + 1]
    if recipe.squash:
        x = ops.sign(x) * ops.log(1 + ops.abs(x))

    if task.stage == 1:
        summary = _branch(x, recipe, unroll, attention=True)
    elif recipe.architecture == "two-branch":
        middle = task.steps // 2
        # Both branches end on the flow being judged.
        sides = (x[:, : middle + 1], x[:, middle:][:, ::-1])
        summary = ops.concatenate([_branch(s, recipe, unroll, recipe.attention) for s in sides], -1)
    else:
        summary = _stack(x, recipe, unroll)

    logits = layers.Dense(task.outputs)(layers.Dropout(recipe.dropout)(summary))
    return keras.Model(window, probabilities(logits) if for_export else logits)


def probabilities(logits: Tensor) -> Tensor:
    return ops.sigmoid(logits) if logits.shape[-1] == 1 else ops.softmax(logits)


def _lstm(recipe: Recipe, unroll: bool) -> layers.LSTM:
    # cuDNN's kernel has no ONNX form.
    return layers.LSTM(recipe.units, return_sequences=True, unroll=unroll, use_cudnn=False)


def _branch(x: Tensor, recipe: Recipe, unroll: bool, attention: bool) -> Tensor:
    """Conv1D, LSTM, and a softmax over the steps: the last state beside the weighted ones."""
    kernel = min(recipe.kernel, x.shape[1])
    local = layers.Conv1D(recipe.filters, kernel, padding="same", activation="relu")(x)
    states = _lstm(recipe, unroll)(local)
    if not attention or x.shape[1] == 1:
        return states[:, -1]
    absent = ops.relu(1 - 2 * x[:, :, -1:])  # the last channel is 0 there, and else above 0.5
    scores = layers.Dense(1, use_bias=False)(states) - 100 * absent
    weights = ops.softmax(ops.transpose(scores, (0, 2, 1)))
    return ops.concatenate([ops.matmul(weights, states)[:, 0], states[:, -1]], -1)


def _stack(x: Tensor, recipe: Recipe, unroll: bool) -> Tensor:
    """Two convolutions, max pooling, then attention, BiLSTM and attention where Fig. 5 has them."""
    separable, bilstm, attention = _STACKS[recipe.architecture]
    attention = attention and recipe.attention
    kernel, pool = recipe.kernel, recipe.pool
    if x.shape[1] == 1:  # a lone row is read as a sequence of its columns
        x = ops.transpose(x, (0, 2, 1))
    else:
        kernel, pool = min(kernel, 5), min(pool, 2)  # more would blur which flow is being judged
    for depthwise, size in zip(separable, (kernel, 3), strict=True):
        convolution = layers.SeparableConv1D if depthwise else layers.Conv1D
        x = convolution(recipe.filters, size, padding="same", activation="relu")(x)
    x = layers.MaxPooling1D(pool, padding="same")(x)
    x = layers.BatchNormalization(momentum=0.9)(x)
    if attention:
        x = _self_attention(x)
    if bilstm:
        x = layers.Bidirectional(_lstm(recipe, unroll))(x)
    if attention:
        x = _self_attention(x)
    return layers.Flatten()(x)


def _self_attention(x: Tensor) -> Tensor:
    """Eqs. 12 to 15, added to its input."""
    width = x.shape[-1]
    size = min(width, 32)
    query, key, value = (layers.Dense(n, use_bias=False)(x) for n in (size, size, width))
    weights = ops.softmax(ops.matmul(query, ops.transpose(key, (0, 2, 1))) * size**-0.5)
    return x + ops.matmul(weights, value)
