"""One way from an ONNX graph to an engine, for TensorRT 10, 11 and RTX."""

from __future__ import annotations

from nids_plugin.engines.library import Library
from nids_plugin.errors import NidsError

USUAL_BATCH = 256
MAX_BATCH = 2048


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
        profile.set_shape(tensor.name, (1, *row), (USUAL_BATCH, *row), (MAX_BATCH, *row))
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
    """The graph in FP16, but for its inputs, its output and the search for neighbours."""
    try:
        import onnx
        from onnxruntime.transformers.float16 import convert_float_to_float16
        from onnxruntime.transformers.onnx_model import OnnxModel
    except ImportError as error:
        raise NidsError(f"FP16 needs the `gpu` or `rtx` extra: {error}") from error

    model = onnx.load_from_string(graph)
    # Rounded distances would choose other neighbours, so all that leads to a TopK stays FP32.
    exact: list[str] = []
    wanted: set[str] = set()
    for number, node in reversed(list(enumerate(model.graph.node))):
        node.name = f"{node.op_type}_{number}"
        if node.op_type == "TopK" or wanted.intersection(node.output):
            exact.append(node.name)
            wanted.update(node.input)
    half = OnnxModel(convert_float_to_float16(model, keep_io_types=True, node_block_list=exact))
    half.remove_cascaded_cast_nodes()  # it goes through FP16 between any two FP32 nodes
    half.topological_sort()
    return half.model.SerializeToString()
