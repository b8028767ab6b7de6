"""The console's door and its queries, without a browser."""

import re
import subprocess
import sys

import pytest
from pydicom.uid import generate_uid
from sqlalchemy import event, update

from dicom_node.findings import EMBOLISM, Finding, Outcome, Pipeline, Status
from dicom_node.ledger.oversight import Deed, Pass, User
from dicom_node.ledger.schema import Case
from hilum.console import accounts
from hilum.console.app import create_app
from hilum.console.desk import Desk
from tests.crowds import give_a_past
from tests.site import hilum
from tests.studies import small_ctpa, small_film
from tests.ward import Ward
from worker.jobs import Analysis

PASSWORD = "correct horse battery"


@pytest.fixture
def ward(tmp_path):
    return Ward(tmp_path)


@pytest.fixture
def browser(ward):
    return create_app(Desk(ward.site, ward.ledger, ward.bundles)).test_client()


def link(ward):
    with ward.ledger.write() as session:
        return "/enter/" + accounts.issue(session, accounts.LINK_USER, link=True)


def add_user(ward, name, password=PASSWORD):
    return hilum("users", "add", name, "--config", ward.config, typed=f"{password}\n")


def signed_in(browser):
    return browser.get("/").status_code == 200


def test_every_page_but_the_metrics_needs_a_sign_in(ward, browser):
    ward.receive(small_film(PatientName="QQNAME", PatientID="QQID", AccessionNumber="QQ1"))
    ward.work()
    answers = {
        rule.endpoint: browser.open(re.sub("<.*?>", "1", rule.rule), method=max(rule.methods & {"GET", "POST"}))
        for rule in browser.application.url_map.iter_rules()
    }
    assert {name for name, answer in answers.items() if answer.location != "/sign-in"} == {
        "static",
        "door.sign_in",
        "door.follow_link",
        "metrics.metrics",
    }
    assert not any("QQ" in answer.text for answer in answers.values())


def test_a_link_works_once_and_a_pass_expires(ward, browser):
    url = link(ward)
    browser.set_cookie("hilum-8411", url.rpartition("/")[2])
    assert not signed_in(browser)
    assert "HttpOnly" in browser.get(url).headers["Set-Cookie"]
    assert signed_in(browser)
    assert browser.application.test_client().get(url).status_code == 401
    with ward.ledger.write() as session:
        session.execute(update(Pass).values(expires_at=0))
    assert not signed_in(browser)


def test_named_users_replace_the_link_and_can_be_removed(ward, browser):
    browser.get(link(ward))
    assert "at least 12 characters" in add_user(ward, "reader", "short").stderr
    assert add_user(ward, "Reader").exit_code == 0
    assert not signed_in(browser)
    assert ward.rows(User)[0].password_hash.startswith("scrypt:")
    assert browser.post("/sign-in", data={"name": "reader", "password": "wrong"}).status_code == 401
    browser.post("/sign-in", data={"name": "READER", "password": PASSWORD})
    assert signed_in(browser)
    assert hilum("users", "remove", "reader", "--config", ward.config).exit_code == 0
    assert not signed_in(browser)


def test_guessing_is_stopped_and_what_was_typed_is_not_kept(ward, browser):
    add_user(ward, "reader")
    guesses = [
        {"name": PASSWORD},
        *[{"name": "reader", "password": "guess"}] * 10,
        {"name": "reader", "password": PASSWORD},
    ]
    assert [browser.post("/sign-in", data=guess).status_code for guess in guesses] == [401] * 11 + [429]
    assert {deed.user for deed in ward.rows(Deed)[1:]} == {"reader", "(unknown)"}


def test_a_form_from_another_site_changes_nothing(ward, browser):
    browser.get(link(ward))
    assert browser.post("/sign-out").status_code == 403
    proof = re.search(r'name="proof" value="(\w+)"', browser.get("/").text)[1]
    assert browser.post("/sign-out", data={"proof": proof}).status_code == 303
    assert not signed_in(browser)


