"""Outline the heart on a CT, and measure it where it is largest."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from worker.arrays import Array
from worker.ctpa.preprocess import CtSlice, Field
from worker.ctpa.survey import search_area
from worker.runtimes.contract import Model

HEART = "heart"  # the graph, and its output
SIZE, PIXEL_MM = 224, 1.5
SETTINGS: dict[str, float | list[float]] = {"size": SIZE, "pixel_mm": PIXEL_MM}
_MOST_SLICES = 10


@dataclass(frozen=True)
class Outline:
    field: Field
    votes: Array  # (members, rows, columns) of bool, within the hull of the lungs
    mask: Array  # the largest part of their majority

    def measurements(self) -> dict[str, float]:
        return {
            "heart_width_mm": round(cv2.boundingRect(self.mask)[2] * PIXEL_MM),
            "heart_area_cm2": round(int(self.mask.sum()) * PIXEL_MM**2 / 100),
        }


def field_at(centre: tuple[float, float]) -> Field:
    return Field(centre, (SIZE, SIZE), PIXEL_MM)


def candidates(lung_areas: Sequence[float]) -> list[int]:
    """A few slices where the lungs are wide. Below those, the liver would be taken for the heart."""
    wide = np.flatnonzero(np.array(lung_areas) >= 0.75 * max(lung_areas))
    return [int(part[0]) for part in np.array_split(wide, min(len(wide), _MOST_SLICES))]


def outline(model: Model, sources: Sequence[CtSlice], centres: Sequence[tuple[float, float]]) -> list[Outline]:
    fields = list(map(field_at, centres))
    batch = np.stack([field.sample(source) for field, source in zip(fields, sources, strict=True)])
    return list(map(_outline, model(batch[:, None])[HEART] > 0.5, fields, sources, strict=True))


def _outline(votes: Array, field: Field, source: CtSlice) -> Outline:
    votes = votes & search_area(source, field)
    majority = (votes.mean(axis=0) > 0.5).astype(np.uint8)
    parts, _ = cv2.findContours(cv2.medianBlur(majority, 7), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    largest = sorted(parts, key=cv2.contourArea)[-1:]
    return Outline(field, votes, cv2.drawContours(np.zeros_like(majority), largest, -1, (1,), cv2.FILLED))
