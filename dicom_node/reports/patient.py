"""Put a result under the patient and study of its source."""

import re

from pydicom import Dataset

from dicom_node.attributes import parse_date
from dicom_node.reports import verbatim
from dicom_node.reports.charset import character_set

# An identifier that breaks its VR's rules is still the one that the PACS files the study under.
_IDENTIFIERS = (
    "PatientName",
    "PatientID",
    "StudyInstanceUID",
    "StudyID",
    "AccessionNumber",
    "ReferringPhysicianName",
)
_OPTIONAL = (
    "IssuerOfPatientID",
    "IssuerOfPatientIDQualifiersSequence",
    "IssuerOfAccessionNumberSequence",
    "StudyDescription",
)
_TIME = re.compile(rb"([01]\d|2[0-3])([0-5]\d([0-5]\d(\.\d{1,6})?)?)?")


def under_patient_and_study(source: Dataset, draft: Dataset) -> Dataset:
    result = verbatim.blank(character_set(source))
    result.update(draft)
    for keyword in _IDENTIFIERS:
        verbatim.write(result, keyword, verbatim.read(source, keyword))
    for keyword in _OPTIONAL:
        verbatim.copy(source, result, keyword)
    for keyword, valid_or_empty in (
        ("PatientBirthDate", _date),
        ("PatientSex", _sex),
        ("StudyDate", _date),
        ("StudyTime", _time),
    ):
        verbatim.write(result, keyword, valid_or_empty(verbatim.read(source, keyword).strip()))
    return result


def _date(value: bytes) -> bytes:
    day = parse_date(value.decode("latin-1"))
    return f"{day:%Y%m%d}".encode() if day and 1000 <= day.year < 3000 else b""


def _time(value: bytes) -> bytes:
    digits = value.replace(b":", b"")
    return digits if _TIME.fullmatch(digits) else b""


def _sex(value: bytes) -> bytes:
    return value.upper() if value.upper() in (b"M", b"F", b"O") else b""
