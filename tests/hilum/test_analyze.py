import copy
import errno
import os
import subprocess
import sys

import numpy as np
import pydicom
import pytest
from pydicom import Dataset, uid

from hilum.rig.samples import save
from tests.site import hilum, hilum_json
from tests.studies import ctpa, film, film_pixels
from worker.phantom import CLOT_MM, PIXEL_MM, SIZE


def analysed(folder, **studies):
    for name, images in studies.items():
        save(images, folder / name)
    entries = {entry["study_uid"]: entry for entry in hilum_json("analyze", folder)}
    return {name: entries[images[0].StudyInstanceUID] for name, images in studies.items()}


def embolism(entry):
    return entry["findings"]["pulmonary_embolism"]


def test_one_film_scores_the_same_however_it_is_stored(tmp_path):
    pixels = film_pixels()
    eight = (pixels >> 4).astype("uint8")
    films = [film(), film(4095 - pixels, "MONOCHROME1"), film(eight, bits=8), film(255 - eight, "MONOCHROME1", 8)]
    for syntax in (uid.RLELossless, uid.JPEGLSLossless, uid.JPEG2000Lossless):
        films.append(film())
        films[-1].compress(syntax)
    for syntax in (uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian):
        films.append(film())
        films[-1].file_meta.TransferSyntaxUID = syntax
    entries = hilum_json("analyze", save(films, tmp_path))
    assert len(entries) == len(films)
    for finding in ("cardiomegaly", "pneumonia", "tuberculosis"):
        assert np.ptp([entry["findings"][finding]["score"] for entry in entries]) <= 0.03
    assert np.ptp([entry["measurements"]["cardiothoracic_ratio"] for entry in entries]) <= 0.005


def test_films_that_cannot_be_scored_say_why(tmp_path):
    untitled = {"StudyDescription": "", "BodyPartExamined": "", "ViewPosition": ""}
    entries = analysed(
        tmp_path,
        child=[film(PatientAge="012Y")],
        upside_down=[film(film_pixels()[::-1].copy())],
        shoulder=[film(film_pixels()[:400, :350].copy(), **untitled)],
        ageless=[film(PatientBirthDate="", **untitled)],
    )
    assert {name: entry["status"] for name, entry in entries.items()} == {
        "child": "not_analysed",
        "upside_down": "not_analysed",
        "shoulder": "ignored",
        "ageless": "analysed",
    }
    assert "child" in entries["child"]["reason"]
    assert "frontal chest" in entries["shoulder"]["reason"]
    assert "scored as an adult" in entries["ageless"]["reason"]


def test_a_film_that_one_bundle_cannot_read_keeps_the_others_findings(tmp_path, monkeypatch):
    monkeypatch.setattr("worker.cxr.ensemble.measure", lambda lungs, heart: None)
    [entry] = hilum_json("analyze", save([film()], tmp_path / "in"), "--out", tmp_path / "out")
    assert (entry["status"], list(entry["findings"])) == ("analysed", ["pneumonia", "tuberculosis"])
    assert "cardiomegaly was not analysed: the heart and both lungs could not be outlined" in entry["reason"]
    [report] = map(pydicom.dcmread, (tmp_path / "out").glob("sr-*"))
    assert [item.value for item in report.iterall()].count("Undetermined") == 1


def test_a_real_leg_film_without_descriptions_is_stopped_by_its_pixels(tmp_path, shared_data):
    leg = pydicom.dcmread(shared_data / "dicom" / "RG3_J2KI.dcm")
    leg.update(dict.fromkeys(("StudyDescription", "SeriesDescription", "ProtocolName", "BodyPartExamined"), ""))
    [entry] = hilum_json("analyze", save([leg], tmp_path))
    assert (entry["status"], entry["reason"]) == ("ignored", "the pixels do not show an upright frontal chest")


def test_the_phantom_is_flagged_at_its_clot_and_only_with_it(tmp_path):
    ill = ctpa()
    entries = analysed(tmp_path, ill=ill, well=ctpa(clot=False), plain=ctpa(blood_hu=45), cut=ctpa()[:36])
    assert [embolism(entries[name])["flagged"] for name in ("ill", "well", "cut")] == [True, False, True]
    assert "apices are missing" in entries["cut"]["reason"]
    assert (entries["plain"]["status"], entries["plain"]["findings"]) == ("not_analysed", {})
    assert "no contrast" in entries["plain"]["reason"]
    heights = {image.SOPInstanceUID: float(image.ImagePositionPatient[2]) for image in ill}
    best = max(entries["ill"]["slices"], key=lambda scored: scored["score"])
    height = heights[best["sop_uid"]]
    assert CLOT_MM[0] <= height <= CLOT_MM[1]
    artery = np.array([6 - 0.25 * (height - 14), -50 - 0.22 * (14 - height)]) / PIXEL_MM + SIZE / 2
    assert np.hypot(*(artery - best["peak"])) <= 6


