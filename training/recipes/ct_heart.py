"""The heart on CT: VGG16's frozen first block describes each pixel, and three classical classifiers vote on it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from pydantic import PositiveInt
from sklearn.ensemble import RandomForestClassifier
from sklearn.naive_bayes import GaussianNB
from torch import Tensor, nn
from xgboost import XGBClassifier

from dicom_node.findings import Pipeline
from training import cards
from training.batches import Batch
from training.data.examples import Example, hold_out
from training.data.scans import read_scan
from training.errors import DataError
from training.export import ct_graph, export_graph
from training.loop import Schedule, fit, forward
from training.methods import trees
from training.networks import PlainEncoder, UNet, enlarge, imagenet, mask_loss
from training.publishing import Draft, publish
from training.recipes import Options
from training.run import Run
from worker.arrays import Array
from worker.ctpa import heart
from worker.ctpa.preprocess import CtSlice
from worker.ctpa.survey import search_area, survey

NAME = "ct-heart"
_WINDOW_HU = (-240, 160)  # above it all blood looks alike, whatever the contrast phase
_UNET_WIDTHS = [16, 32, 64, 128]


class Settings(Options):
    model: Literal["vote", "unet"] = "vote"
    pixels: PositiveInt = 100_000  # drawn to fit on
    trees: PositiveInt = 24  # in the forest, and in XGBoost
    depth: PositiveInt = 10  # of the forest's; XGBoost keeps its 6


def train(examples: Sequence[Example], settings: Settings, run: Run, out: Path) -> None:
    training, held_out = hold_out([example for example in examples if example.is_volume])
    pairs = [pair for example in training for pair in _heart_slices(example)]
    if not pairs:
        raise DataError(f"{NAME} needs CT volumes with heart masks; see docs/data.md")
    hu, masks, searched = np.stack(pairs, axis=1)[:, :, None]
    network = (
        _Unet(run, hu, masks)
        if settings.model == "unet"
        else _Voters(run, settings, hu, np.where(searched, masks, np.nan))
    )
    export_graph(
        ct_graph(network, [heart.HEART], heart.field_at((0, 0)), [0], hu), run.staging, heart.HEART, int8=False
    )
    draft = Draft(NAME, Pipeline.CTPA, heart.SETTINGS, list(network.members), [heart.HEART])
    publish(
        run,
        out,
        draft,
        training,
        held_out,
        run_details=cards.method(run, settings, f"{len(hu)} slices of {len(training)} scans"),
    )


def _heart_slices(example: Example) -> list[Array]:
    scan = read_scan(example)
    assert scan.hearts is not None
    shown = [
        (source, mask)
        for source, mask in zip(scan.slices, scan.hearts, strict=True)
        if mask.any() and survey(source).lung_cm2
    ]
    fields = [heart.field_at(survey(source).centre) for source, _ in shown]
    return [
        np.stack(
            [
                field.sample(source),
                field.sample(CtSlice(mask.astype(np.float32), source.to_patient)) > 0.5,
                search_area(source, field),
            ]
        )
        for field, (source, mask) in zip(fields, shown, strict=True)
    ]


def _flipped(rng: np.random.Generator, hu: Array, masks: Array, rows: Array) -> list[Array]:
    axes = tuple(axis for axis in (2, 3) if rng.random() < 0.5)
    return [np.flip(images[rows], axes).copy() for images in (hu, masks)]


class _Window(nn.Module):
    def forward(self, hu: Tensor) -> Tensor:
        low, high = _WINDOW_HU
        return (hu.clamp(low, high) - low) / (high - low) * 4 - 2


class _Voters(nn.Module):
    def __init__(self, run: Run, settings: Settings, hu: Array, masks: Array) -> None:
        """`masks` is NaN outside the hull of the lungs: five pixels of chest wall look like five of heart."""
        super().__init__()
        torch.manual_seed(run.seed)
        vgg: Any = imagenet("vgg16", run.pretrained, in_chans=1, features_only=True, out_indices=[0])
        # Rounded as the bundle will store them, or a pixel could fall on the other side of a split.
        self.block = nn.Sequential(_Window(), vgg.half().float())
        rng, tables, labels = np.random.default_rng(run.seed), [], []
        for row in range(len(hu)):
            image, mask = _flipped(rng, hu, masks, np.array([row]))
            chosen = rng.choice(np.flatnonzero(np.isfinite(mask)), -(-settings.pixels // len(hu)))
            with torch.no_grad():
                tables.append(self._describe(torch.from_numpy(image))[chosen].numpy())
            labels.append(mask.ravel()[chosen].astype(int))
        data = np.concatenate(tables), np.concatenate(labels)
        common = {"n_estimators": settings.trees, "random_state": run.seed}
        members = {
            "naive_bayes": trees.Bayes(GaussianNB(var_smoothing=1e-3).fit(*data)),
            "random_forest": trees.forest(RandomForestClassifier(max_depth=settings.depth, **common).fit(*data)),
            "xgboost": trees.boosted(XGBClassifier(max_depth=6, base_score=0.5, **common).fit(*data)),
        }
        self.members = nn.ModuleDict(members)

    def _describe(self, hu: Tensor) -> Tensor:
        return torch.as_tensor(self.block(hu)[0]).permute(0, 2, 3, 1).flatten(0, 2)

    def forward(self, hu: Tensor) -> tuple[Tensor]:
        pixels = self._describe(hu)
        return (torch.cat([member(pixels).view_as(hu) for member in self.members.values()], 1),)


class _Unet(nn.Module):
    """The paper's baseline."""

    def __init__(self, run: Run, hu: Array, masks: Array) -> None:
        super().__init__()

        def build() -> nn.Module:
            return nn.Sequential(_Window(), UNet(PlainEncoder(1, _UNET_WIDTHS), _UNET_WIDTHS, 1))

        def draw(rng: np.random.Generator) -> Batch:
            return _flipped(rng, hu, masks, rng.integers(len(hu), size=4))

        def loss(network: nn.Module, images: Tensor, truth: Tensor) -> Tensor:
            return mask_loss(enlarge(forward(network, images), truth.shape[2:]), truth)

        self.members = nn.ModuleDict({"unet": fit(run, "unet", build, draw, loss, Schedule(600, 2e-3))})

    def forward(self, hu: Tensor) -> tuple[Tensor]:
        return (enlarge(self.members["unet"](hu), hu.shape[2:]).sigmoid(),)
