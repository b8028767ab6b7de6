"""The pixel gate: one small network that says whether an image is an upright frontal chest film."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from torch import Tensor, nn
from torch.nn import functional

from dicom_node.findings import Pipeline
from training import cards
from training.batches import Batch
from training.cxr.augment import obscure, reframe, reposition, retone
from training.cxr.decoys import decoy
from training.cxr.films import Films, read_films
from training.data.examples import Example, hold_out, require, truth
from training.export import export_graph, film_graph
from training.loop import Schedule, fit, forward
from training.networks import ImageNetEncoder, convolution
from training.publishing import Draft, publish
from training.recipes import Options
from training.run import Run
from worker.arrays import Array
from worker.cxr.ensemble import FRONTAL, GATE
from worker.cxr.preprocess import SETTINGS

NAME = "gate-starter"
_FRONTALS, _OTHERS, _DECOYS = 12, 9, 3  # in a batch


class Settings(Options):
    pass


def train(examples: Sequence[Example], _: Settings, run: Run, out: Path) -> None:
    labelled = [replace(one, labels={FRONTAL: one.is_frontal}) for one in examples if not one.is_ct]
    training, held_out = hold_out(labelled)
    require(training, FRONTAL)
    films, sizes = read_films(run, "films", training), Counter(example.data_set for example in training)
    odds = np.array([sizes[example.data_set] ** -0.5 for example in training])  # or the largest set drowns the rest
    draw = partial(_draw, films, truth(training, FRONTAL), odds)
    network = fit(run, "gate", partial(_Gate, run.pretrained), draw, _loss, Schedule(1200, 2e-3))
    export_graph(film_graph(_Served(network), [FRONTAL], films), run.staging, GATE, int8=False)
    draft = Draft(NAME, Pipeline.CXR, SETTINGS, [], [GATE], youngest_age=0)
    publish(run, out, draft, training, held_out, training=cards.count(training, FRONTAL))


class _Gate(nn.Module):
    def __init__(self, pretrained: bool) -> None:
        super().__init__()
        self.encoder = ImageNetEncoder("resnet18.a1_in1k", 3, 1, pretrained)
        self.head = nn.Sequential(
            convolution(self.encoder.widths[-1], 96, 2), convolution(96, 96, 2), nn.Conv2d(96, 1, 1)
        )

    def forward(self, film: Tensor) -> Tensor:
        logits: Tensor = self.head(self.encoder(functional.avg_pool2d(film, 2) * 4 - 2)[-1])
        return logits.mean((1, 2, 3))


class _Served(nn.Module):
    def __init__(self, gate: _Gate) -> None:
        super().__init__()
        self.gate = gate

    def forward(self, film: Tensor) -> tuple[Tensor]:
        return (self.gate(film).sigmoid(),)


def _draw(films: Films, frontal: Array, odds: Array, rng: np.random.Generator) -> Batch:
    chests, others = (
        films[rng.choice(len(films), count, p=odds * kind / (odds @ kind))]
        for kind, count in ((frontal, _FRONTALS), (~frontal, _OTHERS))
    )
    images = [obscure(rng, film) if rng.random() < 0.4 else film for film in (*chests, *others)]
    images += [decoy(rng, film) for film in chests[:_DECOYS]]
    moved = (reposition(rng, image[:, :: rng.choice([-1, 1])], zoom=rng.uniform(0.85, 1.05))[0] for image in images)
    return np.stack([retone(rng, reframe(rng, image)) for image in moved])[:, None], np.arange(len(images)) < _FRONTALS


def _loss(network: _Gate, images: Tensor, frontal: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(forward(network, images), frontal.float())
