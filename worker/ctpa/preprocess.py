"""From CT slices to the networks' input: a fixed field around the lungs. Training uses this too."""

from dataclasses import dataclass

import cv2
import numpy as np

from worker.arrays import Array

AIR_HU = -1000
WINDOW_CENTRE, WINDOW_WIDTH = 100, 700
PIXEL_MM = 0.75
FIELD = (320, 416)  # rows and columns: 240 × 312 mm
NEIGHBOURS_MM = (-4.0, -2.0, 0.0, 2.0, 4.0)
SETTINGS: dict[str, float | list[float]] = {
    "pixel_mm": PIXEL_MM,
    "field": list(FIELD),
    "neighbours_mm": list(NEIGHBOURS_MM),
}


@dataclass(frozen=True)
class CtSlice:
    hu: Array
    to_patient: Array  # 2 × 3, from (column, row, 1) to the patient's (x, y) in millimetres


@dataclass(frozen=True)
class Field:
    """A grid on the patient's own axes, so prone, turned and tilted scans all look supine and straight."""

    centre: tuple[float, float]
    shape: tuple[int, int] = FIELD
    pixel_mm: float = PIXEL_MM

    @property
    def to_patient(self) -> Array:
        left, top = np.array(self.centre) - (np.array(self.shape[::-1]) - 1) / 2 * self.pixel_mm
        return np.array([[self.pixel_mm, 0, left], [0, self.pixel_mm, top]])

    def halved(self) -> Field:
        """The grid of the networks' output."""
        return Field(self.centre, (self.shape[0] // 2, self.shape[1] // 2), 2 * self.pixel_mm)

    def to_source(self, source: CtSlice) -> Array:
        """2 × 3, from this grid's (column, row, 1) to the slice's."""
        matrix: Array = cv2.invertAffineTransform(source.to_patient) @ np.vstack([self.to_patient, (0, 0, 1)])
        return matrix

    def sample(self, source: CtSlice) -> Array:
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(source.hu, self.to_source(source), self.shape[::-1], flags=flags, borderValue=(AIR_HU,))

    def project(self, values: Array, source: CtSlice) -> Array:
        """Carry a map on this grid back onto the slice's pixels."""
        return cv2.warpAffine(values, self.to_source(source), source.hu.shape[::-1])


def window(hu: Array) -> Array:
    """From 0 to 1, as a CTPA is viewed."""
    return np.asarray(np.clip((hu - WINDOW_CENTRE) / WINDOW_WIDTH + 0.5, 0, 1))


def neighbours(positions: Array) -> Array:
    """For slices at ascending `positions`, the index of the nearest slice to each of NEIGHBOURS_MM."""
    # The nudge settles ties outwards, so that rounding in the positions cannot change the choice.
    wanted = positions[:, None] + np.array(NEIGHBOURS_MM) * 1.02
    indices: Array = np.searchsorted((positions[1:] + positions[:-1]) / 2, wanted)
    return indices
