import numpy as np
import onnx
import pytest
from onnx import numpy_helper, parser

from training.quantising import holds, needs_vnni, quantise
from worker.bundle import starter_bundles
from worker.runtimes import processor
from worker.runtimes.contract import INT8
from worker.runtimes.openvino import OpenVino

BRIGHTEST = np.ones((1, 32, 8, 8), np.float32)


def summing(path, *, seven_bits):
    """Adds up its channels, so that every product is as large as it can be."""
    model = parser.parse_model("""
        <ir_version: 10, opset_import: ["" : 18]>
        sums (float[1, 32, 8, 8] input) => (float[1, 32, 8, 8] total) {
            [sum] summed = Conv(input, weights)
            [rectify] total = Relu(summed)
        }""")
    model.graph.initializer.append(numpy_helper.from_array(np.ones((32, 32, 1, 1), np.float32), "weights"))
    onnx.save(quantise(model, np.concatenate([0 * BRIGHTEST, BRIGHTEST]), seven_bits=seven_bits), path)
    return path


@pytest.mark.skipif(not processor.has("AVX2"), reason="int8 is served only with AVX2")
def test_seven_bit_weights_never_saturate_and_eight_bit_ones_do_without_vnni(tmp_path):
    graphs = [summing(tmp_path / f"{bits}.onnx", seven_bits=bits == 7) for bits in (7, 8)]
    assert list(map(needs_vnni, graphs)) == [False, True]
    totals = [OpenVino(False, INT8).load(graph)(BRIGHTEST)["total"] for graph in graphs]
    assert [np.allclose(total, 32, rtol=0.02) for total in totals] == [True, processor.has("VNNI")]


def test_each_starter_says_truly_whether_it_needs_vnni():
    for bundle in starter_bundles():
        for graph in bundle.manifest.int8:
            assert needs_vnni(bundle.graph(graph, int8=True)) == bundle.manifest.int8_needs_vnni


def test_int8_is_dropped_when_any_figure_moves_or_none_was_measured():
    assert holds({"a": 0.9, "b": 0.5}, {"a": 0.895, "b": 0.509})
    assert not holds({"a": 0.9, "b": 0.5}, {"a": 0.9, "b": 0.489})
    assert not holds({"a": 0.9}, {})
    assert not holds({}, {})
