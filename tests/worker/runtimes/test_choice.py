import pytest

from dicom_node.errors import CannotStart
from tests.site import Server, hilum
from worker.bundle import find_bundle, starter_bundles
from worker.runtimes import choice, openvino, processor
from worker.runtimes.contract import INT8, Unfit, load_models
from worker.runtimes.names import RuntimeName


@pytest.fixture
def no_gpu(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)


def test_auto_passes_over_gpu_runtimes_that_cannot_start_and_says_so(no_gpu, monkeypatch, caplog):
    monkeypatch.setattr(choice, "_has_gpu_driver", lambda: True)
    assert choice.load_bundle(find_bundle("pe-starter"), RuntimeName.AUTO).runtime.name == "openvino"
    assert "cannot run on tensorrt" in caplog.text
    assert "cannot run on cuda: torch finds no CUDA device" in caplog.text


def test_a_precision_that_fails_yields_to_the_next(monkeypatch, caplog):
    class Overflowing:
        name, precision = "openvino", "fp16"

        def load(self, graph):
            raise Unfit("it overflows")

    monkeypatch.setattr(openvino, "variants", lambda many: [Overflowing(), openvino.OpenVino(many, "fp32")])
    assert choice.load_bundle(find_bundle("pe-starter"), RuntimeName.OPENVINO).runtime.precision == "fp32"
    assert "in fp16: it overflows" in caplog.text


def test_an_int8_graph_that_does_not_compile_beside_bf16_is_served_beside_fp32(monkeypatch):
    compile_model, refused = openvino.openvino.Core.compile_model, []

    def as_with_amx(core, model, device, settings):
        if settings.get("INFERENCE_PRECISION_HINT") != "f32":
            refused.append(settings)
            raise RuntimeError("No suitable implementations")
        return compile_model(core, model, device, settings)

    monkeypatch.setattr(openvino.openvino.Core, "compile_model", as_with_amx)
    assert load_models(find_bundle("pe-starter"), openvino.OpenVino(True, INT8))
    with pytest.raises(Unfit, match="does not compile: No suitable"):
        load_models(find_bundle("pe-starter"), openvino.OpenVino(True, "bf16"))
    assert len(refused) == 2


@pytest.mark.parametrize(
    ("features", "in_int8"),
    [
        ([], []),
        (["AVX2"], ["pe-starter"]),
        (["AVX2", "VNNI"], ["cardiomegaly-starter", "lungs-starter", "pe-starter"]),
    ],
)
def test_int8_is_offered_only_where_its_sums_cannot_saturate(monkeypatch, features, in_int8):
    monkeypatch.setattr(processor, "has", features.__contains__)
    fastest = {one.manifest.name: choice.variants_for(one, RuntimeName.OPENVINO)[0] for one in starter_bundles()}
    assert [name for name, runtime in fastest.items() if runtime.precision == INT8] == in_int8


@pytest.mark.parametrize("name", [RuntimeName.TENSORRT, RuntimeName.CUDA])
def test_a_named_runtime_that_cannot_start_is_an_error(no_gpu, name):
    with pytest.raises(CannotStart, match=f"pe-starter cannot run on {name}: "):
        choice.load_bundle(find_bundle("pe-starter"), name)


def test_serve_stops_when_its_runtime_cannot_start(no_gpu, tmp_path):
    with Server(tmp_path, runtime="tensorrt") as server:
        assert server.launch().wait(60) == 2
        assert "cannot run on tensorrt" in server.log
        assert "listening" not in server.log


def test_engines_cannot_be_built_without_a_gpu(no_gpu):
    result = hilum("engines", "build", "pe-starter")
    assert (result.exit_code, "cannot run on tensorrt" in result.stderr) == (2, True)
