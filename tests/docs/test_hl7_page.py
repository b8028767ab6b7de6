"""docs/hl7.md, against the messages that an independent listener gets."""

import re
import tomllib

import pytest

from dicom_node.findings import Finding, Measurement, Outcome, Pipeline, Status
from dicom_node.ledger.schema import Delivery
from dicom_node.reports import codes
from tests.listeners import Worklist, fields, is_valid, parsed
from tests.pages import Page
from tests.studies import small_ctpa, small_film
from tests.ward import Ward
from worker.jobs import Analysis

PAGE = Page("docs/hl7.md")
PATIENT = {
    "PatientID": "P1",
    "IssuerOfPatientID": "HOSPITAL",
    "PatientName": "TEST^PATIENT",
    "PatientBirthDate": "19600101",
    "PatientSex": "F",
    "AccessionNumber": "ACC1",
    "StudyInstanceUID": "2.25.1",
}
EMBOLISM = Outcome(Status.ANALYSED, findings=(Finding("pulmonary_embolism", 0.9, 0.5),))
HEART = Outcome(
    Status.ANALYSED,
    findings=(Finding("cardiomegaly", 0.1, 0.5),),
    measurements=(Measurement("cardiothoracic_ratio", 0.45, "cardiomegaly", ()),),
)


def exchange(folder, pipeline, outcome, *answers, **settings):
    """On the page's own config. Returns the messages, and what became of the delivery."""
    [config] = map(tomllib.loads, PAGE.blocks("toml"))
    with Worklist() as ris:
        ris.codes += answers
        ward = Ward(folder, config.pop("destinations")[0] | ris.settings | settings, pipeline=pipeline, **config)
        ward.step = lambda job: Analysis(outcome)
        ward.receive(*(small_ctpa(**PATIENT) if pipeline is Pipeline.CTPA else [small_film(**PATIENT, StudyDate="")]))
        ward.intake.turn()
        ward.work()
        ward.deliver(2)
    return ris.received, ward.rows(Delivery)[0].state


def timeless(message):
    """Without the times, the control ID and the model's version."""
    return re.sub(r"\b(\d{14}[+-]\d{4}|20\d{6}|[0-9a-f]{20}|[0-9a-f]{12})\b", lambda it: "#" * len(it[0]), message)


def test_the_example_is_what_is_sent(tmp_path):
    [example] = (block.replace("\n", "\r") for block in PAGE.blocks("hl7"))
    [message], _ = exchange(tmp_path, Pipeline.CTPA, EMBOLISM)
    assert is_valid(example)
    assert timeless(message) == timeless(example)


def test_the_fields_listed_are_those_that_are_filled(tmp_path_factory):
    messages = [
        exchange(tmp_path_factory.mktemp(pipeline), pipeline, outcome, facility="MAIN")[0][0]
        for pipeline, outcome in ((Pipeline.CTPA, EMBOLISM), (Pipeline.CXR, HEART))
    ]
    segments = [segment for message in messages for segment in parsed(message).children]
    filled = {field.name.replace("_", "-") for segment in segments for field in segment.children} - {"MSH-1", "MSH-2"}
    assert filled == {name for names, _ in PAGE.table("Field", "Value") for name in re.findall(r"\w{3}-\d+", names)}
    assert {code for code in PAGE.code() if code.endswith("^DCM")} <= set(fields(messages[1], "OBX", 3))


@pytest.mark.parametrize(
    ("code", "meaning"),
    [(code, meaning) for listed, meaning in PAGE.table("MSA-1") for code in re.findall(r"\b[AC][AER]\b", listed)],
)
def test_an_acknowledgement_has_the_effect_given(tmp_path, code, meaning):
    messages, state = exchange(tmp_path, Pipeline.CXR, HEART, code)
    effects = {
        (1, "stored"): "Counts it as delivered",
        (2, "stored"): "Sends it again",
        (1, "refused"): "Marks it refused",
    }
    assert meaning.startswith(effects[len(messages), state])


def test_the_codes_listed_are_those_in_use():
    named = ("cardiomegaly", "pneumonia", "tuberculosis", "pulmonary_embolism", "cardiothoracic_ratio")
    used = [*map(codes.concept, named), codes.UNDETERMINED, codes.PROBABILITY]
    used += [code for code in vars(codes).values() if getattr(code, "scheme_designator", "") == codes.PRIVATE_SCHEME]
    rows = Page("docs/results.md").table("Concept", "Scheme", "Value")
    listed = {(scheme, value) for _, scheme, values in rows for value in values.split(", ")}
    assert {(code.scheme_designator, code.value) for code in used} <= listed
