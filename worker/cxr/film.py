"""From a radiograph's stored values to the picture that a radiologist sees, with bone bright."""

import numpy as np
from pydicom import Dataset

from dicom_node.attributes import items, number, numbers, text, values
from dicom_node.errors import NotAnalysable
from worker.arrays import Array
from worker.pixels import decode, padding_mask

_COLOUR_TOLERANCE = 3.0  # mean levels between channels; chroma subsampling and a coloured marker stay under it
_MOST_CLIPPED = 0.6
_PADDING_GAP = 0.02  # of the picture's range


def read_film(dataset: Dataset) -> Array:
    """Modality LUT, then VOI, then one inversion, which PhotometricInterpretation alone decides."""
    stored, photometric = decode(dataset)
    if photometric == "PALETTE COLOR" or (stored.ndim == 3 and _is_coloured(stored)):
        raise NotAnalysable("the image is in colour, so it is not a radiograph")
    if stored.ndim == 3:
        stored = stored[..., 1]
    stored = _without_padding(stored, dataset, photometric)
    low, high = int(stored.min()), int(stored.max())
    if low == high:
        raise NotAnalysable("the image is blank: every pixel has one value")
    if stored.itemsize > 2:
        raise NotAnalysable("the image has more than 16 bits a pixel")
    # The tone curve is worked out once a value, not once a pixel.
    shifted = (stored - low).view(f"u{stored.itemsize}")  # signed values wrap round, and come out right
    curve = _tone_curve(np.arange(low, high + 1).astype(stored.dtype), dataset, shifted[::8, ::8])
    film: Array = (1 - curve if photometric == "MONOCHROME1" else curve)[shifted]
    return film


def _without_padding(stored: Array, dataset: Dataset, photometric: str) -> Array:
    """Padding becomes as dark as air. Some detectors name their saturated value, which is part of the picture."""
    padding = padding_mask(dataset, stored)
    if padding is None or padding.all() or not padding.any():
        return stored
    picture, padded = stored[~padding], stored[padding]
    low, high = int(picture.min()), int(picture.max())
    if max(int(padded.min()) - high, low - int(padded.max())) <= _PADDING_GAP * (high - low):
        return stored
    return np.where(padding, high if photometric == "MONOCHROME1" else low, stored)


def _is_coloured(rgb: Array) -> bool:
    return bool(np.ptp(rgb[::4, ::4], axis=2).mean() > _COLOUR_TOLERANCE)


def _tone_curve(stored: Array, dataset: Dataset, sample: Array) -> Array:
    """The VOI LUT if there is one, or else the first window; neither, if it would blank most of the film."""
    levels = _modality(stored.astype(np.float64), dataset)
    shown = _voi(levels, dataset)
    if np.isin(shown[sample], (shown.min(), shown.max())).mean() > _MOST_CLIPPED:
        shown = levels
    if not 0 < np.ptp(shown) < np.inf:
        raise NotAnalysable("the image is blank after its rescale or modality LUT")
    curve: Array = ((shown - shown.min()) / np.ptp(shown)).astype(np.float32)
    return curve


def _modality(stored: Array, dataset: Dataset) -> Array:
    if not items(dataset, "ModalityLUTSequence"):
        return stored * (number(dataset, "RescaleSlope") or 1.0) + (number(dataset, "RescaleIntercept") or 0.0)
    if (levels := _look_up(stored, dataset, "ModalityLUTSequence")) is None:
        raise NotAnalysable("the image's modality LUT is malformed")
    return levels


def _voi(levels: Array, dataset: Dataset) -> Array:
    """It only suggests how to view the film, so a malformed one is passed over."""
    if (shown := _look_up(levels, dataset, "VOILUTSequence")) is not None:
        return shown
    centre, width = number(dataset, "WindowCenter"), number(dataset, "WindowWidth")
    if centre is None or width is None or width <= 0:
        return levels
    offsets = (levels - centre) / width
    return np.tanh(2 * offsets) if text(dataset, "VOILUTFunction") == "SIGMOID" else np.clip(offsets, -0.5, 0.5)


def _look_up(levels: Array, dataset: Dataset, keyword: str) -> Array | None:
    """Through the sequence's first LUT. pydicom's own lookup wraps around on tables of 8-bit entries."""
    lut = next(iter(items(dataset, keyword)), Dataset())
    descriptor = [int(value) for value in numbers(lut, "LUTDescriptor")]
    if len(descriptor) != 3:
        return None
    count, first = descriptor[0] % 2**16 or 2**16, descriptor[1]
    if first >= 2**15 and (levels.min() < 0 or first + count > 2**16):
        first -= 2**16  # a negative value, written as US
    table = _entries(lut, count, little_endian=dataset.original_encoding[1] is not False)
    return table[np.rint(levels - first).clip(0, count - 1).astype(np.intp)] if len(table) >= count else None


def _entries(lut: Dataset, count: int, little_endian: bool) -> Array:
    match values(lut, "LUTData"):
        case [bytes(packed)] if len(packed) >= 2 * count:
            return np.frombuffer(packed, "<u2" if little_endian else ">u2", count).astype(np.float64)
        case [bytes(packed)] if numbers(lut, "LUTDescriptor")[2] == 8:
            return np.frombuffer(packed, np.uint8).astype(np.float64)
    return np.array(numbers(lut, "LUTData"))
