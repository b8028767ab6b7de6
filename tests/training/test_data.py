"""Label tables as people save them, and the published layouts."""

import cv2
import numpy as np
import pytest
from scipy.io import savemat

from tests.studies import film
from tests.training import drawn
from training.data.examples import Example, Side, hold_out
from training.data.images import read_lesions, read_square
from training.data.layouts import read_examples
from training.data.scans import read_scan
from training.errors import DataError

CLEAN = "file,patient,cardiomegaly,age,sex,cardiothoracic_ratio\na.png,007,1,61,M,0.58\nb.png,12,0,45,F,\n"


def pictures(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(folder / name), np.eye(8, dtype="uint8"))


def read(folder, text, encoding="utf-8"):
    pictures(folder, "images/a.png", "images/b.png")
    (folder / "labels.csv").write_bytes(text.encode(encoding))
    return read_examples([folder])


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        "sep=;\n" + CLEAN.replace(",", ";").replace("0.58", "0,58"),
        "Chest audit, 2026\n,,,\n\n" + CLEAN.replace("\nb", "\n,,,,,\n\nb") + ",,,,,\n",
        "File Name,Patient ID,Cardiomegaly,Age,Gender,CTR,\n"
        'IMAGES\\A.PNG,7,Yes,061Y,male,5.8E-01,\n"b",12.0,FALSE,45.0,f,N/A,',
        CLEAN + "a.png,007,1,61,M,0.58\n",
    ],
)
def test_a_table_reads_alike_however_it_was_saved(tmp_path, text):
    assert [(e.path.name, e.patient, e.labels, e.age, e.sex, e.ratio) for e in read(tmp_path, text)] == [
        ("a.png", "00000007", {"cardiomegaly": True}, 61, "M", 0.58),
        ("b.png", "00000012", {"cardiomegaly": False}, 45, "F", None),
    ]


def test_windows_accents_do_no_harm_and_utf_16_is_named(tmp_path):
    patients = [example.patient for example in read(tmp_path, "file;patient\na.png;é\nb.png;è\n", "cp1252")]
    assert len(set(patients)) == 2
    with pytest.raises(DataError, match=r"row 2: .* save the table as CSV in UTF-8"):
        read(tmp_path, "file;patient\nü.png;1", "cp1252")
    with pytest.raises(DataError, match="save it as CSV in UTF-8"):
        read(tmp_path, CLEAN, "utf-16")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a.png,1,1,,train\n\nb.png,01,0,,test", "row 4: the patient is on the test side here, and .* train .* row 2"),
        ("c.png,1,1", "row 2: c.png is not in"),
        ("mages/a.png,1,1", "row 2: mages/a.png is not in"),
        ("a.png,1,1,normal", "row 2: it is both normal and pneumonia"),
        ("a.png,1,maybe", "row 2: unknown pneumonia label 'maybe'"),
        ("a.png,1,-1", "row 2: unknown pneumonia label '-1'"),
        ("a.png,1,?", r"row 2: unknown pneumonia label '\?'"),
        ("a.png,1,0.5", "row 2: unknown pneumonia label '0.5'"),
        ("a.png,1,,Pnuemonia", "row 2: unknown label 'Pnuemonia'"),
        ("a.png,1,0,Pneumonia", "row 2: it both lists pneumonia and denies it"),
        ("a.png,,1", "row 2: the patient is not given"),
        ("a.png,1\u200b2,1", "row 2: the patient's ID .* has a character that does not show"),
        ("a.png,1.23457E+11,1", "row 2: a spreadsheet has rounded"),
        ("a.png,1,1\na.png,1,0", "row 3: .*row 2 says something else"),
        ("a.png,1,1,,,0", "row 2: it has more cells than the header"),
        ("", "no rows below its header"),
    ],
)
def test_a_fault_is_named_with_its_row(tmp_path, rows, message):
    with pytest.raises(DataError, match=message):
        read(tmp_path, f"file,patient,pneumonia,findings,split\n{rows}")


def test_each_film_gets_its_own_mask_and_its_view_by_any_name(tmp_path):
    pictures(tmp_path, "1/cxr.png", "1/masks/cxr.png", "2/cxr.png", "2/masks/cxr.png", "3/cxr.png")
    examples = read(tmp_path, "file,patient,view\n1/cxr.png,1,AP supine\n2/cxr.png,2,left lateral\n3/cxr.png,3,pa")
    assert [example.mask for example in examples] == [tmp_path / "1/masks/cxr.png", tmp_path / "2/masks/cxr.png", None]
    assert [(one.view, one.is_frontal) for one in examples] == [("AP", True), ("LATERAL", False), ("PA", True)]


def test_dicom_headers_fill_in_what_a_table_leaves_out(tmp_path):
    film(PatientID="P1", PatientAge="070Y", PatientSex="F", ViewPosition="AP").save_as(tmp_path / "IM1")
    drawn.write_scan(tmp_path / "series", clot=True)
    chest, scan = read(tmp_path, "file,label\nIM1,TB\nseries,PE\n")
    assert (chest.patient, chest.age, chest.sex, chest.view, chest.is_ct) == ("p1", 70, "F", "AP", False)
    assert read_square(chest).shape == (256, 256)
    assert (scan.is_ct, scan.labels["pulmonary_embolism"], read_scan(scan).has_clot) == (True, True, None)


