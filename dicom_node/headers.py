"""The facts in an object's header that routing and the pipelines decide on. No pixel is decoded here."""

import re
import zlib
from dataclasses import dataclass
from datetime import date, datetime
from functools import lru_cache
from typing import Any, BinaryIO

from pydicom import uid
from pydicom.datadict import keyword_dict

from dicom_node import patients
from dicom_node.attributes import frame_group, items, number, parse_date, text, utc_offset
from dicom_node.errors import BadObject
from dicom_node.geometry import frame_geometry
from dicom_node.outline import Excerpt, Outline, read_outline

CUT_SHORT = "the file is truncated: it ends before its pixel data does"
NO_PIXELS = "the image has no pixel data"
MOST_FRAMES = 10_000  # in an object, and in a CT series
MOST_PIXELS = 8192 * 8192  # in a frame
MOST_CT_PIXELS = 2048 * 2048
_LONGEST_UID = 256  # the standard allows 64, and some de-identifiers overshoot
DECODABLE = frozenset(
    [
        *uid.UncompressedTransferSyntaxes,
        *uid.JPEGTransferSyntaxes,
        *uid.JPEGLSTransferSyntaxes,
        uid.RLELossless,
    ]
) | (set(uid.JPEG2000TransferSyntaxes) - {uid.JPEG2000MC, uid.JPEG2000MCLossless})
_CT_CLASSES = (uid.CTImageStorage, uid.EnhancedCTImageStorage, uid.LegacyConvertedEnhancedCTImageStorage)
# All that `_describe` can see.
_DESCRIBING = tuple(keyword_dict[keyword] for keyword in (
    "BodyPartExamined", "Columns", "ConvolutionKernel", "ImageType", "ImagesInAcquisition", "Manufacturer",
    "MediaStorageSOPClassUID", "Modality", "NumberOfFrames", "NumberOfSeriesRelatedInstances", "PatientAge",
    "PatientBirthDate", "PatientID", "PerFrameFunctionalGroupsSequence", "ProtocolName", "RescaleType", "Rows",
    "SOPClassUID", "SamplesPerPixel", "SeriesDescription", "SeriesInstanceUID", "SharedFunctionalGroupsSequence",
    "SliceThickness", "SpecificCharacterSet", "StationName", "StudyDate", "StudyDescription", "StudyInstanceUID",
    "TransferSyntaxUID", "ViewCodeSequence", "ViewPosition", "ManufacturerModelName", "StudyTime",
    "TimezoneOffsetFromUTC", *patients.KEYWORDS,
))  # fmt: skip
_IN_A_YEAR = {"M": 12, "W": 52, "D": 365}


@dataclass(frozen=True)
class Plane:
    """An axial CT frame."""

    frame: int | None  # from 1, in a multi-frame object
    position: float
    acquisition: int
    patient: int = 0  # a checksum of the patient ID, to tell two patients apart


@dataclass(frozen=True)
class Header:
    study_uid: str
    series_uid: str
    sop_uid: str
    sop_class_uid: str = ""
    modality: str = ""
    manufacturer: str = ""
    station: str = ""
    image_type: str = ""
    study_description: str = ""
    series_description: str = ""
    protocol: str = ""
    body_part: str = ""
    view: str = ""
    kernel: str = ""
    unit: str = ""  # of the rescaled values
    colour: bool = False
    thickness_mm: float | None = None
    has_geometry: bool = False
    axial: bool = False
    expected_frames: int | None = None
    age_years: float | None = None
    study_date: date | None = None
    studied_by: float | None = None  # the latest moment that the study's date and time can mean
    model: str = ""
    patient: patients.Patient = patients.Patient()  # noqa: RUF009 - it is frozen
    defect: str = ""  # why the pixels cannot be read, where the header already shows it

    @property
    def scanner(self) -> str:
        """Without its software's version, so that an upgrade is compared with what went before."""
        return " ".join(filter(None, (self.station, self.manufacturer, self.model)))[:200] or "unknown"

    @property
    def sop_class_name(self) -> str:
        return uid.UID(self.sop_class_uid).name


def read_header(file: BinaryIO) -> tuple[Header, list[Plane]]:
    dataset = read_outline(file)
    sop_uid = _uid(dataset, "SOPInstanceUID")
    if keyword_dict["PerFrameFunctionalGroupsSequence"] in dataset.elements:  # too large to remember
        shared, frames, patient = _describe(dataset)
    else:
        shared, frames, patient = _describe_again(dataset.excerpt(_DESCRIBING))
    planes, has_geometry = _axial_planes(dataset, frames, patient) if shared.modality == "CT" else ([], False)
    own: dict[str, Any] = {"sop_uid": sop_uid, "has_geometry": has_geometry, "axial": bool(planes)}
    return Header(**vars(shared) | own), planes


def read_whole(file: BinaryIO) -> tuple[Header, list[Plane]]:
    """The sender may still have the whole of a truncated object, so that is refused. Other defects are reported."""
    header, planes = read_header(file)
    if header.defect == CUT_SHORT:
        raise BadObject(CUT_SHORT)
    return header, planes


@lru_cache(maxsize=32)
def _describe_again(excerpt: Excerpt) -> tuple[Header, int, int]:
    return _describe(Outline.of(excerpt))


