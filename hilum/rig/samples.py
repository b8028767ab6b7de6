"""Studies to send: a real chest film, and a CTPA phantom."""

from collections.abc import Callable, Iterable, Iterator
from datetime import date
from importlib.resources import files
from pathlib import Path

from pydicom import Dataset
from pydicom.uid import CTImageStorage, generate_uid

from worker.arrays import Array
from worker.phantom import HEIGHTS_MM, PIXEL_MM, SIZE, phantom_slice

_INTERCEPT = -1024


def write_samples(folder: Path) -> None:
    chest_film().copy_into(save(phantom_series(HEIGHTS_MM), folder))


def save(images: Iterable[Dataset], folder: Path) -> Path:
    """Under names that sort in the order given."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, image in enumerate(images):
        image.save_as(folder / f"{number:05}-{image.SOPInstanceUID}", enforce_file_format=True)
    return folder


def chest_film() -> Path:
    """From the package's own files: pydicom's lookup would try to download it."""
    return Path(str(files("data_store") / "data" / "RG1_UNCR.dcm"))


def phantom_series(heights: Array, draw: Callable[[float], Array] = phantom_slice) -> Iterator[Dataset]:
    """One new study. `draw` gives the Hounsfield units at a height in millimetres."""
    study, series, frame_of_reference = (generate_uid(None) for _ in range(3))
    for number, height in enumerate(heights.tolist(), start=1):
        image = Dataset()
        image.SOPClassUID, image.Modality, image.ImageType = CTImageStorage, "CT", ["ORIGINAL", "PRIMARY", "AXIAL"]
        image.PatientName, image.PatientID, image.PatientAge = "PHANTOM^NOT A PATIENT", "PHANTOM", "050Y"
        image.StudyDescription, image.SeriesDescription = "CTPA PHANTOM (generated)", "Phantom, not a patient"
        image.StudyInstanceUID, image.SeriesInstanceUID, image.FrameOfReferenceUID = study, series, frame_of_reference
        image.StudyDate, image.SeriesNumber, image.InstanceNumber = f"{date.today():%Y%m%d}", 1, number
        image.ImagePositionPatient = [*[round(-SIZE / 2 * PIXEL_MM, 3)] * 2, round(float(height), 3)]
        image.ImageOrientationPatient = [1, 0, 0, 0, 1, 0]
        image.PixelSpacing, image.SliceThickness = [PIXEL_MM, PIXEL_MM], round(float(abs(heights[1] - heights[0])), 3)
        image.RescaleSlope, image.RescaleIntercept = 1, _INTERCEPT
        image.set_pixel_data((draw(height) - _INTERCEPT).clip(0, 4095).astype("uint16"), "MONOCHROME2", 12)
        image.SOPInstanceUID = generate_uid(None)
        yield image