def test_chestx_ray14_keeps_its_official_split_and_says_nothing_of_tuberculosis_in_the_ill(tmp_path):
    pictures(tmp_path, "images_001/images/00000001_000.png", "images_002/images/00000002_000.png")
    (tmp_path / "test_list.txt").write_text("00000002_000.png\n")
    (tmp_path / "Data_Entry_2017_v2020.csv").write_text(
        "Image Index,Finding Labels,Follow-up #,Patient ID,Patient Age,Patient Gender,View Position,"
        "OriginalImage[Width,Height],OriginalImagePixelSpacing[x,y]\n"
        "00000001_000.png,Cardiomegaly|Pleural_Thickening,0,1,57,M,PA,2682,2749,0.143,0.143\n"
        "00000002_000.png,No Finding,0,2,80,F,AP,2500,2048,0.171,0.171\n"
    )
    [ill], [well] = hold_out(read_examples([tmp_path]))
    assert (ill.patient, ill.side, ill.data_set, well.view) == ("00000001", Side.TRAIN, "nih", "AP")
    assert ill.labels == {"cardiomegaly": True, "pleural_thickening": True, "normal": False}
    assert (well.labels["cardiomegaly"], well.labels["tuberculosis"]) == (False, False)


def test_shenzhen_and_montgomery_take_labels_from_names_and_people_from_readings(tmp_path):
    readings = {
        "ChinaSet_AllFiles/CHNCXR_0001_0": "male 45yrs\nnormal",
        "ChinaSet_AllFiles/CHNCXR_0400_1": "female 18month\nPTB",
        "MontgomerySet/MCUCXR_0104_1": "Patient's Sex: F \nPatient's Age: 027Y\ncavity",
    }
    for name, reading in readings.items():
        pictures(tmp_path, name.replace("/", "/CXR_png/") + ".png")
        (path := tmp_path / (name.replace("/", "/ClinicalReadings/") + ".txt")).parent.mkdir(exist_ok=True)
        path.write_text(reading)
    assert [(e.source, e.labels["tuberculosis"], e.sex, e.age) for e in read_examples([tmp_path])] == [
        ("shenzhen", False, "M", 45),
        ("shenzhen", True, "F", 1.5),
        ("montgomery", True, "F", 27),
    ]


def test_fumpe_masks_follow_the_files_even_from_the_head_to_the_feet(tmp_path):
    drawn.write_scan(tmp_path / "CT_scans" / "PAT001", True, drawn.HEIGHTS[::-1])
    (tmp_path / "GroundTruth").mkdir()
    savemat(tmp_path / "GroundTruth" / "PAT001.mat", {"Mask": np.dstack(drawn.clot_masks()[::-1]).astype("uint8")})
    [example] = read_examples([tmp_path])
    assert example.labels == {"pulmonary_embolism": True}
    assert np.array_equal(read_scan(example).clots, drawn.clot_masks())


def test_rsna_str_gives_each_slice_its_label(tmp_path):
    rows, ill = [], drawn.clot_masks().any(axis=(1, 2))
    for study, has_clot in (("6897fa9de148", ill), ("013358b540bb", ill * False)):
        drawn.write_scan(tmp_path / "train" / study / "2bfbb7fd2e8b", has_clot.any())
        place = {"StudyInstanceUID": study, "SeriesInstanceUID": "2bfbb7fd2e8b"}
        for number, clot in enumerate(has_clot, start=1):
            rows.append(
                place | {"SOPInstanceUID": f"D{number:04}", "pe_present_on_image": int(clot), "indeterminate": 0}
            )
    drawn.write_table(tmp_path / "train.csv", [*rows, rows[0] | {"StudyInstanceUID": "other", "indeterminate": 1}])
    positive, negative = read_examples([tmp_path])
    assert np.array_equal(read_scan(positive).has_clot, ill)
    assert (positive.labels["pulmonary_embolism"], negative.labels["pulmonary_embolism"]) == (True, False)


def test_the_public_sets_are_found_under_one_folder(shared_data):
    examples = read_examples([shared_data])
    assert {name: sum(e.data_set == name for e in examples) for name in {e.data_set for e in examples}} == {
        "nih": 2539,
        "wingspan": 200,
        "fumpe": 3,
        "heart": 2,
    }
    assert sum(example.labels.get("cardiomegaly", 0) for example in examples) == 178


def test_a_patient_is_on_one_side_of_a_split_however_much_data_there_is(tmp_path):
    examples = [Example(tmp_path, str(n), "", "") for n in np.random.default_rng(0).integers(300, size=1000)]
    rest, aside = ({example.patient for example in part} for part in hold_out(examples))
    assert not rest & aside
    assert 0.12 < len(aside) / len(rest | aside) < 0.28
    assert hold_out(examples[:200])[1] == [example for example in examples[:200] if example.patient in aside]


def test_a_tuberculosis_mask_needs_the_label_and_must_mark_something(tmp_path):
    cv2.imwrite(str(tmp_path / "empty.png"), np.zeros((8, 8), "uint8"))
    with pytest.raises(DataError, match="row 2: it has a tuberculosis_mask, but is not labelled with tuberculosis"):
        read(tmp_path, "file,patient,tb,TB mask\na.png,1,no,empty.png")
    [example] = read(tmp_path, "file,patient,tb,TB mask\na.png,1,yes,empty.png")
    with pytest.raises(DataError, match=r"row 2: .*empty\.png marks nothing"):
        read_lesions(example)


def test_a_clot_mask_that_cannot_be_reached_does_not_pass_for_no_clot(tmp_path):
    drawn.write_scans(tmp_path, {"a": True, "b": False})
    (tmp_path / "b.clot.npz").symlink_to("b.clot.npz")
    with pytest.raises(OSError, match=r"b\.clot\.npz"):
        read_examples([tmp_path])
