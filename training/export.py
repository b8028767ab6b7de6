"""Write trained networks as a bundle's graphs."""

import copy
import logging
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import nn

from training.cxr.films import Films
from training.quantising import quantise
from worker.arrays import Array
from worker.bundle import graph_file
from worker.ctpa.preprocess import CtSlice, Field
from worker.cxr.preprocess import standardise
from worker.phantom import HEIGHTS_MM, PIXEL_MM, SIZE, phantom_slice
from worker.runtimes.contract import INPUT, INT8, Model
from worker.runtimes.openvino import OpenVino

_BOUNDS_HU = (-1000, 30000)  # metal, on an extended scale
_FEWEST_TO_HALVE = 1024  # values in a tensor; the small ones hold biases and constants


@dataclass(frozen=True)
class Graph:
    network: nn.Module  # returns a tuple, in the order of `outputs`
    outputs: list[str]
    example: Array  # one row, for the known answer; never a patient's pixels
    bounds: tuple[float, float]  # of an input's values
    calibration: Array  # rows of training data, for int8
    seven_bits: bool = False  # in its int8 weights: less accurate, but without attention it needs no VNNI


def film_graph(network: nn.Module, outputs: list[str], films: Films) -> Graph:
    example = standardise(np.array([phantom_slice(height).sum(0) for height in HEIGHTS_MM[::-1]]))
    return Graph(network, outputs, example[None], (0, 1), films.sample())


def ct_graph(
    network: nn.Module, outputs: list[str], field: Field, offsets: Sequence[float], calibration: Array
) -> Graph:
    """For a network that takes slices in HU on `field`, at those millimetres from the one that it reads."""
    to_patient = np.array([[1, 0, -SIZE / 2], [0, 1, -SIZE / 2]]) * PIXEL_MM
    slices = (phantom_slice(offset - 20, noise_hu=0).astype(np.float32) for offset in offsets)
    example = np.rint([field.sample(CtSlice(hu, to_patient)) for hu in slices])
    return Graph(network, outputs, example, _BOUNDS_HU, calibration, seven_bits=True)


def export_graph(graph: Graph, folder: Path, name: str, *, int8: bool = True) -> list[str]:
    """The graph, its int8 twin, and the answers that torch gives in fp32 for the example and for extremes.

    Returns what it adds to a `Draft`'s `int8`.
    """
    low, high = graph.bounds
    stripes = np.broadcast_to(np.where(np.arange(graph.example.shape[-1]) // 8 % 2, low, high), graph.example.shape)
    rows = torch.from_numpy(np.array([graph.example, np.full_like(stripes, high), stripes], np.float16)).float()
    with torch.no_grad():
        answers = dict(zip(graph.outputs, graph.network.cpu().eval()(rows), strict=True))
    folder.mkdir(parents=True, exist_ok=True)
    known = {key: values.numpy().astype(np.float16) for key, values in {INPUT: rows, **answers}.items()}
    np.savez_compressed(folder / f"{name}.npz", allow_pickle=False, **known)
    model = _traced(graph, rows)
    if int8:
        twin = quantise(copy.deepcopy(model), graph.calibration, seven_bits=graph.seven_bits)
        onnx.save(_compact(twin), folder / graph_file(name, int8=True))
    onnx.save(_compact(model), folder / graph_file(name, int8=False))
    return [name] if int8 else []


def load_exported(folder: Path, name: str, *, int8: bool, many_rows: bool) -> Model:
    """On this host's processor. Ask for int8 only of a graph that needs no VNNI."""
    return OpenVino(many_rows, INT8 if int8 else "bf16").load(folder / graph_file(name, int8=int8))


def _traced(graph: Graph, rows: torch.Tensor) -> onnx.ModelProto:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            graph.network,
            (rows,),
            input_names=[INPUT],
            output_names=graph.outputs,
            dynamic_shapes=({0: "batch"},),
            opset_version=18,
            verbose=False,
        )
    assert program is not None
    model: onnx.ModelProto = program.model_proto
    return model


def _compact(model: onnx.ModelProto) -> onnx.ModelProto:
    """Store the weights in half precision, and drop the exporter's notes, which hold local paths."""
    graph = model.graph
    parts: list[Any] = [model, graph, *graph.node, *graph.value_info, *graph.initializer, *graph.input, *graph.output]
    for part in parts:
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    for tensor in graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT and np.prod(tensor.dims) >= _FEWEST_TO_HALVE:
            name = tensor.name
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float16), f"{name}.half"))
            graph.node.insert(0, helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT))
    onnx.checker.check_model(model)
    return model
