"""One way from an ONNX graph to an engine, for TensorRT 10, 11 and RTX."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from nids_plugin.errors import NidsError
from nids_plugin.model.engines.library import Library

TUNED_BATCH = 256
MAX_BATCH = 2048
_LAYERS = ("Conv", "Gemm", "LSTM", "MatMul")


def build_plan(library: Library, graph: bytes, precision: str, has_gpu: bool) -> bytes:
    """A serialised engine that takes 1 to MAX_BATCH rows."""
    trt = library.trt
    try:
        builder = trt.Builder(library.logger)
    except TypeError:  # how the bindings report a constructor that returned null
        raise library.failure("start its builder") from None
    # Strongly typed: precision comes from the graph, since TensorRT 11 has no flags for it.
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, library.logger)
    if not parser.parse(to_half(graph) if precision == "FP16" else graph):
        library.errors.clear()
        library.errors.extend(parser.get_error(i).desc() for i in range(parser.num_errors))
        raise library.failure("read the model's graph")

    profile = builder.create_optimization_profile()
    for tensor in map(network.get_input, range(network.num_inputs)):
        row = tuple(tensor.shape)[1:]
        profile.set_shape(tensor.name, (1, *row), (TUNED_BATCH, *row), (MAX_BATCH, *row))
    config = builder.create_builder_config()
    config.clear_flag(trt.BuilderFlag.TF32)  # on by default, and good for three digits only
    if config.add_optimization_profile(profile) < 0:
        raise library.failure("give the graph a dynamic batch")
    if library.rtx and has_gpu:  # its default targets leave some GPUs out
        config.num_compute_capabilities = 1
        config.set_compute_capability(trt.ComputeCapability.CURRENT, 0)

    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise library.failure("build the engine")
    return bytes(plan)


def to_half(graph: bytes) -> bytes:
    """The graph in FP16, with FP32 inputs and output."""
    try:
        import onnx
        from onnxruntime.transformers.float16 import convert_float_to_float16
        from onnxruntime.transformers.onnx_model import OnnxModel
    except ImportError as error:
        raise NidsError(f"FP16 needs the `gpu` or `rtx` extra: {error}") from error

    model = onnx.load_from_string(graph)
    for number, node in enumerate(model.graph.node):
        node.name = f"{node.op_type}_{number}"
    exact = _exact_nodes(model.graph.node)
    half = OnnxModel(convert_float_to_float16(model, keep_io_types=True, node_block_list=exact))
    half.remove_cascaded_cast_nodes()  # it goes through FP16 between any two FP32 nodes
    half.topological_sort()
    return half.model.SerializeToString()


def _exact_nodes(nodes: Sequence[Any]) -> list[str]:
    """The nodes that have to stay FP32."""
    exact: set[str] = set()
    # Before the first layer, an outlier among the inputs would overflow.
    learnt: set[str] = set()
    for node in nodes:
        if node.op_type in _LAYERS or learnt.intersection(node.input):
            learnt.update(node.output)
        else:
            exact.add(node.name)
    # Rounded distances would choose other neighbours.
    wanted: set[str] = set()
    for node in reversed(nodes):
        if node.op_type == "TopK" or wanted.intersection(node.output):
            exact.add(node.name)
            wanted.update(node.input)
    return sorted(exact)
