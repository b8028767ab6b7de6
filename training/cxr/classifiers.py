"""The cardiomegaly classifiers. They also learn the view.

There are few positive films, so the segmenter helps: each network is told where the heart is, and learns
the measured ratio beside the label.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from training.batches import Batch
from training.cxr.augment import obscure, reposition, retone
from training.cxr.films import Films
from training.loop import forward
from training.networks import ImageNetEncoder, convolution
from worker.arrays import Array

MEMBERS = {"convnext": ("convnext_atto.d2_in1k", 3), "resnet18": ("resnet18.a1_in1k", 4)}
ATTENTION, CARDIOMEGALY, RATIO, AP_VIEW = range(4)
_BATCH = 24


@dataclass(frozen=True)
class Lessons:
    films: Films
    hearts: Array  # model-labelled masks
    ratios: Array  # model-labelled; NaN where there is none
    cardiomegaly: Array
    ap_view: Array


class Classifiers(nn.Module):
    """Maps of (films, members, outputs, rows, columns), from the film at half size."""

    def __init__(self, pretrained: bool) -> None:
        super().__init__()
        encoders = [ImageNetEncoder(name, stages, 1, pretrained) for name, stages in MEMBERS.values()]
        self.encoders = nn.ModuleList(encoders)
        self.heads = nn.ModuleList(
            nn.Sequential(convolution(encoder.widths[-1], 128), nn.Dropout2d(0.15), nn.Conv2d(128, 4, 1))
            for encoder in encoders
        )

    def forward(self, film: Tensor) -> Tensor:
        small = functional.avg_pool2d(film, 2) * 4 - 2
        return torch.stack([head(body(small)[-1]) for body, head in zip(self.encoders, self.heads, strict=True)], 1)


def pool(maps: Tensor) -> Tensor:
    """(films, members, outputs). Cardiomegaly and the ratio are averaged under the attention, the view evenly."""
    cells = maps.flatten(3)
    weights = cells[:, :, ATTENTION, None].sigmoid() + 1e-4
    attended = (cells * weights).sum(3) / weights.sum(3)
    return torch.cat([attended[..., :AP_VIEW], cells[:, :, AP_VIEW:].mean(3)], 2)


def heat(maps: Tensor) -> Tensor:
    """Where the members look, times how much cardiomegaly they see there."""
    return (maps[:, :, ATTENTION].sigmoid() * maps[:, :, CARDIOMEGALY].sigmoid()).mean(1)


def draw_lessons(lessons: Lessons, rng: np.random.Generator) -> Batch:
    odds = np.where(lessons.cardiomegaly, 0.25 / max(lessons.cardiomegaly.mean(), 1e-3), 0.75)
    chosen = rng.choice(len(odds), _BATCH, p=odds / odds.sum())
    films, hearts = zip(*(reposition(rng, lessons.films[i], lessons.hearts[i]) for i in chosen), strict=True)
    images = np.stack([retone(rng, obscure(rng, film) if rng.random() < 0.15 else film) for film in films])
    labels = lessons.ratios, lessons.cardiomegaly, lessons.ap_view
    return images[:, None], np.stack(hearts), *(values[chosen].astype(np.float32) for values in labels)


def classifier_loss(
    network: Classifiers, films: Tensor, hearts: Tensor, ratios: Tensor, cardiomegaly: Tensor, ap_view: Tensor
) -> Tensor:
    pooled = pool(maps := forward(network, films))
    measured = (ratios[:, None] - 0.5) * 10
    ratio_errors = functional.smooth_l1_loss(
        pooled[:, :, RATIO], measured.nan_to_num().expand(-1, len(MEMBERS)), reduction="none", beta=0.3
    )
    return (
        _cross_entropy(pooled[:, :, CARDIOMEGALY], cardiomegaly)
        + 2 * _cross_entropy(maps[:, :, ATTENTION], functional.adaptive_avg_pool2d(hearts / 255, maps.shape[-1]))
        + (ratio_errors * measured.isfinite()).mean()
        + 0.4 * _cross_entropy(pooled[:, :, AP_VIEW], ap_view)
    )


def _cross_entropy(logits: Tensor, truth: Tensor) -> Tensor:
    """Every member against the same truth."""
    return functional.binary_cross_entropy_with_logits(logits, truth[:, None].expand_as(logits))
