"""A labelled radiograph's pixels, read as the worker reads them."""

from pathlib import Path

import cv2
import numpy as np

from dicom_node.errors import NotAnalysable
from training.data.examples import Example
from training.errors import DataError
from worker.arrays import Array
from worker.cxr.film import read_film
from worker.cxr.preprocess import SIZE, standardise
from worker.pixels import read_image

_PICTURES = frozenset({".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff"})


def is_picture(path: Path) -> bool:
    return path.suffix.casefold() in _PICTURES


def read_square(example: Example) -> Array:
    """The standardised film."""
    try:
        return standardise(
            _grey(example, example.path) if is_picture(example.path) else read_film(read_image(example.path))
        )
    except NotAnalysable as error:
        raise DataError(f"{example.origin}: {error}") from error


def read_organs(example: Example) -> Array:
    """(SIZE, SIZE, 2): how much of each pixel is lung, and heart, from 0 to 255."""
    assert example.mask
    if (mask := _grey(example, example.mask)).max() > 2:
        raise DataError(f"{example.origin}: {example.mask} must hold 1 for lung, 2 for heart and 0 elsewhere")
    return _squeezed(np.dstack([mask == 1, mask == 2]))


def read_lesions(example: Example) -> Array:
    """(SIZE, SIZE): how much of each pixel is marked as tuberculosis, from 0 to 255."""
    assert example.tuberculosis_mask
    if not (mask := _grey(example, example.tuberculosis_mask) > 0).any():
        raise DataError(f"{example.origin}: {example.tuberculosis_mask} marks nothing")
    return _squeezed(mask)


def _squeezed(mask: Array) -> Array:
    return cv2.resize(mask.astype(np.uint8) * 255, (SIZE, SIZE), interpolation=cv2.INTER_AREA)


def _grey(example: Example, path: Path) -> Array:
    if (image := cv2.imread(str(path), cv2.IMREAD_ANYDEPTH)) is None:
        raise DataError(f"{example.origin}: {path} is not a picture that can be read")
    return image
