"""OpenVINO on the CPU."""

import sys
from pathlib import Path

import numpy as np

from worker.arrays import Array
from worker.runtimes import processor
from worker.runtimes.contract import INT8, Model, Runtime, Unfit

# `import openvino` imports its converter if it can, and the converter reports each import to Intel.
sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]

import openvino  # noqa: E402


def variants(many_rows: bool) -> list[Runtime]:
    offered = {
        INT8: processor.has("AVX2"),
        "bf16": "BF16" in openvino.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES"),
        "fp32": True,
    }
    return [OpenVino(many_rows, precision) for precision, present in offered.items() if present]


class OpenVino:
    name = "openvino"

    def __init__(self, many_rows: bool, precision: str) -> None:
        """`many_rows` gives each core its own row; otherwise all cores share one."""
        self.precision = precision
        self._settings = {
            "PERFORMANCE_HINT": "THROUGHPUT" if many_rows else "LATENCY",
            "EXECUTION_MODE_HINT": "ACCURACY" if precision == "fp32" else "PERFORMANCE",
            "ENABLE_CPU_PINNING": False,
        }

    def load(self, graph: Path) -> Model:
        core = openvino.Core()
        try:
            model = core.read_model(graph)
            # One row a request: a fixed shape is faster, and a row's answer cannot depend on its batch.
            model.reshape([1, *(size.get_length() for size in list(model.input().partial_shape)[1:])])
            return _Model(self._compile(core, model))
        except RuntimeError as error:
            raise Unfit.because(f"{graph.name} does not compile", error) from error

    def _compile(self, core: openvino.Core, model: openvino.Model) -> openvino.CompiledModel:
        """An int8 graph's other layers are in bf16 where they can be. With AMX, some such mixtures have no kernel."""
        try:
            return core.compile_model(model, "CPU", self._settings)
        except RuntimeError:
            if self.precision != INT8:
                raise
            return core.compile_model(model, "CPU", self._settings | {"INFERENCE_PRECISION_HINT": "f32"})


class _Model:
    """Without AsyncInferQueue: freeing one can deadlock with the thread that has just run its Python callback."""

    def __init__(self, compiled: openvino.CompiledModel) -> None:
        self._compiled = compiled
        self._idle: list[openvino.InferRequest] = []  # new ones would make a CT slice a tenth slower

    def __call__(self, batch: Array) -> dict[str, Array]:
        requests = [self._idle.pop() if self._idle else self._compiled.create_infer_request() for _ in batch]
        if len(batch) == 1:  # a film takes a twentieth longer if it is handed to another thread
            requests[0].infer(batch, share_outputs=True)
        else:
            for request, row in zip(requests, batch, strict=True):
                request.start_async(row[None])
            for request in requests:
                request.wait()
        answers = {
            output.any_name: np.concatenate([request.get_tensor(output).data for request in requests])
            for output in self._compiled.outputs
        }
        self._idle += requests
        return answers
