"""The heart and lung segmenters: taught on outlined films, then adapted to films without outlines."""

import copy
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from training.batches import Batch, Draw, stacked
from training.cxr.augment import obscure, reposition, retone
from training.cxr.films import Films, as_bytes
from training.loop import Schedule, fit, forward, predict
from training.networks import ImageNetEncoder, UNet, enlarge, mask_loss
from training.run import Run
from worker.arrays import Array
from worker.combiners import sigmoid
from worker.cxr.preprocess import SIZE

_CONVNEXT = "convnext_atto.d2_in1k", [32, 48, 64, 96]
_RESNET = "resnet18.a1_in1k", [16, 32, 64, 128]
DESIGNS = _CONVNEXT, _RESNET


class Segmenter(nn.Module):
    """Logits for lung and heart, at the film's size."""

    def __init__(self, encoder: str, widths: list[int], pretrained: bool) -> None:
        super().__init__()
        self.unet = UNet(ImageNetEncoder(encoder, 4, 1, pretrained), widths, 2)

    def forward(self, film: Tensor) -> Tensor:
        return enlarge(self.unet(film * 4 - 2).float(), (SIZE, SIZE))


def train_segmenters(run: Run, outlined: Films, masks: Array, others: Films) -> list[Segmenter]:
    """Outlined films come from one clinic. Model-labelled `others` carry the skill to ward films."""
    build, draw = partial(Segmenter, *_CONVNEXT, run.pretrained), partial(_draw, [(outlined, masks, 8)], 0.6, 1.0)
    teacher = fit(run, "segmenter-teacher", build, draw, partial(_loss, 0), Schedule(800, 8e-4))
    guessed = run.cached("model-labelled-masks", len(others), partial(outlines, teacher, others))

    def mixed(own: int, obscured: float, zoom: float) -> Draw:
        return partial(_draw, [(outlined, masks, own), (others, guessed, 8 - own)], obscured, zoom)

    build = partial(copy.deepcopy, teacher)
    student = fit(run, "segmenter", build, mixed(4, 0.6, 1.0), partial(_loss, 0), Schedule(1000, 4e-4))
    polished, resnet = partial(copy.deepcopy, student), partial(Segmenter, *_RESNET, run.pretrained)
    return [
        fit(run, "segmenter-polished", polished, mixed(7, 0.15, 1.0), partial(_loss, 3), Schedule(1000, 4e-4)),
        fit(run, "segmenter-resnet", resnet, mixed(6, 0.3, 1.15), partial(_loss, 3), Schedule(1400, 2e-3)),
    ]


def outlines(segmenter: Segmenter, films: Films) -> Iterator[Array]:
    """Masks in the form of `read_organs`."""
    for logits in predict(segmenter, films.batch, np.arange(len(films))):
        yield as_bytes(sigmoid(logits)).transpose(1, 2, 0)


def _draw(sets: Sequence[tuple[Films, Array, int]], obscured: float, zoom: float, rng: np.random.Generator) -> Batch:
    """So many from each set of films and masks."""
    moved = [
        reposition(rng, films[index], masks[index], bend=rng.uniform(0, 6), zoom=zoom)
        for films, masks, count in sets
        for index in rng.integers(len(films), size=count)
    ]
    return stacked((retone(rng, obscure(rng, film) if rng.random() < obscured else film), mask) for film, mask in moved)


def _loss(ratio_weight: float, network: Segmenter, films: Tensor, masks: Tensor) -> Tensor:
    logits, truth = forward(network, films[:, None]), masks.permute(0, 3, 1, 2) / 255
    # The ratio depends on each organ's outermost column, which area losses hardly feel.
    extent = mask_loss(logits.amax(2, keepdim=True), truth.amax(2, keepdim=True))
    ratio = (_soft_ratio(logits.sigmoid()) - _soft_ratio(truth)).abs().mean()
    return mask_loss(logits, truth) + 0.5 * extent + ratio_weight * ratio


def _soft_ratio(masks: Tensor) -> Tensor:
    columns = masks.amax(2)
    between = torch.minimum(columns.cummax(2).values, columns.flip(2).cummax(2).values.flip(2))
    thorax, heart = between.sum(2).unbind(1)
    return heart / (thorax + 1)
