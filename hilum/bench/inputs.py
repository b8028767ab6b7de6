"""What the measures send."""

from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path

import cv2
import numpy as np
from pydicom import Dataset, dcmread
from pydicom.uid import generate_uid

from dicom_node.errors import CannotStart
from dicom_node.findings import Pipeline
from hilum.rig.samples import chest_film, phantom_series
from hilum.tree import read_tree
from worker.phantom import HEIGHTS_MM

FEWEST_SLICES = 61  # of a phantom that can be analysed
_FILM_PIXELS = 3000  # a 43 cm detector at 143 µm


def phantom(slices: int) -> Iterator[Dataset]:
    return phantom_series(np.linspace(HEIGHTS_MM[-1], HEIGHTS_MM[0], slices))


def own_ctpa(root: Path) -> list[Dataset]:
    for group, route in read_tree(root, quiet=True).routed():
        if route.pipeline is Pipeline.CTPA:
            return [dcmread(path, force=True) for path, _ in group.images.values()]
    raise CannotStart(f"{root} holds no CTPA; `hilum route` says why")


def full_size_film() -> Dataset:
    film = dcmread(chest_film())
    pixels = cv2.resize(film.pixel_array, (_FILM_PIXELS, _FILM_PIXELS))
    film.set_pixel_data(pixels, film.PhotometricInterpretation, film.BitsStored)
    return film


def as_new_study(images: Sequence[Dataset], day: date | None = None) -> Sequence[Dataset]:
    """In place."""
    study, series = generate_uid(None), generate_uid(None)
    for image in images:
        image.StudyInstanceUID, image.SeriesInstanceUID, image.SOPInstanceUID = study, series, generate_uid(None)
        image.StudyDate = f"{day or date.today():%Y%m%d}"
    return images