def test_a_prone_scan_and_a_multi_frame_object_give_the_supine_result(tmp_path):
    prone = ctpa(ImageOrientationPatient=[-1, 0, 0, 0, -1, 0])
    for image in prone:
        image.PixelData = image.pixel_array[::-1, ::-1].tobytes()
        image.ImagePositionPatient[:2] = [round((SIZE / 2 - 1) * PIXEL_MM, 3)] * 2
    entries = analysed(tmp_path, supine=ctpa(), prone=prone, enhanced=[enhanced(ctpa()[::-1])])
    supine, turned, frames = (entries[name]["slices"] for name in ("supine", "prone", "enhanced"))
    assert [(one["score"], one["peak"]) for one in frames] == [(one["score"], one["peak"]) for one in supine]
    assert frames[0]["frame"] > frames[-1]["frame"]
    best = np.argmax([one["score"] for one in supine])
    assert turned[best]["score"] == pytest.approx(supine[best]["score"], abs=0.02)
    assert np.add(turned[best]["peak"], supine[best]["peak"]) == pytest.approx([SIZE - 1] * 2, abs=3)


def enhanced(images):
    whole = copy.deepcopy(images[0])
    whole.SOPClassUID, whole.NumberOfFrames = uid.EnhancedCTImageStorage, len(images)
    whole.PixelData = b"".join(image.PixelData for image in images)
    whole.PerFrameFunctionalGroupsSequence = [Dataset() for _ in images]
    for group, image in zip(whole.PerFrameFunctionalGroupsSequence, images, strict=True):
        group.PlanePositionSequence = [image[0x00200032:0x00200033]]
    del whole.ImagePositionPatient
    return whole


def test_bad_files_are_named_and_the_rest_is_analysed(tmp_path):
    good, cut, headless, sliced = film(), film(), film(), ctpa()
    save([good, cut, headless, *sliced], tmp_path)
    for image, size in ((cut, 100_000), (headless, 400), (sliced[30], 100_000)):
        [path] = tmp_path.glob(f"*-{image.SOPInstanceUID}")
        path.write_bytes(path.read_bytes()[:size])
    (tmp_path / "notes.txt").write_text("not DICOM")
    assert "skipped 1 file that is not DICOM" in hilum("route", tmp_path).stderr
    entries = {entry["study_uid"]: entry for entry in hilum_json("analyze", tmp_path)}
    assert entries.pop(good.StudyInstanceUID)["status"] == "analysed"
    assert [(entry["status"], "truncated" in entry["reason"]) for entry in entries.values()] == [
        ("not_analysed", True)
    ] * 3


def test_out_writes_the_same_objects_each_time(tmp_path):
    source = save([film()], tmp_path / "in")
    for _ in range(2):
        assert "Cardiomegaly" in hilum("analyze", source, "--out", tmp_path / "out").stdout
    assert sorted(pydicom.dcmread(path).Modality for path in (tmp_path / "out").iterdir()) == ["OT"] * 3 + ["SR"]


@pytest.mark.parametrize(
    ("command", "unwanted"),
    [
        ("route", ["openvino", "cv2", "sqlalchemy", "celery", "torch"]),
        ("analyze", ["torch", "training", "scipy", "openvino_telemetry"]),
    ],
)
def test_commands_load_only_what_they_need(tmp_path, command, unwanted):
    arguments = ["-X", "importtime", "-m", "hilum", command, save([film()], tmp_path), "--json"]
    result = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "pydicom" in imported
    assert imported.isdisjoint(unwanted)


def test_a_folder_or_a_link_that_cannot_be_read_is_named(tmp_path, monkeypatch):
    (locked := tmp_path / "locked").mkdir()
    (link := tmp_path / "link").symlink_to("nowhere")
    scandir = os.scandir

    def guarded(folder):  # root may read anything
        if folder == str(locked):
            raise PermissionError(errno.EACCES, "Permission denied", folder)
        return scandir(folder)

    monkeypatch.setattr(os, "scandir", guarded)
    assert [entry["reason"] for entry in hilum_json("route", tmp_path)] == [
        f"{link}: it cannot be read: No such file or directory",
        f"{locked}: it cannot be read: Permission denied",
    ]
