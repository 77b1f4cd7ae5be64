"""Assembles a run's pieces into the bundle's two ONNX graphs."""

from __future__ import annotations

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from nids_plugin.model.windows import SIDE
from nids_trainer.stack.knn import TIE
from nids_trainer.stack.run import Run
from nids_trainer.store import save

_IR_VERSION = 8  # the oldest that has opset 17, so that TensorRT 10 reads it


class _Graph:
    """Nodes in order, with names made up as they are added."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def add(self, operator: str, *inputs: object, outputs: int = 1, **attributes: object) -> str:
        """Add a node on named values or constants. Further outputs are NAME_1, NAME_2..."""
        name = f"{operator.lower()}{len(self.nodes)}"
        names = [name, *(f"{name}_{n}" for n in range(1, outputs))]
        given = [x if isinstance(x, str) else self._constant(x) for x in inputs]
        self.nodes.append(helper.make_node(operator, given, names, name, **attributes))  # type: ignore[arg-type]
        return name

    def _constant(self, value: object) -> str:
        array = np.asarray(value)
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        self.constants.append(numpy_helper.from_array(array, f"constant{len(self.constants)}"))
        return self.constants[-1].name

    def include(self, network: onnx.ModelProto) -> str:
        """Add a converted network, whose input is `window`, and return its output's name."""
        self.nodes += network.graph.node
        self.constants += network.graph.initializer
        return network.graph.output[0].name

    def finish(self, inputs: dict[str, list[int]], value: str, output: str, width: int) -> bytes:
        from nids_trainer.neural.network import OPSET

        def batched(name: str, shape: list[int]) -> onnx.ValueInfoProto:
            return helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", *shape])

        graph = helper.make_graph(
            [*self.nodes, helper.make_node("Identity", [value], [output])],
            output,
            [batched(name, shape) for name, shape in inputs.items()],
            [batched(output, [width])],
            self.constants,
        )
        opsets = [helper.make_opsetid("", OPSET)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)
        onnx.checker.check_model(model)
        return model.SerializeToString()


def stage1_graph(run: Run) -> bytes:
    """The KNN and the network, joined with the screen's scores."""
    graph, width = _Graph(), len(run.manifest.columns)
    screen = graph.add("MatMul", "screen", [[run.weight("forest")], [run.weight("boost")]])
    total = graph.add("Add", screen, run.join.bias)
    if run.weight("knn"):
        total = graph.add("Add", total, graph.add("Mul", _knn(graph, run), run.weight("knn")))
    if run.weight("network"):
        network = graph.include(_converted(run, "network"))
        total = graph.add("Add", total, graph.add("Mul", network, run.weight("network")))
    if run.join.logistic:
        total = graph.add("Sigmoid", total)
    return graph.finish({"window": [SIDE, width + 1], "screen": [2]}, total, "score", 1)


def stage2_graph(run: Run) -> bytes:
    graph, known = _Graph(), run.manifest
    inputs = {"window": [2 * SIDE + 1, len(known.columns) + 1]}
    classes = graph.include(_converted(run, "stage2"))
    return graph.finish(inputs, classes, "classes", len(known.classes))


def _knn(graph: _Graph, run: Run) -> str:
    """`Prototypes.score` of each window's last flow, in operators that TensorRT has."""
    add, points = graph.add, run.prototypes.points
    row = add("Gather", "window", SIDE - 1, axis=1)
    row = add("Slice", row, [0], [points.shape[1]], [1])
    if run.recipe.squash:
        row = add("Mul", add("Sign", row), add("Log", add("Add", add("Abs", row), 1.0)))
    nearness = add("Gemm", row, 2 * points.T, -(points**2).sum(axis=1))
    near = add("TopK", nearness, [run.prototypes.neighbours(run.recipe)], outputs=2)
    weights = add("Sub", near, add("ReduceMin", near, axes=[1]))
    abnormal = add("Gather", run.prototypes.abnormal, f"{near}_1")
    votes = add("Add", add("ReduceSum", add("Mul", weights, abnormal), [1]), TIE / 2)
    return add("Div", votes, add("Add", add("ReduceSum", weights, [1]), TIE))


def _converted(run: Run, piece: str) -> onnx.ModelProto:
    """A network as ONNX. Converting takes seconds, so the run keeps the result."""
    file = run.file(piece).with_suffix(".onnx")
    if not file.exists():
        save(file, run.networks[piece].to_onnx())
    return onnx.load_model_from_string(file.read_bytes())
