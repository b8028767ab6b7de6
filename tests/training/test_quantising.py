import numpy as np
import onnx
import pytest
from onnx import numpy_helper, parser

from training.quantising import holds, needs_vnni, quantise
from worker.bundle import starter_bundles
from worker.runtimes import processor
from worker.runtimes.contract import INT8
from worker.runtimes.openvino import OpenVino

BRIGHTEST = np.ones((1, 32, 32, 32), np.float32)
# Each adds up 32 products that are as large as they can be.
CONVOLUTION = "[sum] summed = Conv(input, weights)"
TURNED = """
    [turn] turned = Transpose<perm = [2, 3, 1, 0]>(weights)
    [sum] summed = MatMul(input, turned)"""
ATTENTION = f"""
    {CONVOLUTION.replace("summed", "queries")}
    [scale] scaled = Mul(queries, share)
    [turn] keys = Transpose<perm = [0, 1, 3, 2]>(input)
    [attend] summed = MatMul(scaled, keys)"""


@pytest.mark.skipif(not processor.has("AVX2"), reason="int8 is served only with AVX2")
@pytest.mark.parametrize(
    ("nodes", "seven_bits", "darkest", "needs"),
    [
        (CONVOLUTION, True, 0, False),
        (CONVOLUTION, True, -0.2, False),  # its zero point is beyond seven bits, and is no weight
        (CONVOLUTION, False, 0, True),
        (TURNED, False, 0, True),  # its weights are quantised as it loads
        (ATTENTION, True, -1, True),
    ],
    ids=["seven bits", "zero point", "eight bits", "turned weights", "attention"],
)
def test_a_graph_needs_vnni_just_when_it_saturates_without(tmp_path, nodes, seven_bits, darkest, needs):
    model = parser.parse_model(f"""
        <ir_version: 10, opset_import: ["" : 18]>
        sums (float[1, 32, 32, 32] input) => (float[1, 32, 32, 32] total) <float share = {{0.03125}}> {{
            {nodes}
            [rectify] total = Relu(summed)
        }}""")
    model.graph.initializer.append(numpy_helper.from_array(np.ones((32, 32, 1, 1), np.float32), "weights"))
    quantised = quantise(model, np.concatenate([darkest * BRIGHTEST, BRIGHTEST]), seven_bits=seven_bits)
    onnx.save(quantised, path := tmp_path / "sums.onnx")
    assert needs_vnni(path) == needs
    whole = [numpy_helper.to_array(tensor) for tensor in quantised.graph.initializer if len(tensor.dims) == 4]
    assert all(values.max() > 64 for values in whole if values.dtype == np.int8) == needs  # no bit goes for nothing
    total = OpenVino(False, INT8).load(path)(BRIGHTEST)["total"]
    assert np.allclose(total, 32, rtol=0.05) == (processor.has("VNNI") or not needs)


def test_each_starter_says_truly_whether_it_needs_vnni():
    for bundle in starter_bundles():
        for graph in bundle.manifest.int8:
            assert needs_vnni(bundle.graph(graph, int8=True)) == bundle.manifest.int8_needs_vnni


def test_int8_is_dropped_when_any_figure_moves_or_none_was_measured():
    assert holds({"a": 0.9, "b": 0.5}, {"a": 0.895, "b": 0.509})
    assert not holds({"a": 0.9, "b": 0.5}, {"a": 0.9, "b": 0.489})
    assert not holds({"a": 0.9}, {})
    assert not holds({}, {})
