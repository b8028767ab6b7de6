"""The networks for pneumonia and tuberculosis.

Both labels are scarce, so each network also learns ChestX-ray14's others, which describe the same shadows.
Where a film's tuberculosis is marked, it learns where, and that the rest of the film is no evidence.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from training.batches import Batch, stacked
from training.cxr.augment import reframe, reposition, retone
from training.cxr.films import Films
from training.data.examples import Example
from training.data.images import read_lesions
from training.data.labels import NIH_LABELS, NORMAL
from training.loop import forward
from training.networks import ImageNetEncoder, convolution
from worker.arrays import Array
from worker.cxr.preprocess import SIZE

MEMBERS = {"resnet18_tv": ("resnet18.tv_in1k", 4), "resnet18_a1": ("resnet18.a1_in1k", 4)}
PNEUMONIA, TUBERCULOSIS = FINDINGS = "pneumonia", "tuberculosis"
LABELS = (TUBERCULOSIS, NORMAL, *NIH_LABELS)
_FROZEN = ("conv1", "bn1", "layer1")  # tuning these would nearly double the time of a step
_SHARPNESS = 1.5  # of the pooling: 0 would be the mean of a map, and infinity its maximum
_BATCH = 24
_SCREENED_SHARE = 0.4
_MAP_WEIGHT = 8.0
_WEIGHTS = [1.0 if label == TUBERCULOSIS else 0.5 if label in (PNEUMONIA, NORMAL) else 0.25 for label in LABELS]


class Opacities(nn.Module):
    """A map of logits for each label."""

    def __init__(self, encoder: str, stages: int, pretrained: bool) -> None:
        super().__init__()
        self.encoder = ImageNetEncoder(encoder, stages, 1, pretrained)
        for name in _FROZEN:
            self.encoder.body.get_submodule(name).requires_grad_(False)
        self.head = nn.Sequential(
            convolution(self.encoder.widths[-1], 128), nn.Dropout2d(0.1), nn.Conv2d(128, len(LABELS), 1)
        )

    def forward(self, film: Tensor) -> Tensor:
        return torch.as_tensor(self.head(self.encoder(film * 4 - 2)[-1])) - 2


def pool(maps: Tensor) -> Tensor:
    cells = maps.flatten(-2)
    return ((cells * _SHARPNESS).softmax(-1) * cells).sum(-1)


@dataclass(frozen=True)
class Lessons:
    films: Films
    labels: Array  # (films, LABELS); NaN where unknown
    offsets: Array  # likewise; added to the logits in training
    odds: Array  # of drawing each film
    lesions: dict[int, Array]  # of the films whose tuberculosis is marked


def lessons_from(films: Films, examples: Sequence[Example]) -> Lessons:
    labels = np.array([[example.labels.get(name, np.nan) for name in LABELS] for example in examples], np.float32)
    sources = np.array([example.source for example in examples])
    odds = np.where(labels[:, LABELS.index(PNEUMONIA)] == 1, 3.0, 1.0) * np.where(
        labels[:, LABELS.index(NORMAL)] == 1, 1, 1.5
    )
    for source in set(sources):
        odds[sources == source] /= (sources == source).sum() ** 0.25
    # A fixed share of each batch comes from the sources that have tuberculosis, alike from each class of each.
    screened = np.isin(sources, sources[labels[:, 0] == 1])
    _, group, sizes = np.unique(sources + labels[:, 0].astype(str), return_inverse=True, return_counts=True)
    odds = np.where(
        screened,
        _SCREENED_SHARE / sizes[group] / len(set(group[screened])),
        (1 - _SCREENED_SHARE) * odds / (odds[~screened].sum() or 1),
    )
    # Each source's own rate of a label is given, so there is nothing to gain by recognising the source.
    offsets = np.zeros_like(labels)
    for source in set(sources):
        offsets[sources == source, 1:] = _log_odds(labels[sources == source, 1:]) - _log_odds(labels[:, 1:])
    lesions = {index: read_lesions(one) for index, one in enumerate(examples) if one.tuberculosis_mask}
    return Lessons(films, labels, offsets, odds / odds.sum(), lesions)


def draw_lessons(lessons: Lessons, rng: np.random.Generator) -> Batch:
    chosen = rng.choice(len(lessons.odds), _BATCH, p=lessons.odds)
    blank = np.zeros((SIZE, SIZE), np.uint8)
    pictures = stacked(_disguised(rng, lessons.films[index], lessons.lesions.get(index, blank)) for index in chosen)
    mapped = (lessons.labels[chosen, 0] == 0) | np.isin(chosen, list(lessons.lesions))
    return *pictures, mapped, lessons.labels[chosen], lessons.offsets[chosen]


def opacity_loss(
    network: Opacities, films: Tensor, lesions: Tensor, mapped: Tensor, truth: Tensor, offsets: Tensor
) -> Tensor:
    maps = forward(network, films[:, None])
    errors = functional.binary_cross_entropy_with_logits(pool(maps) + offsets, truth.nan_to_num(), reduction="none")
    marked = functional.adaptive_avg_pool2d(lesions / 255, maps.shape[-1])
    misplaced = functional.binary_cross_entropy_with_logits(maps[:, 0], marked, reduction="none").mean((1, 2))
    return ((errors * truth.isfinite()) @ errors.new_tensor(_WEIGHTS) + _MAP_WEIGHT * misplaced * mapped).mean()


def _log_odds(labels: Array) -> Array:
    return np.asarray(np.log(((labels == 1).sum(0) + 0.5) / ((labels == 0).sum(0) + 0.5)))


def _disguised(rng: np.random.Generator, film: Array, lesions: Array) -> tuple[Array, Array]:
    """Shenzhen's borders and side markers give its labels away."""
    way = rng.choice([-1, 1])
    film, lesions = film[:, ::way].copy(), lesions[:, ::way].copy()
    for corner in (np.s_[: SIZE // 6, : SIZE // 4], np.s_[: SIZE // 6, -SIZE // 4 :]):
        if rng.random() < 0.6:
            film[corner] = np.median(film[corner])
    film, lesions = reposition(rng, film, lesions, bend=rng.uniform(0, 4), zoom=1.08)
    return retone(rng, reframe(rng, film)), lesions
