"""One suite for every runtime, in every precision that this host has.

Without a GPU, the CUDA runtime's own code runs here on torch's CPU device. TensorRT's cannot.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
import torch

from dicom_node.errors import NotAnalysable
from worker.bundle import find_bundle, starter_bundles
from worker.runtimes.choice import variants, variants_for
from worker.runtimes.contract import INPUT, INT8, Unfit, load_models
from worker.runtimes.cuda import Cuda
from worker.runtimes.graphs import read_graph
from worker.runtimes.names import RuntimeName
from worker.runtimes.staging import MOST_ROWS

CUDA_ON_CPU = Cuda("fp32", torch.device("cpu"), 2, "cuda-on-cpu")
# The graph, its outputs with the map last, and how far two rows' maps must differ.
BATCHED = {
    "cardiomegaly-starter": ("classifiers", ("logits", "ap_view", "heat"), 0),
    "pe-starter": ("members", ("clot",), 1),
}


def on_this_host():
    found = [CUDA_ON_CPU]
    for name in list(RuntimeName)[1:]:
        with suppress(Unfit):
            found += variants(name, many_rows=True)
    return found


@pytest.fixture(scope="module", params=on_this_host(), ids=lambda runtime: f"{runtime.name}-{runtime.precision}")
def runtime(request):
    return request.param


@pytest.fixture(scope="module", params=BATCHED)
def batched(runtime, request):
    """The model, rows for it that all differ, and its entry in BATCHED."""
    bundle, (graph, outputs, apart) = find_bundle(request.param), BATCHED[request.param]
    row = np.load(bundle.folder / f"{graph}.npz")[INPUT][0].astype("float32")
    rows = np.array([np.roll(row, 9 * shift, -1) for shift in range(2 * MOST_ROWS + 1)])
    return runtime.load(bundle.graph(graph, int8=runtime.precision == INT8)), rows, outputs, apart


def test_every_starter_passes_its_known_answer_test(runtime):
    for bundle in starter_bundles():
        as_served = [runtime] if runtime is CUDA_ON_CPU else variants_for(bundle, RuntimeName(runtime.name))
        for variant in (one for one in as_served if one.precision == runtime.precision):
            assert list(load_models(bundle, variant)) == bundle.manifest.graphs


def test_a_row_is_answered_alike_in_any_batch(runtime, batched):
    model, rows, outputs, apart = batched
    together, maps = model(rows), outputs[-1]
    assert {name: (values.dtype, len(values)) for name, values in together.items()} == dict.fromkeys(
        outputs, (np.float32, len(rows))
    )
    # cuDNN adds up in another order at another place in a chunk, which shows in half precision's last bits.
    rounding = 4 * np.spacing(np.abs(together[maps]).max().astype(np.float16)) * (runtime.precision == "fp16")
    for index in (0, MOST_ROWS - 1, MOST_ROWS, len(rows) - 1):
        assert np.abs(model(rows[index : index + 1])[maps][0] - together[maps][index]).max() <= max(rounding, 2e-3)
    among_others = np.concatenate([0 * rows[:1], rows[1:2], rows[: -MOST_ROWS + 1 : -1]])
    assert np.array_equal(model(among_others)[maps][1], together[maps][1])
    assert np.abs(together[maps][0] - together[maps][-1]).max() > apart


def test_an_answer_outlasts_the_next_call(batched):
    model, rows, outputs, _ = batched
    first = model(rows[:1])[outputs[0]]
    kept = first.copy()
    model(rows[-1:])
    assert np.array_equal(first, kept)


def test_every_starter_knows_the_answers_in_half_precision():
    for bundle in starter_bundles():
        for graph in bundle.manifest.graphs:
            known = np.load(bundle.folder / f"{graph}.npz")
            answers = Cuda("fp16", torch.device("cpu")).load(bundle.graph(graph))(known[INPUT][:1].astype("float32"))
            for name, values in answers.items():
                assert np.abs(values - known[name][:1]).mean() < 0.05


def test_the_half_precision_graph_takes_and_gives_fp32():
    bundle = find_bundle("cardiomegaly-starter")
    graph = read_graph(bundle.graph("classifiers"), "fp16").graph
    weights = [tensor for tensor in graph.initializer if len(tensor.dims) == 4]
    assert weights
    assert all(tensor.data_type == tensor.FLOAT16 for tensor in weights)
    known = np.load(bundle.folder / "classifiers.npz")
    answers = Cuda("fp16", torch.device("cpu")).load(bundle.graph("classifiers"))(known[INPUT][:1].astype("float32"))
    assert answers["logits"].dtype == np.float32


class Tampering:
    name = "tampering"

    def __init__(self, change, precision="fp16"):
        self.change, self.precision, self.loaded = change, precision, []

    def load(self, graph):
        self.loaded.append(graph.name)
        known = dict(np.load(graph.with_name(graph.name.split(".")[0] + ".npz")))
        del known[INPUT]
        return lambda batch: {name: self.change(rows[: len(batch)].astype("float32")) for name, rows in known.items()}


def overflow_on_extremes(values):
    values[1:] = np.inf
    return values


@pytest.mark.parametrize("change", [lambda values: values * 0.7, lambda values: values * np.nan, overflow_on_extremes])
def test_a_runtime_that_gives_other_answers_may_not_serve(change):
    with pytest.raises(Unfit, match="fails the known-answer test"):
        load_models(find_bundle("pe-starter"), Tampering(change))


def test_a_float_graph_beside_an_int8_one_is_still_tested_on_the_extremes():
    bundle, runtime = find_bundle("cardiomegaly-starter"), Tampering(overflow_on_extremes, INT8)
    assert load_models(bundle, runtime)
    mixed = replace(bundle, manifest=bundle.manifest.model_copy(update={"int8": ["segmenter"]}))
    with pytest.raises(Unfit, match="of classifiers is off"):
        load_models(mixed, runtime)
    assert runtime.loaded[-2:] == ["segmenter.int8.onnx", "classifiers.onnx"]


def test_a_score_that_is_not_finite_fails_the_analysis():
    model = load_models(find_bundle("pe-starter"), runtime := Tampering(lambda values: values))["members"]
    runtime.change = lambda values: np.where(values == values.max(), np.nan, values)
    with pytest.raises(NotAnalysable, match="not a finite number"):
        model(np.zeros(1))
