import json
import shutil

import numpy as np
import pytest
from sklearn import metrics as reference

from tests.site import hilum
from tests.studies import film
from tests.training import drawn
from training.evaluation import metrics
from training.evaluation.metrics import bootstrap
from worker.cxr.anatomy import measure


def test_the_figures_match_scikit_learns_with_ties_and_repeats():
    rng = np.random.default_rng(0)
    truth, weights = rng.random(200) < 0.3, rng.integers(3, size=200).astype(float)
    scores = (truth + rng.normal(size=200)).round(1)
    flagged, weighted = scores > 0.5, {"sample_weight": weights}
    assert metrics.auc(truth, scores)(weights)[0] == pytest.approx(reference.roc_auc_score(truth, scores, **weighted))
    assert metrics.rates(truth, flagged)(weights) == pytest.approx(
        [
            reference.accuracy_score(truth, flagged, **weighted),
            reference.recall_score(truth, flagged, **weighted),
            reference.recall_score(~truth, ~flagged, **weighted),
            reference.precision_score(truth, flagged, **weighted),
            reference.f1_score(truth, flagged, **weighted),
            reference.matthews_corrcoef(truth, flagged, **weighted),
        ]
    )


def test_recognising_the_source_earns_nothing_within_sources():
    sources, weights = np.arange(200) // 100, np.ones(200)
    truth = (np.arange(200) % 10 == 0) ^ (sources == 1)
    assert metrics.auc(truth, sources)(weights) == pytest.approx(0.9)
    assert metrics.auc(truth, sources, sources)(weights) == pytest.approx(0.5)


def test_more_films_of_the_same_patients_do_not_narrow_an_interval():
    values, patients = np.random.default_rng(0).normal(size=40), np.arange(40)
    [once], [often] = (bootstrap(metrics.mean(values.repeat(times)), patients.repeat(times)) for times in (1, 9))
    assert (often.low, often.high) == pytest.approx((once.low, once.high))
    assert once.high - once.low == pytest.approx(2 * 1.96 * values.std() / 40**0.5, rel=0.15)
    assert bootstrap(metrics.mean(values), patients % 3)[0].low is None


def test_a_sites_dicom_is_scored_as_it_is_served_and_its_text_stays_text(tmp_path):
    rows = []
    for number, (label, age) in enumerate([(1, "050Y"), (0, "085Y"), (0, "009Y")]):
        film(PatientID=str(number), PatientAge=age).save_as(tmp_path / f"<b>{number}.dcm")
        rows.append({"file": f"<b>{number}.dcm", "cardiomegaly": label, "source": f"<script>{number}"})
    drawn.write_table(tmp_path / "labels.csv", rows)
    result = hilum("evaluate", "cardiomegaly-starter", "--data", tmp_path, "--out", tmp_path / "out")
    assert result.exit_code == 0, result.stderr
    evaluation, page = json.loads((tmp_path / "out/evaluation.json").read_text()), tmp_path / "out/evaluation.html"
    served = json.loads(hilum("analyze", tmp_path / "<b>0.dcm", "--json").stdout)[0]["findings"]["cardiomegaly"][
        "score"
    ]
    figures = evaluation["tasks"]["cardiomegaly"]
    assert figures["brier"] == pytest.approx(((1 - served) ** 2 + served**2) / 2, abs=1e-3)
    assert list(figures["groups"]["age"]) == ["40 to 59", "80 and over"]
    assert evaluation["left_out"] == {"the patient is a child": 1}
    assert "Worst errors" in page.read_text()
    assert "&lt;script&gt;0" in page.read_text()
    assert "<script" not in page.read_text()


def test_films_that_cannot_be_outlined_are_a_figure_of_their_own(tmp_path, monkeypatch):
    failures = iter([True, False, False, False])
    monkeypatch.setattr("worker.cxr.ensemble.measure", lambda *organs: None if next(failures) else measure(*organs))
    for number in range(4):
        film(PatientID=str(number)).save_as(tmp_path / f"{number}.dcm")
    drawn.write_table(tmp_path / "labels.csv", [{"file": f"{n}.dcm", "cardiomegaly": n % 2} for n in range(4)])
    assert hilum("evaluate", "cardiomegaly-starter", "--data", tmp_path, "--out", tmp_path / "out").exit_code == 0
    figure = json.loads((tmp_path / "out/evaluation.json").read_text())["measures"]["Films that could not be outlined"]
    assert (figure["count"], figure["mean"]["value"]) == (4, 0.25)


def test_training_patients_are_left_out_unless_asked_for_and_then_marked(tmp_path, shared_data):
    (fumpe := tmp_path / "fumpe").mkdir()
    (fumpe / "PAT029").symlink_to(shared_data / "ct/fumpe/PAT029")
    shutil.copy(shared_data / "ct/fumpe/PAT029.clot.npz", fumpe)
    command = ["evaluate", "pe-starter", "--data", fumpe, "--out", tmp_path]
    assert "every patient here is a training patient" in hilum(*command).stderr
    assert hilum(*command, "--with-seen").exit_code == 0
    evaluation = json.loads((tmp_path / "evaluation.json").read_text())
    assert evaluation["tasks"]["pulmonary_embolism, by slice"]["overall"]["positive"] == 61
    assert evaluation["measures"]["Dice, clots, on clot slices"]["mean"]["value"] > 0.5
    assert "so they flatter it" in (tmp_path / "evaluation.html").read_text()
