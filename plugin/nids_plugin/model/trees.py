"""A forest or a boosted ensemble as flat arrays: the screen that every flow goes through."""

from __future__ import annotations

import io
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nids_plugin.kernels import kernel

# A split sends a row to `left` if its value is at most `threshold`, and to `left + 1` otherwise.
# A leaf is its own left child and has an infinite threshold, so a walk needs no test for its end.
NODE = np.dtype([("feature", "u4"), ("threshold", "f4"), ("left", "u4"), ("value", "f4")])

_BLOCK = 32  # rows that walk a tree together, so that their memory reads overlap


@dataclass(frozen=True)
class Trees:
    """Scores a row by the sum of its leaves' values, through a logistic curve if calibrated."""

    nodes: np.ndarray  # of NODE; a split's value is the mean of the training rows below it
    roots: np.ndarray  # u4, one for each tree
    columns: int
    curve: tuple[float, ...] = ()  # gain and bias

    def __post_init__(self) -> None:
        # The kernels check no bounds, and would go round a cycle for ever.
        nodes, roots = self.nodes, self.roots
        if (nodes.dtype, nodes.ndim, roots.dtype, roots.ndim) != (NODE, 1, np.uint32, 1):
            raise ValueError("the trees' arrays have the wrong type")
        own, left = np.arange(len(nodes)), nodes["left"]
        leaf = (left == own) & (nodes["threshold"] == np.inf)
        split = (left > own) & (left < len(nodes) - 1)
        if not (leaf | split).all() or (roots >= len(nodes)).any():
            raise ValueError("a tree points outside itself")
        if (nodes["feature"] >= self.columns).any():
            raise ValueError("a tree asks for a column that the model lacks")
        if (
            len(self.curve) not in (0, 2)
            or not np.isfinite([*self.curve, nodes["value"].sum()]).all()
        ):
            raise ValueError("a tree's values are not numbers")

    @staticmethod
    def empty(columns: int) -> Trees:
        """No trees: every row scores 0."""
        return Trees(np.empty(0, NODE), np.empty(0, np.uint32), columns)

    @staticmethod
    def from_sklearn(model: Any) -> Trees:
        """A two-class forest's probability, or the weighted share of AdaBoost's votes."""
        votes = hasattr(model, "estimator_weights_")
        count = len(model.estimators_)
        weights = model.estimator_weights_[:count] if votes else np.ones(count)
        trees, roots = [], [0]
        for estimator, weight in zip(model.estimators_, weights / weights.sum(), strict=True):
            nodes = _flatten(estimator.tree_, votes)
            nodes["left"] += roots[-1]
            nodes["value"] *= weight
            trees.append(nodes)
            roots.append(roots[-1] + len(nodes))
        return Trees(np.concatenate(trees), np.array(roots[:-1], np.uint32), model.n_features_in_)

    def calibrated(self, gain: float, bias: float) -> Trees:
        """The same trees, scoring sigmoid(gain * sum + bias)."""
        return replace(self, curve=(float(gain), float(bias)))

    def score(self, raw: np.ndarray) -> np.ndarray:
        """How abnormal each row of unscaled features is, from 0 to 1."""
        total = _sum_leaves(self.nodes, self.roots, self._checked(raw))
        if self.curve:
            gain, bias = self.curve
            return 0.5 + 0.5 * np.tanh(0.5 * (gain * total + bias))
        return np.clip(total, 0, 1)

    def explain(self, raw: np.ndarray) -> np.ndarray:
        """What each column added to each row's sum (Saabas): positive means more abnormal."""
        return _contributions(self.nodes, self.roots, self._checked(raw))

    def _checked(self, raw: np.ndarray) -> np.ndarray:
        if raw.ndim != 2 or raw.shape[1] != self.columns:
            raise ValueError(f"the trees need rows of {self.columns} columns, not {raw.shape}")
        return np.ascontiguousarray(raw, np.float32)

    def to_bytes(self) -> bytes:
        """The trees as an npz file."""
        file = io.BytesIO()
        np.savez_compressed(
            file, nodes=self.nodes, roots=self.roots, columns=self.columns, curve=self.curve
        )
        return file.getvalue()

    @staticmethod
    def from_bytes(data: bytes) -> Trees:
        """Read what `to_bytes` wrote."""
        with np.load(io.BytesIO(data)) as file:
            curve = tuple(file["curve"].tolist())
            return Trees(file["nodes"], file["roots"], int(file["columns"]), curve)


def _flatten(tree: Any, votes: bool) -> np.ndarray:
    """One scikit-learn tree, level by level, so that siblings are neighbours."""
    children = np.stack([tree.children_left, tree.children_right], axis=1)
    levels = [np.zeros(1, np.intp)]
    while len(splits := levels[-1][children[levels[-1], 0] >= 0]):
        levels.append(children[splits].ravel())
    order = np.concatenate(levels)
    place = np.argsort(order)
    leaf = children[order, 0] < 0

    value = tree.value[:, 0, 1] / tree.value[:, 0].sum(axis=1)
    if votes:
        value = (value > 0.5).astype(float)
        for level in reversed(levels[:-1]):
            splits = level[children[level, 0] >= 0]
            below = children[splits]
            value[splits] = np.average(value[below], 1, tree.weighted_n_node_samples[below])

    # Round down: a float32 is at most the threshold exactly when it is at most this.
    threshold = tree.threshold.astype(np.float32)
    threshold = np.where(threshold > tree.threshold, np.nextafter(threshold, -np.inf), threshold)

    nodes = np.empty(len(order), NODE)
    nodes["feature"] = np.where(leaf, 0, tree.feature[order])
    nodes["threshold"] = np.where(leaf, np.inf, threshold[order])
    nodes["left"] = place[np.where(leaf, order, children[order, 0])]
    nodes["value"] = value[order]
    return nodes


@kernel()
def _sum_leaves(nodes: np.ndarray, roots: np.ndarray, raw: np.ndarray) -> np.ndarray:
    total = np.zeros(len(raw), np.float32)
    at = np.empty(_BLOCK, np.uint32)
    for start in range(0, len(raw), _BLOCK):
        block = raw[start : start + _BLOCK]
        for root in roots:
            at[:] = root
            moved = np.uint32(1)
            while moved:
                moved = np.uint32(0)
                for row in range(len(block)):
                    node = nodes[at[row]]
                    child = np.uint32(node.left + (block[row, node.feature] > node.threshold))
                    moved = np.uint32(moved | (child ^ at[row]))
                    at[row] = child
            for row in range(len(block)):
                total[start + row] += nodes[at[row]].value
    return total


@kernel()
def _contributions(nodes: np.ndarray, roots: np.ndarray, raw: np.ndarray) -> np.ndarray:
    added = np.zeros(raw.shape, np.float32)
    for row in range(len(raw)):
        for root in roots:
            at = np.uint32(root)
            while nodes[at].left != at:
                node = nodes[at]
                at = np.uint32(node.left + (raw[row, node.feature] > node.threshold))
                added[row, node.feature] += nodes[at].value - node.value
    return added