@pytest.mark.parametrize(
    "url", ["/?result=x", "/?page=0", "/cases/9", f"/cases/{10**30}", "/cases/1/images/..", "/cases/1/heat/1"]
)
def test_a_bad_address_is_refused(ward, browser, url):
    browser.get(link(ward))
    assert browser.get(url).status_code in (400, 404)


def test_a_case_leaves_the_worklist_only_when_its_flags_have_verdicts(ward, browser):
    findings = (Finding("pneumonia", 0.9, 0.5), Finding("cardiomegaly", 0.1, 0.5))
    ward.step = lambda job: Analysis(Outcome(Status.ANALYSED, findings=findings))
    ward.receive(small_film(StudyDate="", PatientName="QQNAME", PatientID="QQID"))
    ward.work()
    proof = re.search(r'name="proof" value="(\w+)"', browser.get(link(ward), follow_redirects=True).text)[1]
    for finding, listed in (("cardiomegaly", True), ("pneumonia", False)):
        browser.post("/cases/1/review", data={"proof": proof, "finding": finding, "verdict": "absent"})
        assert ("QQNAME" in browser.get("/").text) is listed
    metrics = browser.get("/metrics").text
    assert "THORAVISION" in metrics and "QQ" not in metrics


def test_a_search_is_text_and_not_a_pattern(ward, browser):
    ward.receive(
        small_film(PatientID="100%", PatientName="ÖZ^ALPHA", SpecificCharacterSet="ISO_IR 100"),
        small_film(PatientID="1002"),
    )
    browser.get(link(ward))
    searches = ("100", "0%", "1_0", "' OR 1=1 --", "alpha, öz", "\0")
    assert [browser.get("/", query_string={"search": text}).text.count('id="case-') for text in searches] == [
        2,
        1,
        0,
        0,
        1,
        2,
    ]


def test_the_worklist_reads_one_page_of_a_ledger_of_100_000(ward, browser):
    """Cost is counted in SQLite's instructions. Only a search that finds little reads the whole index."""
    give_a_past(ward, 100_000)
    browser.get(link(ward))
    steps = []
    event.listen(ward.ledger.engine, "checkout", lambda raw, *_: raw.set_progress_handler(lambda: steps.append(1), 100))
    for query in ("", "?result=prior&period=any time", "?kind=radiographs&page=2"):
        assert browser.get(f"/{query}").text.count('id="case-') == 100
    assert len(steps) * 100 < 100_000


def test_a_flagged_embolism_keeps_the_top_while_late_slices_or_a_better_series_are_pending(tmp_path):
    ward, images = Ward(tmp_path, pipeline=Pipeline.CTPA), small_ctpa(StudyDate="")
    ward.step = lambda job: Analysis(Outcome(Status.ANALYSED, findings=(Finding(EMBOLISM, 0.9, 0.5),)))
    browser = create_app(Desk(ward.site, ward.ledger, ward.bundles)).test_client()
    browser.get(link(ward))

    def first_row():
        return re.search(r'<tr class="(?s:.*?)id="case-\d+', browser.get("/?result=flagged").text)[0]

    ward.receive(*images[::2][:-1])
    ward.work()
    ward.receive(images[::2][-1])
    assert all(text in first_row() for text in ('"embolism"', "Pulmonary embolism 0.90", "Pending"))
    assert "Flagged" in browser.get("/cases/1").text
    ward.work()
    for image in images:
        image.SeriesInstanceUID, image.SOPInstanceUID = "1.2.3", generate_uid()
    ward.receive(*images)
    assert [case.status for case in sorted(ward.rows(Case), key=lambda case: case.id)] == ["ignored", "pending"]
    assert all(text in first_row() for text in ('"embolism"', "in an earlier series", "Pending", "case-2"))
    assert "in an earlier series" in browser.get("/cases/2").text


def test_the_console_starts_without_scipy_or_a_runtime():
    check = "import sys, hilum.console.process; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", check], capture_output=True, text=True, check=True).stdout.split()
    assert {"scipy", "openvino", "torch"}.isdisjoint(loaded)
