"""The heart and lung segmenter. It learns from outlined films, and from a slower network's outlines of others."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from training.batches import Batch, stacked
from training.cxr.augment import obscure, reposition, retone
from training.cxr.films import Films, as_bytes
from training.loop import Schedule, fit, forward, predict
from training.networks import ImageNetEncoder, UNet, enlarge, mask_loss
from training.run import Run
from worker.arrays import Array
from worker.cxr.ensemble import organ_chances
from worker.cxr.preprocess import SIZE

_TEACHER = "convnext_atto.d2_in1k", [32, 48, 64, 96]  # learns more from few films, but int8 spoils it
SERVED = "resnet18.a1_in1k", [16, 32, 64, 128]


class Segmenter(nn.Module):
    """Logits for lung and heart, coarser than the film."""

    def __init__(self, encoder: str, widths: list[int], pretrained: bool) -> None:
        super().__init__()
        self.unet = UNet(ImageNetEncoder(encoder, 4, 1, pretrained), widths, 2)

    def forward(self, film: Tensor) -> Tensor:
        return torch.as_tensor(self.unet(film * 4 - 2))


def train_segmenter(run: Run, outlined: Films, masks: Array, others: Films) -> Segmenter:
    """Outlined films come from one clinic. Model-labelled `others` carry the skill to ward films."""
    build, draw = partial(Segmenter, *_TEACHER, run.pretrained), partial(_draw, [(outlined, masks, 8)], 0.6)
    teacher = fit(run, "segmenter-teacher", build, draw, _loss, Schedule(1000, 8e-4))
    guessed = run.cached("model-labelled-masks", len(others), partial(outlines, teacher, others))
    draw = partial(_draw, [(outlined, masks, 5), (others, guessed, 3)], 0.35)
    return fit(run, "segmenter", partial(Segmenter, *SERVED, run.pretrained), draw, _loss, Schedule(3000, 2e-3))


def outlines(segmenter: Segmenter, films: Films) -> Iterator[Array]:
    """Masks in the form of `read_organs`."""
    for logits in predict(segmenter, films.batch, np.arange(len(films))):
        yield as_bytes(organ_chances(logits)).transpose(1, 2, 0)


def _draw(sets: Sequence[tuple[Films, Array, int]], obscured: float, rng: np.random.Generator) -> Batch:
    """So many from each set of films and masks."""
    moved = [
        reposition(rng, films[index], masks[index], bend=rng.uniform(0, 6), zoom=rng.uniform(1, 1.2))
        for films, masks, count in sets
        for index in rng.integers(len(films), size=count)
    ]
    return stacked((retone(rng, obscure(rng, film) if rng.random() < obscured else film), mask) for film, mask in moved)


def _loss(network: Segmenter, films: Tensor, masks: Tensor) -> Tensor:
    logits, truth = enlarge(forward(network, films[:, None]), (SIZE, SIZE)), masks.permute(0, 3, 1, 2) / 255
    # The ratio depends on each organ's outermost column, which area losses hardly feel.
    extent = mask_loss(logits.amax(2, keepdim=True), truth.amax(2, keepdim=True))
    ratio = (_soft_ratio(logits.sigmoid()) - _soft_ratio(truth)).abs().mean()
    return mask_loss(logits, truth) + 0.5 * extent + 3 * ratio


def _soft_ratio(masks: Tensor) -> Tensor:
    columns = masks.amax(2)
    between = torch.minimum(columns.cummax(2).values, columns.flip(2).cummax(2).values.flip(2))
    thorax, heart = between.sum(2).unbind(1)
    return heart / (thorax + 1)
