"""docs/conformance.md, against what hilum does on the wire."""

import pytest
from pydicom import Dataset, dcmread
from pydicom.uid import UID, AllTransferSyntaxes, CTImageStorage, ImplicitVRLittleEndian
from pynetdicom import AE, AllStoragePresentationContexts, build_context, evt
from pynetdicom.sop_class import Verification

from dicom_node.delivery.c_store import SENDER_HANDLERS, Sender
from dicom_node.headers import DECODABLE
from dicom_node.scp import server
from dicom_node.scp.messages import Status
from dicom_node.settings import Destination
from hilum.rig.samples import save
from tests.dicom_node.reports import examples
from tests.pages import Page
from tests.site import hilum_json, listening
from tests.studies import small_ctpa, small_film

PAGE = Page("docs/conformance.md")
SERVICES = PAGE.table("SOP class", "UID", "SCP", "SCU", "Analysed as")
SYNTAXES = PAGE.table("Transfer syntax", "UID", "Proposed as SCU")


def propose(scp, contexts, title="CT1"):
    association = AE(title).associate("127.0.0.1", scp.port, contexts, "ANY", evt_handlers=SENDER_HANDLERS)
    association.release()
    return association


def parameters(party):
    return [
        party.primitive.application_context_name,
        party.implementation_class_uid,
        party.implementation_version_name,
        str(party.maximum_length),
    ]


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    """What a PACS is proposed when hilum checks it, and then delivers a result."""
    requestors, folder = [], tmp_path_factory.mktemp("results")
    files = [examples.saved(result, folder) for result in examples.results(examples.radiograph())]
    handlers = [
        (evt.EVT_C_STORE, lambda _: 0),
        (evt.EVT_ACCEPTED, lambda event: requestors.append(event.assoc.requestor)),
    ]
    contexts = [*AllStoragePresentationContexts, build_context(Verification)]
    pacs = AE().start_server(("127.0.0.1", 0), block=False, evt_handlers=handlers, contexts=contexts)
    sender = Sender("HILUM", Destination(name="pacs", host="127.0.0.1", port=pacs.server_address[1], ae_title="PACS"))
    sender.echo()
    list(sender.send(files))
    pacs.shutdown()
    return requestors


def test_each_uid_has_its_name_from_the_standard():
    assert [name for name, uid, *_ in SERVICES + SYNTAXES if not UID(uid).name.startswith(name)] == []


def test_the_classes_accepted_as_scp(tmp_path):
    with listening(tmp_path) as scp:
        association = propose(scp, [build_context(uid) for _, uid, *_ in SERVICES] + [build_context("1.2.3.4")])
    accepted = {context.abstract_syntax for context in association.accepted_contexts}
    assert accepted == {uid for _, uid, as_scp, *_ in SERVICES if as_scp == "Yes"} | {"1.2.3.4"}


def test_the_classes_and_syntaxes_proposed_as_scu(calls):
    contexts = [context for call in calls for context in call.primitive.presentation_context_definition_list]
    assert sorted(one.abstract_syntax for one in contexts) == sorted(row[1] for row in SERVICES if row[3] == "Yes")
    stated = {order: uid for _, uid, order in SYNTAXES if order}
    assert {tuple(one.transfer_syntax) for one in contexts} == {(stated.pop("First"), stated.pop("Second"))}
    assert not stated


@pytest.mark.parametrize(("name", "uid", "pipeline"), [(*row[:2], row[4]) for row in SERVICES if row[2] == "Yes"][1:])
def test_the_classes_that_are_analysed(tmp_path, name, uid, pipeline):
    images = small_ctpa(SOPClassUID=uid) if "CT" in name else [small_film(SOPClassUID=uid)]
    assert [entry["pipeline"] for entry in hilum_json("route", save(images, tmp_path))] == [pipeline or None]


def test_the_syntaxes_that_are_accepted_and_those_that_are_decoded(tmp_path):
    firsts = [syntax for syntax in (*AllTransferSyntaxes, "1.2.3.4") if syntax != ImplicitVRLittleEndian]
    with listening(tmp_path) as scp:
        association = propose(scp, [build_context(CTImageStorage, [one, ImplicitVRLittleEndian]) for one in firsts])
    assert [context.transfer_syntax[0] for context in association.accepted_contexts] == firsts
    assert {uid for _, uid, _ in SYNTAXES} == DECODABLE


def test_the_association_parameters(tmp_path, calls):
    with listening(tmp_path) as scp:
        acceptor = propose(scp, [build_context(Verification)]).acceptor
    _, as_scp, as_scu = map(list, zip(*PAGE.table("Parameter", "As SCP", "As SCU"), strict=True))
    assert (parameters(acceptor), parameters(calls[-1])) == (as_scp, as_scu)
    assert len(acceptor.primitive.user_information) == len(calls[-1].primitive.user_information) == 3  # and no more


def test_the_rejections(tmp_path, monkeypatch):
    monkeypatch.setattr(server, "MOST_ASSOCIATIONS", 0)
    with listening(tmp_path, callers=[{"ae_title": "CT1"}]) as scp:
        answers = [propose(scp, [build_context(Verification)], title).acceptor.primitive for title in ("CT2", "CT1")]
    stated = [[int(cell[0]) for cell in row[1:]] for row in PAGE.table("hilum rejects an association when")]
    assert [[answer.result, answer.result_source, answer.diagnostic] for answer in answers] == stated


def test_the_statuses():
    assert [int(status, 16) for status, _ in PAGE.table("Status", "Meaning")] == sorted(Status)


def test_the_attributes_of_the_objects_created():
    issuer = Dataset()
    issuer.UniversalEntityID = "2.25.4"
    source = dcmread(examples.get_testdata_file("RG1_UNCI.dcm"))
    source.IssuerOfPatientID, source.BurnedInAnnotation = "HOSPITAL", "NO"
    source.IssuerOfPatientIDQualifiersSequence = source.IssuerOfAccessionNumberSequence = [issuer]
    fullest, barest = examples.superseding(examples.radiograph(source)), examples.radiograph(examples.header())
    stated = {kind: (set(always.split()), set(other.split())) for kind, always, other in PAGE.table("Object")}

    def keywords(report, index):
        return {element.keyword for element in examples.received(report)[index]}

    for index, kind in enumerate(("SR", "Heatmap")):
        always, other = map(set.union, stated["Both"], stated[kind], strict=True)
        assert keywords(fullest, index) == always | other
        assert keywords(barest, index) - {"CurrentRequestedProcedureEvidenceSequence"} == always
