"""Each recipe at a tiny size on drawn data, from the command line through export to the served pipelines."""

import json
import shutil

import cv2
import onnx
import pydicom
import pytest
import timm
import torch

from dicom_node.errors import CannotStart
from hilum.rig.samples import save
from tests.site import hilum, hilum_json
from tests.studies import ctpa, film
from tests.training import drawn
from tests.validators import dciodvfy_errors
from training.data.examples import hold_out
from training.data.layouts import read_examples
from worker.bundle import CARD, choose_bundles, read_bundle
from worker.combiners import Mlp, Stack, Vote
from worker.cxr.ensemble import frontal_chance
from worker.cxr.preprocess import standardise
from worker.runtimes.choice import load_bundle
from worker.runtimes.contract import load_models
from worker.runtimes.cuda import Cuda
from worker.runtimes.graphs import read_graph
from worker.runtimes.names import RuntimeName

TINY = ["epochs=1", "batch=4", "folds=2", "int8=false"]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root = tmp_path_factory.mktemp("data")
    drawn.write_scans(root / "drawn", {"a": True, "b": True, "c": True, "d": False})
    drawn.write_films(root / "films", 72)
    drawn.write_others(root / "others", 10)
    drawn.write_volumes(root / "heart")
    return root


@pytest.fixture(autouse=True)
def tiny_encoders(monkeypatch):
    """The starters have no setting for theirs."""
    tiny, create = {"resnet18": "test_resnet", "convnext_atto": "test_convnext"}, timm.create_model
    monkeypatch.setattr(timm, "create_model", lambda name, *a, **k: create(tiny.get(name.split(".")[0], name), *a, **k))


def train(recipe, data, folder, *settings, effort=1):
    options = ["--out", folder / "bundle", "--work", folder / "work", "--effort", effort, "--no-pretrained"]
    return hilum("train", recipe, "--data", data, *options, *(f"--set={setting}" for setting in settings))


def trained(recipe, data, folder, *settings, effort=1):
    result = train(recipe, data, folder, *settings, effort=effort)
    assert (result.exit_code, result.stdout) == (0, ""), result.stderr
    bundle = read_bundle(folder / "bundle")
    assert {path.name for path in bundle.folder.iterdir()} == {"manifest.json", CARD, *bundle.manifest.checksums}
    assert not any(b"site-packages" in path.read_bytes() for path in bundle.folder.iterdir())
    if torch.cuda.is_available():  # `auto` would fall back, and hide a graph that the GPU cannot run
        assert load_bundle(bundle, RuntimeName.CUDA).runtime.name == "cuda"
    elif not recipe.endswith("starter"):  # the contract suite has those
        assert load_models(bundle, Cuda("fp32", torch.device("cpu")))
    return bundle


def served(bundle, images, folder):
    source = save(images, folder / "in")
    [entry] = hilum_json("analyze", source, "--bundle", bundle.folder, "--out", folder / "out")
    return entry


@pytest.mark.parametrize(
    ("recipe", "settings", "effort", "combiner"),
    [
        ("cardiomegaly-stack", [*TINY, "members=test_resnet:spinal,test_vit:flat", "joint_epochs=1"], 0.2, Mlp),
        ("pneumonia-tb-vote", [*TINY, "members=test_resnet:mlp,test_efficientnet:mlp", "tune=head"], 1, Vote),
        ("lungs-starter", ["int8=false"], 0, Vote),
        ("cardiomegaly-starter", ["int8=false"], 0.02, Stack),
    ],
)
def test_a_radiograph_recipe_ends_in_a_bundle_that_serves(
    data, tmp_path, monkeypatch, recipe, settings, effort, combiner
):
    bundle = trained(recipe, data, tmp_path, *settings, effort=effort)
    assert {type(spec.combiner) for spec in bundle.manifest.findings.values()} == {combiner}
    assert any(spec.evidence.positive_patients for spec in bundle.manifest.findings.values())
    assert all(text in (bundle.folder / CARD).read_text() for text in ("AUC within sources", "films, a local data set"))
    monkeypatch.setattr("worker.cxr.analyser.GATE_THRESHOLD", 0)  # the gate would know a drawing from a chest
    drawing = cv2.imread(str(data / "films/images/0.png"), cv2.IMREAD_GRAYSCALE)
    assert list(served(bundle, [film(drawing, bits=8)], tmp_path)["findings"]) == list(bundle.manifest.findings)
    assert ("heatmaps that peak on a lesion" in (bundle.folder / CARD).read_text()) == (combiner is Vote)
    if recipe == "pneumonia-tb-vote":
        assert load_models(bundle, Cuda("fp16", torch.device("cpu")))
        onnx.shape_inference.infer_shapes(read_graph(bundle.graph("classifiers"), "fp16"), True, True)