def _describe(dataset: Outline) -> tuple[Header, int, int]:
    """What the images of a series have in common, with the number of frames and `Plane.patient`."""
    study_uid, series_uid = _uid(dataset, "StudyInstanceUID"), _uid(dataset, "SeriesInstanceUID")
    sop_class = _sop_class(dataset)
    frames, defect = _count(dataset, "NumberOfFrames") or 1, pixel_defect(dataset)
    if frames > MOST_FRAMES:
        defect, frames = f"the object is over the limit of {MOST_FRAMES:,} frames", 1
    expected = _count(dataset, "NumberOfSeriesRelatedInstances") or _count(dataset, "ImagesInAcquisition")
    views = [text(item, "CodeMeaning") for item in items(dataset, "ViewCodeSequence")]
    thickness = number(frame_group(dataset, 1, "PixelMeasuresSequence"), "SliceThickness")
    header = Header(
        study_uid=study_uid,
        series_uid=series_uid,
        sop_uid="",
        sop_class_uid=sop_class,
        modality=_modality(dataset),
        manufacturer=text(dataset, "Manufacturer"),
        station=text(dataset, "StationName"),
        image_type=text(dataset, "ImageType").upper(),
        study_description=text(dataset, "StudyDescription"),
        series_description=text(dataset, "SeriesDescription"),
        protocol=text(dataset, "ProtocolName"),
        body_part=text(dataset, "BodyPartExamined"),
        view=text(dataset, "ViewPosition") or " ".join(views),
        kernel=text(frame_group(dataset, 1, "CTReconstructionSequence"), "ConvolutionKernel"),
        unit=text(frame_group(dataset, 1, "PixelValueTransformationSequence"), "RescaleType").upper(),
        colour=number(dataset, "SamplesPerPixel") == 3,
        thickness_mm=thickness if thickness and thickness > 0 else None,
        expected_frames=frames if frames > 1 else expected,
        age_years=_age(dataset),
        study_date=_date(dataset, "StudyDate"),
        studied_by=_studied_by(dataset),
        model=text(dataset, "ManufacturerModelName"),
        patient=patients.read_patient(dataset),
        defect=defect,
    )
    return header, frames, zlib.crc32(text(dataset, "PatientID").encode(errors="replace")) >> 1


def _uid(dataset: Outline, keyword: str) -> str:
    if not (value := text(dataset, keyword)):
        raise BadObject(f"{keyword} is missing, or the header is truncated")
    if len(value) > _LONGEST_UID:
        raise BadObject(f"{keyword} is over the limit of {_LONGEST_UID} characters")
    return value


def _sop_class(dataset: Outline) -> str:
    return text(dataset, "SOPClassUID") or text(dataset, "MediaStorageSOPClassUID")


def _modality(dataset: Outline) -> str:
    return text(dataset, "Modality").upper() or ("CT" if _sop_class(dataset) in _CT_CLASSES else "")


def _count(dataset: Outline, keyword: str) -> int | None:
    stated = number(dataset, keyword) or 0
    return int(stated) if stated >= 1 else None


def _axial_planes(dataset: Outline, frames: int, patient: int) -> tuple[list[Plane], bool]:
    numbers: list[int | None] = list(range(1, frames + 1)) if frames > 1 else [None]
    placed = [(frame, found) for frame in numbers if (found := frame_geometry(dataset, frame))]
    axial = [
        Plane(frame, found.position, _acquisition(dataset, frame), patient) for frame, found in placed if found.axial
    ]
    return [] if "LOCALIZER" in text(dataset, "ImageType").upper() else axial, bool(placed)


def _acquisition(dataset: Outline, frame: int | None) -> int:
    own = number(frame_group(dataset, frame, "FrameContentSequence"), "FrameAcquisitionNumber")
    return int(own or number(dataset, "AcquisitionNumber") or 0) % 2**31


def pixel_defect(dataset: Outline) -> str:
    """What is wrong with the pixels, if anything."""
    syntax = dataset.syntax
    if syntax not in DECODABLE:
        name = "private or unknown" if syntax.name == syntax else syntax.name
        return f"hilum has no decoder for the transfer syntax {syntax if syntax.is_valid else 'given'} ({name})"
    if not dataset.whole:
        return CUT_SHORT
    most = MOST_CT_PIXELS if _modality(dataset) == "CT" else MOST_PIXELS
    if (_count(dataset, "Rows") or 0) * (_count(dataset, "Columns") or 0) > most:
        return f"the image is over the limit of {most:,} pixels"
    return "" if dataset.has_pixels else NO_PIXELS


def _date(dataset: Outline, keyword: str) -> date | None:
    return parse_date(text(dataset, keyword))


def _studied_by(dataset: Outline) -> float | None:
    """A scanner with a flat clock battery says 1970 or 1980, and its study is no prior."""
    if not (day := _date(dataset, "StudyDate")) or not 1980 < day.year < 3000:
        return None
    clock = re.match(r"([01]\d|2[0-3])([0-5]\d){0,2}", text(dataset, "StudyTime").replace(":", ""))
    digits = clock[0] if clock else ""
    latest = datetime.fromisoformat(f"{day}T{digits}{'235959'[len(digits) :]}")
    return latest.replace(tzinfo=utc_offset(dataset)).timestamp()


def _age(dataset: Outline) -> float | None:
    """De-identifiers write `000Y` for an age that they have removed, so that one is unknown."""
    stated = re.fullmatch(r"(\d{1,3}) ?([A-Z]?)[A-Z]*", text(dataset, "PatientAge").upper())
    if stated and (int(stated[1]) or stated[2] in _IN_A_YEAR):
        return int(stated[1]) / _IN_A_YEAR.get(stated[2], 1)
    born = _date(dataset, "PatientBirthDate")
    examined = _date(dataset, "StudyDate") or date.today()
    if born is None or born > examined:
        return None
    return examined.year - born.year - ((examined.month, examined.day) < (born.month, born.day))
