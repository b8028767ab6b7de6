"""A bundle's graph in the precision that a GPU runs it in. TensorRT takes its precision from the graph."""

import warnings
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnxconverter_common.float16 import convert_float_to_float16

GPU_PRECISIONS = ("fp16", "fp32")


def read_graph(path: Path, precision: str) -> onnx.ModelProto:
    """Inputs and outputs stay fp32."""
    model = _widened(onnx.load(path))
    if precision == "fp32":
        return model
    with warnings.catch_warnings(action="ignore"):  # of each weight that it rounds; the known answers judge that
        halved: onnx.ModelProto = convert_float_to_float16(_with_own_outputs(model), keep_io_types=True)
    return halved


def _with_own_outputs(model: onnx.ModelProto) -> onnx.ModelProto:
    """The converter leaves an output in fp32 even where later nodes, which it halves, read it too."""
    inner = {output.name: f"{output.name}.inner" for output in model.graph.output}
    for node in model.graph.node:
        for names in (node.input, node.output):
            names[:] = [inner.get(name, name) for name in names]
    model.graph.node.extend(helper.make_node("Identity", [inner[name]], [name], f"{name}.outer") for name in inner)
    return model


def _widened(model: onnx.ModelProto) -> onnx.ModelProto:
    """Bundles store their weights in half precision behind a Cast, where converters do not look for them."""
    stored = {tensor.name: tensor for tensor in model.graph.initializer if tensor.data_type == tensor.FLOAT16}
    for node in [node for node in model.graph.node if node.op_type == "Cast" and node.input[0] in stored]:
        tensor = stored[node.input[0]]
        tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float32), node.output[0]))
        model.graph.node.remove(node)
    return model
