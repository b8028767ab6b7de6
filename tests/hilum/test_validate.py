"""A site's validation, and drift from it. The models' answers are drawn, so that the rule is what is tested."""

import json
import subprocess
import sys

import numpy as np
import pytest

from dicom_node import drift
from dicom_node.findings import Finding, Outcome, Status
from dicom_node.ledger.oversight import Score
from dicom_node.ledger.schema import Case
from hilum.console.app import create_app
from hilum.console.desk import Desk
from tests.site import Pacs, hilum, write_config
from tests.studies import small_film
from tests.training import drawn
from tests.ward import Ward
from training.evaluation.answers import Answer, Answers
from worker.bundle import MANIFEST, STARTERS, find_bundle
from worker.jobs import Analysis


@pytest.fixture
def validate(tmp_path, monkeypatch):
    def run(config, patients, separation):
        def ask(loaded, examples, **_):
            answers, rng = Answers(), np.random.default_rng(0)
            for example in examples:
                ill = example.labels["pneumonia"]
                score = 1 / (1 + np.exp(-rng.normal(separation * (ill - 0.5))))
                answers.task("pneumonia", 0.5).add(Answer(example, ill, score), lambda: np.zeros((2, 2, 3), "uint8"))
            return answers

        monkeypatch.setattr("hilum.validate.ask", ask)
        rows = [{"file": f"{n}.png", "patient": n, "pneumonia": n % 2, "tuberculosis": 0} for n in range(patients)]
        for row in rows:
            (tmp_path / row["file"]).write_text(row["file"])
        drawn.write_table(labels := tmp_path / "labels.csv", rows)
        result = hilum(
            "validate", "--config", config, "--data", labels, "--out", tmp_path / "out", "--sensitivity", 0.8
        )
        assert result.exit_code == 0, result.stderr
        return result.stdout

    return run


def test_a_finding_goes_live_on_evidence_and_back_without_it_with_no_restart(tmp_path, validate):
    def reaches_the_clinic():
        ward.receive(image := small_film())
        ward.work()
        ward.deliver()
        return bool(pacs.holds(image))

    with Pacs(test=False) as pacs:
        ward = Ward(tmp_path, pacs.settings)
        ward.step = lambda job: Analysis(
            Outcome(Status.ANALYSED, findings=(Finding("pneumonia", 0.6, job.thresholds["pneumonia"]),))
        )
        assert "it has 29 positive and 29 negative" in validate(ward.config, 58, 4)
        assert not reaches_the_clinic()
        assert "pneumonia is live" in validate(ward.config, 60, 4)
        assert reaches_the_clinic()
        figures = json.loads((tmp_path / "out/lungs-starter/evaluation.json").read_text())["tasks"]["pneumonia"]
        assert figures["overall"]["rates"]["sensitivity"]["value"] == 0.8
        assert [case.outcome.findings[0].threshold for case in ward.rows(Case)] == [
            find_bundle("lungs-starter").manifest.findings["pneumonia"].threshold,
            figures["threshold"],
        ]
        ward.receive(owed := small_film())
        ward.work()
        assert "lower 95% bound is 0." in validate(ward.config, 60, 1)
        assert not reaches_the_clinic()
        assert not pacs.holds(owed)
        assert "gone back into shadow" in hilum("resend", "--config", ward.config, 2).stdout


def test_new_weights_start_again(tmp_path, validate):
    own = (STARTERS / "lungs-starter").copy(tmp_path / "own")
    validate(config := write_config(tmp_path, bundles=["own"]), 60, 4)
    assert "pneumonia (live), tuberculosis (in shadow)" in hilum("doctor", "--config", config).stdout
    (own / MANIFEST).write_text((own / MANIFEST).read_text() + " ")
    assert "pneumonia (in shadow)" in hilum("doctor", "--config", config).stdout


def test_real_models_are_validated_without_torch(tmp_path):
    rows = [{"file": f"{number}.dcm", "cardiomegaly": number} for number in range(2)]
    for row in rows:
        small_film(PatientID=row["file"]).save_as(tmp_path / row["file"], enforce_file_format=True)
    drawn.write_table(tmp_path / "labels.csv", rows)
    arguments = ["validate", "--config", write_config(tmp_path), "--data", tmp_path, "--out", tmp_path]
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "hilum", *arguments], capture_output=True, text=True
    )
    assert "cardiomegaly is in shadow: it has 1 positive and 1 negative" in result.stdout
    assert "torch" not in {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert (tmp_path / "cardiomegaly-starter" / "evaluation.html").exists()


def scores(rng, count, shift=0.0, failing=0.02):
    return [
        None if rng.random() < failing else float(1 / (1 + np.exp(-rng.normal(shift - 2, 1.5)))) for _ in range(count)
    ]


@pytest.mark.parametrize(
    ("change", "fewest", "most"),
    [({}, 0, 0), ({"shift": 1.3}, 190, 200), ({"shift": -1.3}, 190, 200), ({"failing": 0.25}, 190, 200)],
)
def test_a_changed_scanner_is_caught_and_an_unchanged_one_is_not(change, fewest, most):
    rng = np.random.default_rng(0)
    trials = [drift.compare(scores(rng, 300), scores(rng, 100, **change), 0.5) for _ in range(200)]
    assert fewest <= sum(any(gauge.shifted for gauge in gauges) for gauges in trials) <= most


def test_drift_since_the_validation_shows_in_the_metrics(tmp_path, validate):
    ward, rng, version = Ward(tmp_path), np.random.default_rng(0), find_bundle("lungs-starter").version
    validate(ward.config, 60, 4)
    with ward.ledger.write() as session:
        for offset, (scanner, shift) in enumerate((('old "DX"\n', 0), ("upgraded", 2))):
            for number, score in enumerate(scores(rng, 300) + scores(rng, 100, shift)):
                made = {"case_id": 2 * number + offset, "made_at": number + 1e10 * (number >= 300)}
                session.add(Score(finding="pneumonia", version=version, scanner=scanner, score=score, **made))
    text = create_app(Desk(ward.site, ward.ledger, ward.bundles)).test_client().get("/metrics").text
    assert [line for line in text.splitlines() if line.startswith("hilum_drift_shifted") and line.endswith("1.0")] == [
        f'hilum_drift_shifted{{finding="pneumonia",measure="{measure}",scanner="upgraded"}} 1.0'
        for measure in ("flag_rate", "median_score")
    ]
    assert 'hilum_finding_live{finding="pneumonia"} 1.0' in text
