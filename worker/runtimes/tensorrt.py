"""TensorRT 11 on an NVIDIA GPU. torch supplies the memory and the streams."""

from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import tensorrt as trt
import torch
from torch import Tensor

from worker.bundle import file_checksum
from worker.runtimes.contract import INPUT, Model, Runtime, Unfit
from worker.runtimes.engine_cache import EngineKey, cached_engine
from worker.runtimes.graphs import GPU_PRECISIONS, read_graph
from worker.runtimes.staging import MOST_ROWS, Staged, first_gpu


def variants(many_rows: bool) -> list[Runtime]:
    return [TensorRt(precision, first_gpu(), MOST_ROWS if many_rows else 1) for precision in GPU_PRECISIONS]


@dataclass
class TensorRt:
    precision: str
    device: torch.device
    usual_rows: int  # what the engine is tuned for; it takes any number up to MOST_ROWS
    name: str = "tensorrt"

    def key(self, graph: Path) -> EngineKey:
        gpu = torch.cuda.get_device_properties(self.device)
        made_for = f"{gpu.name}, compute capability {gpu.major}.{gpu.minor}"
        return EngineKey(file_checksum(graph), self.precision, self.usual_rows, trt.__version__, made_for)

    def load(self, graph: Path) -> Model:
        engine: trt.ICudaEngine = cached_engine(self.key(graph), partial(self._build, graph), _revive)
        return Staged(self.device, _Execution(engine), MOST_ROWS)

    def _build(self, graph: Path) -> bytes:
        builder = trt.Builder(_logger())
        network = builder.create_network()  # strongly typed, as every network is since TensorRT 11
        parser = trt.OnnxParser(network, _logger())
        if not parser.parse(read_graph(graph, self.precision).SerializeToString()):
            faults = "; ".join(str(parser.get_error(index)) for index in range(parser.num_errors))
            raise Unfit(f"TensorRT cannot read {graph.name}: {faults}")
        row = _sizes(network.get_input(0).shape)[1:]
        fewest, usual, most = (trt.Dims([rows, *row]) for rows in (1, self.usual_rows, MOST_ROWS))
        profile = builder.create_optimization_profile()
        profile.set_shape(INPUT, fewest, usual, most)
        config = builder.create_builder_config()
        config.add_optimization_profile(profile)
        config.clear_flag(trt.BuilderFlag.TF32)  # fp32 is the last resort, and should be what it says
        if (plan := builder.build_serialized_network(network, config)) is None:
            raise Unfit(f"TensorRT cannot build {graph.name}; its own log above says why")
        return bytes(plan)


class _Execution:
    def __init__(self, engine: trt.ICudaEngine) -> None:
        self._engine, self._context = engine, engine.create_execution_context()
        if self._context is None:
            raise Unfit("TensorRT cannot make an execution context; the GPU's memory may be full")
        names = [engine.get_tensor_name(index) for index in range(engine.num_io_tensors)]
        self._outputs = [name for name in names if engine.get_tensor_mode(name) == trt.TensorIOMode.OUTPUT]

    def __call__(self, rows: Tensor) -> dict[str, Tensor]:
        context = self._context
        _require(context.set_input_shape(INPUT, tuple(rows.shape)), "the input's shape")
        outputs = {name: rows.new_empty(_sizes(context.get_tensor_shape(name))) for name in self._outputs}
        for name, tensor in {INPUT: rows, **outputs}.items():
            _require(context.set_tensor_address(name, tensor.data_ptr()), f"the address of `{name}`")
        _require(context.execute_async_v3(torch.cuda.current_stream().cuda_stream), "the batch")
        return outputs


def _revive(plan: bytes) -> trt.ICudaEngine | None:
    return _runtime().deserialize_cuda_engine(plan)


def _sizes(dims: trt.Dims) -> list[int]:
    return [dims[axis] for axis in range(len(dims))]


def _require(accepted: bool, what: str) -> None:
    """TensorRT reports a failure by its return value, and would leave the outputs as they were."""
    if not accepted:
        raise Unfit(f"TensorRT refused {what}")


@cache
def _logger() -> trt.Logger:
    return trt.Logger(trt.ILogger.Severity.WARNING)


@cache
def _runtime() -> trt.Runtime:
    """It must outlive its engines."""
    return trt.Runtime(_logger())
