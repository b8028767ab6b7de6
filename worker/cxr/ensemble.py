"""One radiograph bundle's networks, and the named inputs that they give its combiners."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from worker.arrays import Array
from worker.combiners import sigmoid
from worker.cxr.anatomy import Anatomy, measure
from worker.cxr.preprocess import ENHANCED_SETTINGS, SIZE, enhance, standardise
from worker.runtimes.choice import Loaded
from worker.runtimes.contract import Model

GATE, SEGMENTER, CLASSIFIERS = "gate", "segmenter", "classifiers"
ORGAN_LOGITS = "organ_logits"
FRONTAL, GATE_THRESHOLD = "frontal", 0.5
ONLY_PA = "the film is AP, and the model learnt from PA films alone"
_CLOSE_UP_MARGIN = 1.15
_CLOSEST = 0.72  # of the film's side


@dataclass(frozen=True)
class Reading:
    inputs: list[dict[str, Array]]  # for each finding
    heat: Array  # (findings, rows, columns)
    organs: Array | None = None  # lung and heart probabilities, where the bundle has a segmenter
    anatomy: Anatomy | None = None

    @property
    def failure(self) -> str:
        unmeasured = self.organs is not None and self.anatomy is None
        return "the heart and both lungs could not be outlined" if unmeasured else ""


def frontal_chance(gate: Loaded, square: Array) -> float:
    """That a standardised film shows an upright frontal chest."""
    return float(gate.models[GATE](square[None, None])[FRONTAL][0])


def read(loaded: Loaded, square: Array) -> Reading:
    return run_networks(loaded.models, loaded.bundle.manifest.members, prepared(loaded, square))


def prepared(loaded: Loaded, square: Array) -> Array:
    """A standardised film, as this bundle's networks were shown theirs."""
    return enhance(square) if loaded.bundle.manifest.preprocessing == ENHANCED_SETTINGS else square


def run_networks(models: Mapping[str, Model], members: Sequence[str], square: Array) -> Reading:
    answers = {name: rows[0] for name, rows in models[CLASSIFIERS](square[None, None]).items()}
    logits, heat = answers.pop("logits"), answers.pop("heat")
    organs = _outline(models[SEGMENTER], square) if SEGMENTER in models else None
    if anatomy := None if organs is None else measure(*organs):
        answers |= {name: np.asarray(value) for name, value in anatomy.features().items()}
    return Reading([dict(zip(members, row, strict=True)) | answers for row in logits], heat, organs, anatomy)


def organ_chances(logits: Array) -> Array:
    """A segmenter's maps, at the film's size."""
    return sigmoid(np.stack([cv2.resize(organ, (SIZE, SIZE)) for organ in logits]))


def _outline(segmenter: Model, square: Array) -> Array:
    """Lung and heart probabilities: the mean of a look at the whole film and a closer one at the thorax."""
    whole = organ_chances(segmenter(square[None, None])[ORGAN_LOGITS][0])
    left, top, width, height = cv2.boundingRect((whole.max(axis=0) > 0.5).astype(np.uint8))
    side = round(np.clip(max(width, height) * _CLOSE_UP_MARGIN, _CLOSEST * SIZE, SIZE))
    x, y = (int(np.clip(middle - side // 2, 0, SIZE - side)) for middle in (left + width // 2, top + height // 2))
    window = np.s_[y : y + side, x : x + side]
    close_up = standardise(cv2.resize(square[window], (SIZE, SIZE), interpolation=cv2.INTER_CUBIC))
    for organ, closer in zip(whole, organ_chances(segmenter(close_up[None, None])[ORGAN_LOGITS][0]), strict=True):
        organ[window] = 0.4 * organ[window] + 0.6 * cv2.resize(closer, (side, side), interpolation=cv2.INTER_AREA)
    return whole
