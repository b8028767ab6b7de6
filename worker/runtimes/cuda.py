"""torch on an NVIDIA GPU, for hosts without TensorRT."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnx2torch
import torch
from torch import Tensor, nn
from torch.fx.experimental.proxy_tensor import make_fx

from worker.runtimes.contract import Model, Runtime, Unfit
from worker.runtimes.graphs import GPU_PRECISIONS, read_graph
from worker.runtimes.staging import MOST_ROWS, Staged, first_gpu

_OPSET = 17  # the newest that onnx2torch reads
_ASIDE = "aside"  # a domain that the version converter leaves alone


def variants(many_rows: bool) -> list[Runtime]:
    return [Cuda(precision, first_gpu(), MOST_ROWS if many_rows else 1) for precision in GPU_PRECISIONS]


@dataclass
class Cuda:
    precision: str
    device: torch.device
    rows: int = 1  # in each chunk; a shorter one is padded
    name: str = "cuda"

    @torch.no_grad()  # in inference mode, tracing would break each resize into a dozen kernels
    def load(self, graph: Path) -> Model:
        model = read_graph(graph, self.precision)
        row = [size.dim_value for size in model.graph.input[0].type.tensor_type.shape.dim[1:]]
        try:
            network = as_torch(model).to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
            names = [output.name for output in model.graph.output]
            recording = _Recording(network, names, torch.zeros(self.rows, *row, device=self.device))
        except RuntimeError as error:
            raise Unfit.because(f"{graph.name} does not run in torch", error) from error
        return Staged(self.device, recording, self.rows)


class _Recording:
    """A network's kernels, as one CUDA graph, so that a chunk costs one launch and never waits for the host.

    The graph knows the weights only by their addresses, so `_traced` is kept to hold them.
    """

    def __init__(self, network: nn.Module, names: list[str], rows: Tensor) -> None:
        def answer(batch: Tensor) -> dict[str, Tensor]:
            outputs = network(batch)
            return dict(zip(names, [outputs] if isinstance(outputs, Tensor) else outputs, strict=True))

        # fp32 should be what it says. The warnings are about how onnx2torch indexes.
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False), warnings.catch_warnings(action="ignore"):
            # onnx2torch works out shapes on the device, and waits for them. Tracing leaves only their results.
            self._traced = make_fx(answer, _error_on_data_dependent_ops=False)(rows)
            self._traced.graph.eliminate_dead_code()
            self._traced.recompile()
            self._rows, run = rows, partial(self._traced, rows)
            self._run = _captured(run) if rows.is_cuda else run

    def __call__(self, rows: Tensor) -> dict[str, Tensor]:
        self._rows[: len(rows)] = rows
        return {name: values[: len(rows)].clone() for name, values in self._run().items()}


def _captured[Outputs](run: Callable[[], Outputs]) -> Callable[[], Outputs]:
    """Each replay writes over the same outputs."""
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        outputs = run()

    def replay() -> Outputs:
        graph.replay()
        return outputs

    return replay


def as_torch(model: onnx.ModelProto) -> nn.Module:
    """Raises RuntimeError."""
    _set_splits_aside(model)
    older = onnx.version_converter.convert_version(model, _OPSET)
    for node in older.graph.node:
        node.ClearField("domain")
        if node.op_type == "Reshape":  # onnx2torch refuses `allowzero`, which matters only to empty tensors
            node.ClearField("attribute")
    network: nn.Module = onnx2torch.convert(older).eval()
    return network


def _set_splits_aside(model: onnx.ModelProto) -> None:
    """The converter has no way down for Split. With its sizes listed, it means the same in both opsets."""
    if not (splits := [node for node in model.graph.node if node.op_type == "Split"]):
        return  # shape inference copies every weight
    inferred = onnx.shape_inference.infer_shapes(model).graph
    shapes = {value.name: value.type.tensor_type.shape.dim for value in (*inferred.value_info, *inferred.output)}
    model.opset_import.add(domain=_ASIDE, version=1)
    for node in splits:
        axis = next((attribute.i for attribute in node.attribute if attribute.name == "axis"), 0)
        sizes = [shapes[part][axis].dim_value if shapes.get(part) else 0 for part in node.output]
        if len(sizes) > 1 and all(sizes):  # any other is left for the converter to refuse
            model.graph.initializer.append(onnx.numpy_helper.from_array(np.array(sizes), f"{node.output[0]}.sizes"))
            node.input[1:], node.domain = [model.graph.initializer[-1].name], _ASIDE
