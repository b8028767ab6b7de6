"""Make one film look like another patient's, on another machine."""

import math

import cv2
import numpy as np

from worker.arrays import Array
from worker.cxr.preprocess import SIZE, standardise

_ROWS, _COLUMNS = np.mgrid[:SIZE, :SIZE].astype(np.float32) - SIZE / 2


def reposition(rng: np.random.Generator, *images: Array, bend: float = 0.0, zoom: float = 1.0) -> list[Array]:
    """Shift, turn and scale the images alike. `bend`, in pixels, also reshapes the organs."""
    cosine, sine = math.cos(angle := rng.normal(0, 0.07)), math.sin(angle)
    across, down = (np.exp(rng.uniform(-0.22, 0.2) + rng.uniform(-0.08, 0.08, 2)) / zoom).tolist()
    x = (_COLUMNS * cosine - _ROWS * sine) * across + SIZE * rng.uniform(0.43, 0.57) + bend * _smooth(rng, 5)
    y = (_COLUMNS * sine + _ROWS * cosine) * down + SIZE * rng.uniform(0.43, 0.57) + bend * _smooth(rng, 4)
    return [cv2.remap(image, x, y, cv2.INTER_LINEAR) for image in images]


def retone(rng: np.random.Generator, film: Array) -> Array:
    """Another tone curve, edge enhancement, shading and noise."""
    tones = np.cumsum(np.exp(rng.normal(0, 0.4, 6)))
    curve = np.interp(np.linspace(0, 1, 256) ** np.exp(rng.normal(0, 0.35)), np.linspace(0, 1, 6), tones / tones[-1])
    film = cv2.LUT(cv2.convertScaleAbs(film, alpha=255), curve.astype(np.float32))
    detail = film - cv2.GaussianBlur(film, (0, 0), rng.uniform(0.6, 4))
    film = film + rng.uniform(-0.6, 1.2) * detail + 0.05 * _smooth(rng, 3)
    return standardise(film + rng.uniform(0, 0.02) * rng.standard_normal(film.shape, np.float32))


def obscure(rng: np.random.Generator, film: Array) -> Array:
    """Add what a ward film has and a screening film lacks: opacities, wires and devices."""
    haze = np.clip(_smooth(rng, int(rng.integers(4, 10))), 0, 1) * rng.uniform(0, 0.85)
    film = film + haze * np.clip(np.percentile(film, 75) - film, 0, None)
    metal = np.zeros((SIZE, SIZE), np.float32)
    for _ in range(rng.integers(0, 4)):
        wire = cv2.resize(rng.uniform(0, SIZE, (4, 2)), (2, 40), interpolation=cv2.INTER_CUBIC)
        cv2.polylines(metal, [wire.astype(np.int32)], False, rng.uniform(0.1, 0.4))
    if rng.random() < 0.2:
        cv2.circle(metal, rng.integers(40, SIZE - 40, 2).tolist(), int(rng.integers(4, 16)), 0.5, -1)
    obscured: Array = np.clip(film + metal, 0, 1)
    return obscured


def _smooth(rng: np.random.Generator, cells: int) -> Array:
    coarse = rng.standard_normal((cells, cells), np.float32)
    return cv2.resize(coarse, (SIZE, SIZE), interpolation=cv2.INTER_CUBIC)


def reframe(rng: np.random.Generator, film: Array) -> Array:
    """Another collimation and resolution, so that neither tells which set a film came from."""
    if rng.random() < 0.4:
        coarse = int(rng.integers(int(SIZE * 0.4), int(SIZE * 0.8)))
        film = cv2.resize(cv2.resize(film, (coarse, coarse), interpolation=cv2.INTER_AREA), (SIZE, SIZE))
    top, left, bottom, right = rng.integers(SIZE // 9, size=4) * (rng.random(4) < 0.35)
    inside = np.s_[top : SIZE - bottom, left : SIZE - right]
    framed = np.full_like(film, rng.random() < 0.1)
    framed[inside] = film[inside]
    return framed
