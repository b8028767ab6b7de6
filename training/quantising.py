"""int8 graphs through NNCF, and the rule for keeping them."""

import logging
import os
import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from training import cards
from training.evaluation.tables import Table
from worker.arrays import Array
from worker.runtimes.contract import INPUT

# NNCF and ONNX Runtime, which it calibrates on, would otherwise report their use to their makers.
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import nncf  # noqa: E402
from nncf.quantization.range_estimator import RangeEstimatorParametersSet  # noqa: E402

LARGEST_MOVE = 0.01
_FEWEST_CHANNELS = 3
_LARGEST_SAFE_WEIGHT = 2**15 // (2 * 255)
_PRODUCTS = ("Conv", "ConvTranspose", "Einsum", "Gemm", "MatMul")
# Quantising these costs more in conversions than it saves, and costs accuracy too.
_LEFT_AS_FLOAT = ["Add", "AveragePool", "Div", "LayerNormalization", "Mul", "ReduceMean", "ReduceSum", "Sub"]


def quantise(model: onnx.ModelProto, calibration: Array, *, seven_bits: bool) -> onnx.ModelProto:
    narrowed = seven_bits and not _multiplies_activations(model.graph)  # or the bit would be given up for nothing
    nncf.set_log_level(logging.ERROR)
    with redirect_stdout(sys.stderr):  # its progress bar would spoil a command's JSON
        quantised: onnx.ModelProto = nncf.quantize(
            model,
            nncf.Dataset([{INPUT: row[None].astype(np.float32)} for row in calibration]),
            subset_size=len(calibration),
            preset=nncf.QuantizationPreset.MIXED,
            ignored_scope=nncf.Scope(types=_LEFT_AS_FLOAT, names=_sensitive(model.graph), validate=False),
            advanced_parameters=nncf.AdvancedQuantizationParameters(
                # The default averages each row's extremes, which clips what is rare: a clot.
                activations_range_estimator_params=RangeEstimatorParametersSet.MINMAX,
                disable_bias_correction=True,
                overflow_fix=nncf.OverflowFix.ENABLE if narrowed else nncf.OverflowFix.DISABLE,
            ),
        )
    return quantised


def needs_vnni(path: Path) -> bool:
    """Other processors add each two products of a byte and a weight in 16 bits."""
    graph = onnx.load(path).graph
    stored = {tensor.name: tensor for tensor in graph.initializer}
    weights = {node.input[0] for node in graph.node if node.op_type == "DequantizeLinear"} - _activations(graph)
    return _multiplies_activations(graph) or not all(
        name in stored and np.abs(numpy_helper.to_array(stored[name]).astype(int)).max() <= _LARGEST_SAFE_WEIGHT
        for name in weights
    )


def _multiplies_activations(graph: onnx.GraphProto) -> bool:
    """As attention does. Both sides then have eight bits, whatever the weights have."""
    varying = _activations(graph)
    return any(node.op_type in _PRODUCTS and varying.issuperset(node.input[:2]) for node in graph.node)


def _activations(graph: onnx.GraphProto) -> set[str]:
    varying = {source.name for source in graph.input}
    for node in graph.node:
        if node.op_type != "Shape" and not varying.isdisjoint(node.input):
            varying.update(node.output)
    return varying


def _sensitive(graph: onnx.GraphProto) -> list[str]:
    """Convolutions that int8 spoils and hardly speeds up.

    These are the depthwise ones, stems on one channel, last layers, and those after ConvNeXt's LayerNorm (which
    ends in a Transpose) or its GELU (a Mul).
    """
    weights = {tensor.name: tensor.dims for tensor in graph.initializer}
    made_by = {output: node.op_type for node in graph.node for output in node.output}
    return [
        node.name
        for node in graph.node
        if node.op_type == "Conv"
        and (min(weights[node.input[1]][:2]) < _FEWEST_CHANNELS or made_by.get(node.input[0]) in ("Mul", "Transpose"))
    ]


def holds(floating: Mapping[str, float], int8: Mapping[str, float]) -> bool:
    """Whether every held-out figure stays where it was."""
    return bool(floating) and all(
        abs(int8.get(name, np.inf) - value) < LARGEST_MOVE for name, value in floating.items()
    )


def account(floating: Mapping[str, float], int8: Mapping[str, float]) -> str:
    """For the model card."""
    if not int8:
        return "The bundle has no int8 graphs."
    rows = [[name, f"{value:.4f}", f"{int8.get(name, np.nan):.4f}"] for name, value in floating.items()]
    verdict = (
        f"No figure in this table moves by {LARGEST_MOVE}, so the bundle has int8 graphs."
        if holds(floating, int8)
        else f"A figure moves by {LARGEST_MOVE} or more, so the bundle has no int8 graphs."
    )
    return f"{cards.markdown(Table(['Figure', 'Floating point', 'int8'], rows))}\n\n{verdict}"
