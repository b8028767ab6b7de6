"""Graphs that onnx2torch cannot take as they are."""

import numpy as np
import onnx
import pytest
import torch

from worker.runtimes.contract import Unfit
from worker.runtimes.cuda import Cuda


def loaded(folder, nodes, precision="fp32"):
    model = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["" : 18]>
        parts (float[batch, 5] input) => (float[batch, 5] joined) <int64[2] sizes = {{1, 4}}> {{ {nodes} }}""")
    onnx.save(model, path := folder / "parts.onnx")
    return Cuda(precision, torch.device("cpu")).load(path)


@pytest.mark.parametrize("precision", ["fp16", "fp32"])
@pytest.mark.parametrize(
    ("split", "joined"),
    [
        ("Split<axis = 1>(input, sizes)", [1, 2, 3, 4, 0]),
        ("Split<axis = -1, num_outputs = 2>(input)", [3, 4, 0, 1, 2]),
    ],
)
def test_a_split_falls_where_the_standard_says(tmp_path, precision, split, joined):
    model = loaded(tmp_path, f"[cut] a, b = {split} [join] joined = Concat<axis = 1>(b, a)", precision)
    assert model(np.arange(5, dtype=np.float32)[None])["joined"].tolist() == [joined]


def test_a_split_that_cannot_be_converted_is_refused(tmp_path):
    with pytest.raises(Unfit, match="Split"):
        loaded(tmp_path, "whole = Split<axis = 1, num_outputs = 1>(input) joined = Relu(whole)")
