"""Each slice through an autoencoder, wavelets and Sobel, then three networks stacked by logistic regression."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional
from torchvision.transforms import v2

from dicom_node.findings import EMBOLISM, Pipeline
from training import cards
from training.batches import Batch
from training.ctpa.trials import through_lungs
from training.cxr.films import Films, as_bytes
from training.data.examples import Example, hold_out
from training.data.scans import read_scan
from training.errors import DataError
from training.export import ct_graph, export_graph
from training.loop import Optimiser, Schedule, fit, forward
from training.methods import filters
from training.methods.ensembles import train_ensemble
from training.methods.lessons import Lessons
from training.methods.members import Ensemble
from training.methods.settings import CombinerName, Designs, Method
from training.publishing import Draft, publish
from training.run import Run
from worker.arrays import Array
from worker.ctpa.ensemble import MEMBERS
from worker.ctpa.preprocess import FIELD, NEIGHBOURS_MM, SETTINGS, WINDOW_CENTRE, WINDOW_WIDTH, Field

log = logging.getLogger(__name__)
NAME = "pe-stack"
_AUGMENT = v2.Compose([v2.RandomHorizontalFlip(), v2.RandomAffine(10, translate=(0.05, 0.05), scale=(0.9, 1.1))])
_FIELD = Field((0, 0))


class Settings(Method):
    members: Designs = ("resnet50", "densenet121", "swin_tiny_patch4_window7_224")
    tune: Literal["all", "last", "head"] = "all"
    combiner: CombinerName = "logistic"
    folds: PositiveInt = 5
    epochs: PositiveInt = 20
    optimiser: Optimiser = "sgd"
    rate: PositiveFloat = 1e-5
    patience: NonNegativeInt = 5
    slices: PositiveInt = 32  # drawn from each study; with `balance`, half of them with a clot where it has any
    autoencoder: bool = True
    wavelets: bool = True
    sobel: bool = True


def train(examples: Sequence[Example], settings: Settings, run: Run, out: Path) -> None:
    development, held_out = hold_out([one for one in examples if one.is_ct and EMBOLISM in one.labels])
    training = [one for one in development if one.as_old_as(settings.youngest_age) and _has_slice_labels(one)]
    if not any(example.labels[EMBOLISM] for example in training):
        raise DataError(f"{NAME} needs a training patient whose clots are outlined, or labelled by slice")
    if unused := len(development) - len(training):
        log.warning("%d studies are left out of training: a child's, or one whose clots are not marked", unused)
    rows = run.cached("slices", len(training) * settings.slices, lambda: _rows(training, settings))
    images, patients = Films(rows["image"]), np.repeat([example.patient for example in training], settings.slices)
    front = _front(run, settings, images)
    trained = train_ensemble(
        run, settings, Lessons(images, (EMBOLISM,), rows["clot"].astype(int), patients, _AUGMENT, front)
    )
    network = _Served(front, Ensemble(trained.members, _FIELD.halved().shape))
    graph = ct_graph(network, ["logits", "clot"], _FIELD, NEIGHBOURS_MM, _calibration(images))
    int8 = export_graph(graph, run.staging, MEMBERS, int8=settings.int8)
    draft = Draft(
        NAME, Pipeline.CTPA, SETTINGS, settings.members, [MEMBERS], trained.findings, settings.youngest_age, int8
    )
    learnt = f"{len(images):,} slices of {len(set(patients)):,} patients, {rows['clot'].sum():,} with a clot"
    publish(
        run,
        out,
        draft,
        development,
        held_out,
        run_details=cards.method(run, settings, learnt, trained.cross_validation),
    )


class _Served(nn.Module):
    def __init__(self, front: nn.Module, ensemble: Ensemble) -> None:
        super().__init__()
        self.network = nn.Sequential(filters.Window(), front, ensemble)

    def forward(self, hu: Tensor) -> tuple[Tensor, Tensor]:
        logits, heat = self.network(hu)
        return logits[:, 0], (heat + 1e-3).log() - (1.001 - heat).log()


def _has_slice_labels(example: Example) -> bool:
    return not example.labels[EMBOLISM] or bool(example.mask or example.clot_slices)


def _rows(examples: Sequence[Example], settings: Settings) -> Iterator[Array]:
    for example in examples:
        scan = read_scan(example)
        if scan.has_clot is None or not (centres := dict(through_lungs(scan))):
            raise DataError(f"{example.origin}: the slices do not show lungs")
        has_clot = scan.has_clot[list(centres)]
        odds = 1 / np.bincount(has_clot)[has_clot.astype(int)] if settings.balance else np.ones(len(centres))
        for index in np.array(list(centres))[
            np.searchsorted(odds.cumsum(), (np.arange(settings.slices) + 0.5) / settings.slices * odds.sum())
        ]:
            hu = Field(centres[index]).sample(scan.slices[index])
            image = as_bytes(filters.Window()(torch.from_numpy(hu)[None, None])[0, 0].numpy())
            yield np.array((image, scan.has_clot[index]), [("image", np.uint8, image.shape), ("clot", bool)])


def _front(run: Run, settings: Settings, images: Films) -> nn.Module:
    def draw(rng: np.random.Generator) -> Batch:
        return [images.batch(rng.integers(len(images), size=4))]

    def loss(network: nn.Module, batch: Tensor) -> Tensor:
        return functional.mse_loss(forward(network, batch), batch)

    steps = (
        [fit(run, "autoencoder", filters.Autoencoder, draw, loss, Schedule(1000, 3e-3, "adam", 0)).cpu()]
        if settings.autoencoder
        else []
    )
    return nn.Sequential(*steps, *[filters.Wavelets()] * settings.wavelets, *[filters.Sobel()] * settings.sobel)


def _calibration(images: Films) -> Array:
    """Back in HU and on the worker's field. The graph ignores the neighbours."""
    hu = (
        functional.interpolate(torch.from_numpy(images.sample(32)), FIELD, mode="bilinear").numpy() - 0.5
    ) * WINDOW_WIDTH
    return np.repeat(hu + WINDOW_CENTRE, len(NEIGHBOURS_MM), axis=1)
