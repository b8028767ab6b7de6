import errno
import io
import os
import random
import socket
import subprocess

import pydicom
import pytest
from pydicom import uid
from pydicom._uid_dict import UID_dictionary
from pynetdicom import AE, _config
from pynetdicom.sop_class import PatientRootQueryRetrieveInformationModelFind

from dicom_node.events import Closed, Stored
from dicom_node.scp import storing
from hilum.bench.inputs import full_size_film
from tests.peers import program, storescu, wait_for
from tests.site import association, listening, send
from tests.studies import ctpa


@pytest.fixture
def scp(tmp_path):
    with listening(tmp_path) as running:
        yield running


@pytest.fixture
def image():
    return ctpa()[30]


def inbox(scp):
    return sorted(scp.spool.inbox.iterdir())


def test_dcmtk_gets_an_echo(scp):
    assert subprocess.run([program("echoscu"), "--repeat", "3", "127.0.0.1", str(scp.port)]).returncode == 0


@pytest.mark.parametrize(
    ("name", "option"),
    [
        ("LittleEndianImplicit", "-xi"),
        ("BigEndianExplicit", "-xb"),
        ("Deflated", "-xd"),
        ("RLELossless", "-xr"),
        ("JPEGProcess1_", "-xy"),
        ("JPEGProcess14SV1", "-xs"),
        ("JPEGLSLossless", "-xt"),
        ("JPEG2000Lossless", "-xv"),
    ],
)
def test_dcmtk_stores_each_syntax_unchanged(scp, shared_data, name, option):
    [path] = (shared_data / "dicom" / "syntaxes").glob(f"{name}*")
    assert storescu(scp.port, option, "-R", "--max-send-pdu", "4096", path).returncode == 0
    sent, [kept] = pydicom.dcmread(path), map(pydicom.dcmread, inbox(scp))
    assert (kept.file_meta.TransferSyntaxUID, kept.PixelData) == (sent.file_meta.TransferSyntaxUID, sent.PixelData)


def test_every_storage_class_and_syntax_is_accepted_but_no_query(scp):
    entity = AE()
    classes = [uid.XRayRadiationDoseSRStorage, uid.GrayscaleSoftcopyPresentationStateStorage, "1.3.12.2.1107.5.9.1"]
    for sop_class in [*classes, PatientRootQueryRetrieveInformationModelFind]:
        for syntax in uid.AllTransferSyntaxes[:32]:
            entity.add_requested_context(sop_class, syntax)
    opened = entity.associate("127.0.0.1", scp.port)
    assert (len(opened.accepted_contexts), len(opened.rejected_contexts)) == (96, 32)
    opened.release()


@pytest.mark.parametrize("keyword", ["ModalityWorklistInformationModelFind", "StorageCommitmentPushModel", "Printer"])
def test_the_standards_other_services_are_refused(scp, keyword):
    entity = AE()
    entity.add_requested_context(next(key for key, entry in UID_dictionary.items() if entry[4] == keyword))
    entity.add_requested_context(uid.CTImageStorage)
    opened = entity.associate("127.0.0.1", scp.port)
    assert [context.abstract_syntax for context in opened.accepted_contexts] == [uid.CTImageStorage]
    opened.release()


def test_success_comes_only_after_the_file_and_its_name_are_synced(scp, monkeypatch):
    names, contents, syncs, fsync = set(), set(), [], os.fsync

    def watched(file):
        syncs.append(inode := os.fstat(file).st_ino)
        if inode == scp.spool.inbox.stat().st_ino:
            names.update(inbox(scp))
        contents.update(path.read_bytes() for path in inbox(scp) if path.stat().st_ino == inode)
        fsync(file)

    monkeypatch.setattr(os, "fsync", watched)
    with association(scp.port, *(images := ctpa()[:20])) as opened:
        for number, image in enumerate(images):
            assert opened.send_c_store(image).Status == 0
            kept = inbox(scp)[number]
            assert (kept in names, kept.read_bytes() in contents) == (True, True)
            assert pydicom.dcmread(kept).SOPInstanceUID == image.SOPInstanceUID
    assert len(syncs) == 20 + 5  # the folder's are shared
    wait_for(lambda: len(scp.events) == 21)
    assert [type(event) for event in scp.events] == [Stored] * 20 + [Closed]
    assert len(inbox(scp)) == 20


@pytest.mark.parametrize("call", ["open", "write", "fsync"])
def test_a_full_disk_is_out_of_resources_and_leaves_nothing(scp, image, monkeypatch, call):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device, " * 4)

    with association(scp.port, image) as opened:
        with monkeypatch.context() as disk:
            disk.setattr(os, call, full)
            answer = opened.send_c_store(image)
        assert (answer.Status, len(answer.ErrorComment), inbox(scp)) == (0xA700, 64, [])
        assert opened.send_c_store(image).Status == 0


