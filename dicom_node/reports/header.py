"""What the Structured Report and the heatmap have in common: whose they are, who made them and when.

highdicom's constructors reject, log or drop parts of real headers, and stamp the present time. So they are
given no patient, and `finished` fills in the rest.
"""

from highdicom.base import SOPClass
from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, SecondaryCaptureImageStorage

from dicom_node.attributes import utc_offset
from dicom_node.identity import IMPLEMENTATION_UID, IMPLEMENTATION_VERSION, NAME, VERSION
from dicom_node.reports.patient import under_patient_and_study
from dicom_node.reports.report import Report

PLACEHOLDER_UID = IMPLEMENTATION_UID


def warm_up() -> None:
    """Have highdicom load its tables of the standard now, so that the first result does not wait for it."""
    SOPClass(PLACEHOLDER_UID, PLACEHOLDER_UID, 1, PLACEHOLDER_UID, SecondaryCaptureImageStorage, 1, "OT")


def finished(draft: Dataset, report: Report, *more_times: tuple[str, str]) -> Dataset:
    """`more_times` are the IOD's own pairs of date and time keywords."""
    result = under_patient_and_study(report.source, draft)
    _sign(result)
    _date(result, report, more_times)
    result.file_meta = _file_meta(result)
    return result


def _sign(result: Dataset) -> None:
    result.Manufacturer = result.ManufacturerModelName = NAME
    result.SoftwareVersions = VERSION
    del result.ContributingEquipmentSequence  # highdicom's entry for itself holds the present time


def _date(result: Dataset, report: Report, more_times: tuple[tuple[str, str], ...]) -> None:
    issued = report.issued
    # One offset governs every time in an object (PS3.3 C.12.1.1.8), and the study's time is the source's.
    if offset := utc_offset(report.source):
        issued = issued.astimezone(offset)
        result.TimezoneOffsetFromUTC = f"{issued:%z}"
    common = [(f"{event}Date", f"{event}Time") for event in ("InstanceCreation", "Series", "Content")]
    for date_keyword, time_keyword in (*common, *more_times):
        setattr(result, date_keyword, f"{issued:%Y%m%d}")
        setattr(result, time_keyword, f"{issued:%H%M%S.%f}")


def _file_meta(result: Dataset) -> FileMetaDataset:
    meta = FileMetaDataset()
    meta.MediaStorageSOPClassUID = result.SOPClassUID
    meta.MediaStorageSOPInstanceUID = result.SOPInstanceUID
    meta.TransferSyntaxUID = ExplicitVRLittleEndian
    meta.ImplementationClassUID = IMPLEMENTATION_UID
    meta.ImplementationVersionName = IMPLEMENTATION_VERSION[:16]
    return meta
