"""The papers' parts, each against an independent implementation."""

import cv2
import numpy as np
import pytest
import pywt
import torch
from captum.attr import LayerGradCam
from scipy import ndimage
from sklearn.ensemble import RandomForestClassifier
from sklearn.naive_bayes import GaussianNB
from xgboost import XGBClassifier

from tests.studies import film_pixels
from training.cxr.films import Films
from training.methods import combining, filters, trees
from training.methods.ensembles import train_ensemble
from training.methods.heads import HEADS
from training.methods.lessons import Lessons
from training.methods.members import Member, one_against_rest
from training.methods.settings import Method
from training.recipes.lungs_starter import flagging_at_most
from training.run import Run
from training.stacking import fit_stack, folds
from worker.cxr.preprocess import enhance, standardise


@pytest.mark.parametrize("head", HEADS)
def test_a_member_gives_the_grad_cam_that_a_backward_pass_does(head):
    torch.manual_seed(0)
    member, images = Member(f"test_resnet:{head}", 2, "all", pretrained=False).eval(), torch.rand(2, 1, 256, 256)
    logits, cams = member.explained(images)
    assert torch.allclose(logits, member(images), atol=1e-5)
    expected = LayerGradCam(member, member.backbone).attribute(images, target=1)[:, 0]
    assert (cams[:, 1] - expected).abs().max() < 1e-3 * expected.abs().max()


def test_a_findings_logit_is_its_softmax_probability():
    logits = torch.tensor([[2.0, -1.0], [0.5, 3.0]])
    assert torch.allclose(one_against_rest(logits).sigmoid(), torch.nn.functional.pad(logits, (1, 0)).softmax(1)[:, 1:])


@pytest.mark.parametrize(
    ("model", "convert"),
    [
        (GaussianNB(), trees.Bayes),
        (RandomForestClassifier(7, max_depth=6, random_state=0), trees.forest),
        (XGBClassifier(n_estimators=7, max_depth=4, base_score=0.5, n_jobs=1), trees.boosted),
    ],
)
def test_a_classical_classifier_answers_alike_as_tensors(model, convert):
    features = np.random.default_rng(0).normal(size=(900, 6)).clip(0).astype("float32")
    model.fit(features[:600], features[:600, 0] * features[:600, 1] + features[:600, 2] > 0.4)
    answers = convert(model)(torch.from_numpy(features[600:])).numpy()
    assert answers == pytest.approx(model.predict_proba(features[600:])[:, 1], abs=1e-4)


def test_the_filters_match_pywavelets_and_scipy():
    image = standardise(film_pixels()) + np.random.default_rng(0).normal(0, 0.01, (256, 256)).astype("float32")
    coarse, details = pywt.dwt2(image, "haar")
    noise = (np.abs(details[2]).mean() * (np.pi / 2) ** 0.5) ** 2
    limits = (noise / max((band**2).mean() - noise, 1e-6) ** 0.5 for band in details)
    shrunk = [1.5 * pywt.threshold(band, limit, "soft") for band, limit in zip(details, limits, strict=True)]
    batch = torch.from_numpy(image)[None, None]
    assert np.allclose(filters.Wavelets()(batch)[0, 0], pywt.idwt2((coarse, shrunk), "haar"), atol=1e-4)
    edges = np.hypot(*(ndimage.sobel(image, axis, mode="constant") for axis in (0, 1))) / 8
    assert np.allclose(filters.Sobel()(batch)[0, 0], image + edges, atol=1e-4)


def test_only_a_film_with_a_white_background_is_inverted():
    square = standardise(film_pixels())
    square[:40, :40] = square[:40, -40:] = 0
    assert np.abs(enhance(1 - square) - enhance(square)).mean() < 0.01
    assert np.corrcoef(enhance(square).ravel(), square.ravel())[0, 1] > 0.8
    framed = cv2.rectangle(square.copy(), (0, 0), (255, 255), 1, 70)  # a collimator's shadow
    assert np.corrcoef(enhance(framed).ravel(), framed.ravel())[0, 1] > 0.8


@pytest.mark.parametrize("kind", ["logistic", "mlp"])
def test_a_combiner_learns_whom_to_trust_and_is_the_same_in_torch(tmp_path, kind):
    rng = np.random.default_rng(0)
    truth = rng.random(400) < 0.5
    logits = {"wise": 3 * (truth - 0.5) + rng.normal(size=400), "foolish": rng.normal(0, 3, 400)}
    combiner = combining.learnt(Run(tmp_path, effort=0.3), "combiner", kind, logits, truth)
    assert ((combiner(logits) > 0.5) == truth).mean() > 0.88
    network = combining.Joint([], combiner).combiner.eval()
    answers = network(torch.tensor(np.column_stack(list(logits.values()))).float().sigmoid()).sigmoid()
    assert answers.detach()[:, 0].numpy() == pytest.approx(combiner(logits), abs=1e-5)
    assert combining.from_torch(network, list(logits))(logits) == pytest.approx(combiner(logits), abs=1e-5)


def test_the_stack_gives_probabilities_whatever_the_scale_of_its_inputs():
    rng = np.random.default_rng(0)
    logit = rng.normal(-1, 2, 4000)
    inputs = {"signal": 0.5 + logit / 50, "noise": rng.normal(size=4000)}
    chance = 1 / (1 + np.exp(-logit))
    assert fit_stack(inputs, rng.random(4000) < chance)(inputs) == pytest.approx(chance, abs=0.06)


def test_folds_keep_each_patient_whole_and_predict_each_row_once():
    patients = np.random.default_rng(0).integers(40, size=300)
    parts = folds(patients % 2, patients, 5)
    assert sorted(np.concatenate([rest for _, rest in parts])) == list(range(300))
    assert all(set(patients[training]).isdisjoint(patients[rest]) for training, rest in parts)
    assert folds(patients == 3, patients, 5) == []


def test_a_stack_puts_no_trust_in_a_member_that_has_only_memorised(tmp_path):
    rng = np.random.default_rng(0)
    images = np.kron(rng.integers(256, size=(48, 4, 4)), np.ones((8, 8))).astype("uint8")
    lessons = Lessons(Films(images), ("noise",), np.arange(48) % 2, np.arange(48).astype(str), lambda image: image)
    method = Method(members="test_vit:flat", tune="head", combiner="logistic", epochs=20, rate=1e-3, folds=2)
    trained = train_ensemble(Run(tmp_path, pretrained=False), method, lessons)
    recalled = trained.members[0].cpu()(lessons.plain(np.arange(48))).detach()[:, 0].numpy()
    assert ((recalled > 0) == lessons.classes).mean() > 0.9
    assert trained.findings["noise"].combiner({"test_vit:flat": recalled[1::2]}).mean() < 0.7


def test_a_large_quiet_source_does_not_hide_the_false_alarms_of_a_small_one():
    scores = np.r_[np.zeros(2000), np.linspace(0, 1, 101), 5]
    sources = np.repeat(["coarse", "fine", "too small"], [2000, 101, 1])
    assert flagging_at_most(0.03, scores, sources) == pytest.approx(0.97)