@pytest.mark.parametrize(("kept_bytes", "cause"), [(-1000, "truncated"), (500, "is missing, or the header is trunc")])
def test_a_truncated_object_is_refused_with_the_cause(scp, image, tmp_path, monkeypatch, kept_bytes, cause):
    monkeypatch.setattr(_config, "STORE_SEND_CHUNKED_DATASET", True)  # sends the file's bytes as they are
    image.save_as(whole := io.BytesIO(), enforce_file_format=True)
    (path := tmp_path / "cut.dcm").write_bytes(whole.getvalue()[:kept_bytes])
    with association(scp.port, image) as opened:
        answer = opened.send_c_store(path)
    assert (answer.Status, inbox(scp)) == (0xC000, [])
    assert cause in answer.ErrorComment


def test_an_object_over_the_limit_is_refused(scp, image, monkeypatch):
    monkeypatch.setattr(storing, "LARGEST_OBJECT", 100_000)
    with association(scp.port, image) as opened:
        assert "over the limit" in opened.send_c_store(image).ErrorComment
    assert inbox(scp) == []


def test_a_nearly_full_disk_is_refused_before_anything_is_written(tmp_path, image, monkeypatch):
    written, write = [], os.write
    monkeypatch.setattr(os, "write", lambda file, data: written.append(len(data)) or write(file, data))
    with listening(tmp_path, reserve_mb=10**9) as scp, association(scp.port, image) as opened:
        answer = opened.send_c_store(image)
    assert (answer.Status, inbox(scp), written) == (0xA700, [], [])
    assert "nearly full" in answer.ErrorComment


@pytest.mark.parametrize("keyword", ["SOPInstanceUID", "SOPClassUID"])
def test_where_the_command_and_the_data_set_differ_the_data_set_is_used(
    scp, image, tmp_path, monkeypatch, caplog, keyword
):
    monkeypatch.setattr(_config, "STORE_SEND_CHUNKED_DATASET", True)  # the command's UIDs come from the file meta
    image.save_as(path := tmp_path / "odd.dcm", enforce_file_format=True)
    odd = pydicom.dcmread(path)
    odd[keyword].value = uid.EnhancedCTImageStorage
    odd.save_as(path)
    with association(scp.port, image) as opened:
        assert opened.send_c_store(image).Status == 0
        assert "two UIDs" not in caplog.text
        assert opened.send_c_store(path).Status == 0
    header = scp.events[1].image.header
    assert (header.sop_uid, header.sop_class_uid) == (odd.SOPInstanceUID, odd.SOPClassUID)
    assert "two UIDs" in caplog.text


def test_an_abort_keeps_what_was_acknowledged(scp, image):
    with association(scp.port, image) as opened:
        opened.send_c_store(image)
        opened.abort()
    wait_for(lambda: len(scp.events) == 2)
    assert not scp.events[1].released
    assert len(inbox(scp)) == 1


def test_bytes_that_are_not_dicom_do_no_harm(scp, image):
    chance = random.Random(0)
    for start in (b"GET / HTTP/1.1\r\n", b"\1\0\0\0\0\x40", b"\1\0\xff\xff\xff\xff", b"\4\0\0\0\0\x10"):
        with socket.create_connection(("127.0.0.1", scp.port)) as peer:
            peer.sendall(start + chance.randbytes(64))
            assert peer.recv(1) == b"\7"  # A-ABORT
    send(scp.port, [image])
    assert len(inbox(scp)) == 1


def test_after_a_power_cut_whole_files_are_recovered_and_torn_ones_dropped(scp):
    send(scp.port, [ctpa()[0], full_size_film(), ctpa()[1]])
    small, large, torn = inbox(scp)
    torn.write_bytes(torn.read_bytes()[:-4096] + bytes(4096))
    scp.spool.receive().write(bytes(2 << 20))
    scp.spool.blanks.take()
    assert len(scp.spool.unfiled()) == 4
    assert scp.spool.recover() == [(small, scp.events[0].image.file), (large, scp.events[1].image.file)]
    assert inbox(scp) == [small, large]


def test_a_recovered_image_is_synced_before_it_can_stand_in_for_a_copy_sent_again(scp, image, monkeypatch):
    send(scp.port, [image])
    synced = []
    monkeypatch.setattr(os, "fsync", lambda file: synced.append(os.fstat(file).st_ino))
    [(path, _)] = scp.spool.recover()
    assert synced == [path.stat().st_ino]


@pytest.mark.parametrize("left", [lambda whole: None, lambda whole: b"", lambda whole: whole])
def test_an_image_linked_back_by_a_restore_is_recovered_once_whatever_the_inbox_held_of_it(scp, image, left):
    send(scp.port, [image])
    [path], name = inbox(scp), scp.events[0].image.file
    whole = path.rename(path.with_name(name)).read_bytes()
    if left(whole) is not None:
        path.write_bytes(left(whole))
    assert scp.spool.recover() == [(path, name)]
    assert (inbox(scp), path.read_bytes()) == ([path], whole)
