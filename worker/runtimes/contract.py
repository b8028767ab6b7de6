"""The interface that every runtime has, and the test that it must pass on this host before it serves."""

from functools import partial
from pathlib import Path
from typing import Protocol, Self

import numpy as np

from dicom_node.errors import NotAnalysable
from worker.arrays import Array
from worker.bundle import Bundle

INPUT = "input"
INT8 = "int8"
# Of an output's largest known value, or of 1: room for bf16 and half precision, and none for a wrong graph.
_TOLERANCE = 0.05


class Unfit(Exception):
    """This runtime cannot serve this bundle on this host. Another may."""

    @classmethod
    def because(cls, what: str, error: Exception) -> Self:
        """With the library's own message, on one line."""
        return cls(f"{what}: {' '.join(str(error).split())}")


class Model(Protocol):
    def __call__(self, batch: Array) -> dict[str, Array]:
        """float32 in and out. A row's answer does not depend on the rest of its batch, but for rounding."""


class Runtime(Protocol):
    name: str
    precision: str

    def load(self, graph: Path) -> Model:
        """Raises Unfit."""


def load_models(bundle: Bundle, runtime: Runtime) -> dict[str, Model]:
    """The known-answer test also warms each model up."""
    in_int8 = bundle.manifest.int8 if runtime.precision == INT8 else []
    models = {graph: runtime.load(bundle.graph(graph, int8=graph in in_int8)) for graph in bundle.manifest.graphs}
    for graph, model in models.items():
        with np.load(bundle.verified(f"{graph}.npz")) as known:
            # The rows after the first are extreme, to show overflow. int8 clips those by design.
            rows = slice(1 if graph in in_int8 else None)
            for name, answers in _attempt(model, known[INPUT][rows].astype(np.float32)).items():
                error = np.max(list(map(_error, answers, known[name][rows], strict=True)))
                if not error <= _TOLERANCE:
                    raise Unfit(f"it fails the known-answer test: `{name}` of {graph} is off by {error:.1%}")
    return {graph: partial(_finite, model) for graph, model in models.items()}


def _attempt(model: Model, batch: Array) -> dict[str, Array]:
    try:
        return model(batch)
    except RuntimeError as error:  # as torch and OpenVINO raise for a mixed-up type or a lack of memory
        raise Unfit.because("it cannot run the known-answer test", error) from error


def _error(answer: Array, known: Array) -> float:
    return float(np.sqrt(np.mean((answer - known) ** 2)) / max(np.abs(known).max(), 1))


def _finite(model: Model, batch: Array) -> dict[str, Array]:
    """NaN compares as below every threshold, so it would pass for "not flagged"."""
    outputs = model(batch)
    if not all(np.isfinite(values).all() for values in outputs.values()):
        raise NotAnalysable("a model gave a score that is not a finite number")
    return outputs
