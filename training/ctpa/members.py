"""The slice models of the embolism ensemble. Each outlines clots in the middle of five slices."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from training.batches import Batch, stacked
from training.ctpa.patches import SIZE, draw_patch
from training.ctpa.volumes import Volume
from training.loop import forward
from training.networks import ImageNetEncoder, PlainEncoder, UNet, convolution
from worker.ctpa.preprocess import NEIGHBOURS_MM

MEMBERS = ("unet", "resnet18", "coarse")
_SLICES = len(NEIGHBOURS_MM)
_BATCH = 16
_PRIOR_LOGIT = -5


class ClotNetworks(nn.Module):
    """One map of clot logits for each member, at half the input's resolution.

    The members share no weights. They train side by side because a patch costs as much to paint as to learn.
    All are convolutions with batch norm and ReLU, which run in int8 throughout, as a ConvNeXt does not.
    """

    def __init__(self, pretrained: bool) -> None:
        super().__init__()
        members = [
            UNet(PlainEncoder(_SLICES, [32, 64, 96, 128]), [16, 32, 64, 96], 1),
            UNet(ImageNetEncoder("resnet18.a1_in1k", 3, _SLICES, pretrained), [16, 32, 64], 1),
            nn.Sequential(
                convolution(_SLICES, 16, 2),
                UNet(PlainEncoder(16, [48, 96, 128]), [32, 64, 96], 1),
                nn.Upsample(scale_factor=2, mode="bilinear"),
            ),
        ]
        self.members = nn.ModuleDict(dict(zip(MEMBERS, members, strict=True)))

    def forward(self, hu: Tensor) -> Tensor:
        # Most of the range goes to the 100/700 HU window; the rest tells air from lung, and bone from blood.
        windowed = ((hu - 100) / 250).clamp(-1.4, 1.4) + (hu / 1500).clamp(-2 / 3, 2 / 3)
        return torch.cat([member(windowed).float() for member in self.members.values()], 1) + _PRIOR_LOGIT


def draw_patches(volumes: list[Volume], rng: np.random.Generator) -> Batch:
    return stacked(draw_patch(rng, volumes) for _ in range(_BATCH))


def clot_loss(networks: ClotNetworks, hu: Tensor, masks: Tensor) -> Tensor:
    truth = functional.avg_pool2d(masks, 2)
    return torch.stack([_member_loss(logits, truth) for logits in forward(networks, hu).split(1, 1)]).mean()


def _member_loss(logits: Tensor, truth: Tensor) -> Tensor:
    errors = functional.binary_cross_entropy_with_logits(logits, truth, reduction="none")
    found = logits.sigmoid()
    dice = (2 * (found * truth).sum() + 1) / ((found + truth).sum() + 1)
    # A slice is judged by its peak, so each patch's worst false alarm and best hit count on their own.
    near = functional.max_pool2d(truth, 5, 1, 2) > 0.1
    false_alarm = functional.softplus(logits.masked_fill(near, -20).flatten(1).topk(SIZE // 12).values).mean()
    hit = functional.softplus(-logits.masked_fill(truth < 0.5, -20).flatten(1).amax(1))
    missed = (hit * ((truth >= 0.5).flatten(1).sum(1) >= 4)).mean()
    return 10 * errors.mean() + 1 - dice + 0.3 * false_alarm + 0.15 * missed