def test_from_a_folder_to_a_model_that_has_learnt_and_its_reports(data, tmp_path):
    settings = ["members=test_resnet", "epochs=25", "rate=0.003", "cosine=true"]
    bundle = trained("cardiomegaly-densenet", data, tmp_path, *settings)
    assert list(served(bundle, [film()], tmp_path)["findings"]) == ["cardiomegaly"]
    portable = served(bundle, [film(ViewPosition="AP")], tmp_path / "ap")
    assert (portable["status"], "PA films alone" in portable["reason"]) == ("not_analysed", True)
    assert hilum("evaluate", bundle.folder, "--data", data, "--out", tmp_path).exit_code == 0
    evaluation = json.loads((tmp_path / "evaluation.json").read_text())
    overall, left_out = evaluation["tasks"]["cardiomegaly"]["overall"], evaluation["left_out"]["a training patient"]
    assert overall["auc"]["value"] > 0.9
    assert overall["count"] == 72 - left_out == len(hold_out(read_examples([data / "films"]))[1])
    assert hilum("explain", bundle.folder, data / "films/images/0.png", "--out", tmp_path / "why").exit_code == 0
    pictures = {path.stem: cv2.imread(str(path)) for path in (tmp_path / "why").iterdir()}
    assert sorted(pictures) == [f"cardiomegaly-{kind}" for kind in ("guided-backpropagation", "heatmap", "saliency")]
    assert len({picture.tobytes() for picture in pictures.values()}) == 3


def test_a_site_can_train_its_own_gate(data, tmp_path):
    bundle = trained("gate-starter", data, tmp_path, effort=0.025)
    drawing, blotches = (cv2.imread(str(data / name), 0) for name in ("films/images/0.png", "others/0.png"))
    gate = load_bundle(bundle, RuntimeName.AUTO)
    assert frontal_chance(gate, standardise(drawing)) > 0.5 > frontal_chance(gate, standardise(blotches))
    assert [one.folder for one in choose_bundles([str(bundle.folder)]) if one.job == "gate"] == [bundle.folder]


@pytest.mark.parametrize(
    ("recipe", "settings"), [("pe-starter", []), ("pe-stack", [*TINY, "members=test_resnet,test_convnext", "slices=6"])]
)
def test_an_embolism_recipe_ends_in_a_bundle_that_serves(data, tmp_path, monkeypatch, recipe, settings):
    asked = set()  # quantising is slow, and the DenseNet recipe's test runs it
    monkeypatch.setattr("training.export.quantise", lambda model, _, seven_bits: asked.add(seven_bits) or model)
    entry = served(trained(recipe, data, tmp_path, *settings, effort=0.001), ctpa(), tmp_path)
    assert list(entry["findings"]) == ["pulmonary_embolism"]
    assert len(entry["slices"]) > 40
    assert asked == ({True} if recipe == "pe-starter" else set())


def test_ct_heart_adds_its_overlay_and_the_hearts_size_to_a_report(data, tmp_path):
    bundle = trained("ct-heart", data, tmp_path, "pixels=6000", "trees=4", "depth=5")
    entry = served(bundle, ctpa(), tmp_path)
    assert entry["findings"]["pulmonary_embolism"]["flagged"]
    assert 50 < entry["measurements"]["heart_width_mm"] < 130  # it is drawn 108 mm wide
    [report] = (tmp_path / "out").glob("sr-*")
    assert "cm2" in [item.value for item in pydicom.dcmread(report).iterall() if item.keyword == "CodeValue"]
    assert len(list((tmp_path / "out").glob("heatmap-*"))) == 4
    assert dciodvfy_errors(report) == []


@pytest.mark.parametrize(
    ("recipe", "setting", "message"),
    [
        ("cardiomegaly-stack", "epoch=3", "--set epoch: this recipe's settings are: members, tune"),
        ("cardiomegaly-stack", "members=resnet51x", "'resnet51x' is not small_cnn"),
        ("pe-stack", "rate=fast", "--set rate: Input should be a valid number"),
        ("pe-stack", "rate=1", "needs a training patient whose clots are outlined"),
        ("ct-heart", "trees=1", "needs CT volumes with heart masks"),
    ],
)
def test_what_cannot_be_trained_is_named(data, tmp_path, recipe, setting, message):
    result = train(recipe, data / "films", tmp_path, setting)
    assert result.exit_code == 2
    assert message in result.stderr


def test_a_run_is_resumed_but_not_for_other_labels(data, tmp_path, monkeypatch):
    def interrupted(*_, **__):
        raise CannotStart("before the export")

    monkeypatch.setattr("training.methods.radiographs.export_graph", interrupted)
    films, resumed = shutil.copytree(data / "films", tmp_path / "films"), []
    for labels in (text := (films / "labels.csv").read_text(), text, text.replace("No Finding", "TB", 1)):
        (films / "labels.csv").write_text(labels)
        result = train("cardiomegaly-densenet", films, tmp_path, "members=test_resnet", "epochs=1")
        resumed.append("test_resnet-final: 0 of" not in result.stderr)
    assert resumed == [False, True, False]
