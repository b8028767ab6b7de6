"""From a radiograph's grey values to the networks' input. Training uses this too."""

import cv2
import numpy as np

from worker.arrays import Array

SIZE = 256
_PERCENTILES = [1.0, 99.0]
SETTINGS: dict[str, float | list[float]] = {"size": SIZE, "percentiles": _PERCENTILES}
_CLIP_LIMIT, _TILES = 2.0, 8
ENHANCED_SETTINGS = SETTINGS | {"clahe": [_CLIP_LIMIT, _TILES]}


def standardise(film: Array, size: int = SIZE) -> Array:
    """Squeeze a film (bone bright) into a square of values from 0 to 1.

    Squeezing keeps every horizontal ratio. Percentiles set the range, so that bit depth, exposure
    and burned-in markers do not.
    """
    square = cv2.resize(film.astype(np.float32, copy=False), (size, size), interpolation=cv2.INTER_AREA)
    low, high = np.percentile(square, _PERCENTILES)
    stretched: Array = np.clip((square - low) / max(high - low, 1e-6), 0, 1)
    return stretched.astype(np.float32)


def enhance(square: Array) -> Array:
    """A standardised film after smoothing and CLAHE, and inverted if its background is white."""
    grey = cv2.GaussianBlur(cv2.convertScaleAbs(square, alpha=255), (3, 3), 0)
    if _has_white_background(grey):
        grey = 255 - grey
    return cv2.createCLAHE(_CLIP_LIMIT, (_TILES, _TILES)).apply(grey).astype(np.float32) / 255


def _has_white_background(grey: Array) -> bool:
    """The air above the shoulders is bright, and the spine dark. Otsu's split is k-means with two classes, exactly."""
    _, bright = cv2.threshold(grey, 0, 1, cv2.THRESH_OTSU)
    edge, middle = len(grey) // 8, len(grey) // 2
    corners, spine = bright[:edge, np.r_[:edge, -edge:0]], bright[middle:, middle - edge // 2 : middle + edge // 2]
    return bool(corners.mean() > 0.5 > spine.mean())
