import pytest

from dicom_node.ledger.schema import Case, Issued
from tests.site import Pacs, Server, hilum, write_config
from tests.studies import small_film
from tests.ward import Ward
from worker.jobs import not_analysed


@pytest.fixture
def ward(tmp_path, pacs):
    """One study has been reported."""
    ward = Ward(tmp_path, pacs.settings)
    ward.image = small_film()
    ward.receive(ward.image)
    catch_up(ward)
    return ward


def catch_up(ward):
    ward.work()
    ward.deliver()


def run(ward, command, *arguments):
    return hilum(command, "--config", ward.config, *arguments).stdout.strip()


def test_resend_sends_the_same_object_again(ward, pacs):
    assert run(ward, "resend") == "No case needs it."
    assert run(ward, "resend", ward.image.StudyInstanceUID) == "case 1: 1 queued for pacs"
    ward.deliver()
    assert pacs.received == [pacs.received[0]] * 2


def test_resend_reaches_a_new_destination_but_keeps_shadow_from_a_clinical_one(ward, pacs, tmp_path):
    write_config(tmp_path, destinations=[pacs.settings, Pacs("new").settings, Pacs("clinical", test=False).settings])
    assert run(ward, "resend", 1, "--to", "new") == "case 1: 1 queued for new"
    assert run(ward, "resend", 1, "--to", "clinical") == "case 1: it has no current result to send there"


def test_reanalyze_reports_again_only_when_the_result_has_changed(ward, pacs):
    assert run(ward, "reanalyze") == "case 1: queued for cxr"
    catch_up(ward)
    assert len(pacs.received) == 1
    ward.step = lambda job: not_analysed("another cause")
    run(ward, "reanalyze", 1)
    catch_up(ward)
    run(ward, "resend", 1)
    ward.deliver()
    assert ["PredecessorDocumentsSequence" in report for report in pacs.received] == [False, True, True]


def test_a_refused_report_that_has_been_superseded_is_not_resent(ward, pacs):
    pacs.answers += [0xA900] * 5
    run(ward, "resend", 1)
    ward.deliver(5)
    ward.step = lambda job: not_analysed("another cause")
    run(ward, "reanalyze")
    catch_up(ward)
    assert run(ward, "resend") == "No case needs it."


def test_reanalyze_applies_a_new_rule(ward, tmp_path):
    ward.receive(small_film(ViewPosition="LL", StationName="ROOM 4"))
    assert run(ward, "reanalyze", 2).startswith("case 2: ignored: a lateral")
    write_config(tmp_path, rules=[{"name": "room 4 mislabels", "when": {"station": "room 4"}, "then": "cxr"}])
    assert run(ward, "reanalyze", 2) == "case 2: queued for cxr"
    assert ward.rows(Case)[1].status == "pending"


def test_after_deletion_the_study_is_sent_again_and_its_result_keeps_its_uid(ward, pacs):
    ward.sweep(days=8)
    assert all("send the study to hilum again" in run(ward, command, 1) for command in ("resend", "reanalyze"))
    ward.receive(ward.image)
    ward.work()
    run(ward, "resend", 1)
    ward.deliver()
    assert [report.SOPInstanceUID for report in pacs.received] == [ward.rows(Issued)[0].sop_uid] * 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["reanalyze", 1, 99], "no case or study 99"), (["resend", "--to", "pcas"], "no destination named pcas")],
)
def test_a_wrong_name_changes_nothing(ward, arguments, cause):
    result = hilum(*arguments, "--config", ward.config)
    assert (result.exit_code, cause in result.stderr, ward.rows(Case)[0].status) == (2, True, "not_analysed")


def test_a_finding_taken_out_of_live_is_withheld_until_it_is_put_back_and_resent(tmp_path):
    with Pacs(test=False) as clinical, Pacs("sandbox") as sandbox:
        destinations = clinical.settings, sandbox.settings
        ward = Ward(tmp_path, *destinations, live=["cardiomegaly"])
        ward.receive(image := small_film())
        ward.work()
        with Server(tmp_path, *destinations) as server:
            server.start("--role", "node")
            tally = server.settled(image)[0]["deliveries"]["pacs"]
        assert (tally["refused"], len(clinical.received), len(sandbox.received)) == (1, 0, 1)
        assert "gone back into shadow" in run(ward, "resend")
        write_config(tmp_path, destinations=list(destinations), live=["cardiomegaly"])
        assert run(ward, "resend") == "case 1: 1 queued for pacs"
        ward.deliver()
        assert len(clinical.received) == 1
