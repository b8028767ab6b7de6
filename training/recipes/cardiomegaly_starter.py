"""The shipped cardiomegaly bundle: the measured ratio, stacked with two classifiers."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from torch import Tensor, nn

from dicom_node.findings import Pipeline
from training import cards
from training.cxr import classifiers
from training.cxr.films import Films, read_films
from training.cxr.segmenter import SERVED, Segmenter, outlines, train_segmenter
from training.data.examples import Example, hold_out, require, split, truth
from training.data.images import read_organs, read_square
from training.errors import DataError
from training.export import export_graph, film_graph, load_exported
from training.loop import Schedule, fit
from training.progress import progress
from training.publishing import ADULT_AGE, Draft, publish
from training.recipes import Options
from training.run import Run
from training.stacking import fit_stack
from worker.bundle import FindingSpec
from worker.cxr.anatomy import measure
from worker.cxr.ensemble import CLASSIFIERS, ORGAN_LOGITS, SEGMENTER, run_networks
from worker.cxr.preprocess import SETTINGS

NAME, FINDING = "cardiomegaly-starter", "cardiomegaly"
_STACKING_PERCENT = 20
_SENSITIVITY = 0.80
_MOST_MODEL_LABELLED = 2000  # films that the segmenter adapts to


class Settings(Options):
    int8: bool = True


def train(examples: Sequence[Example], settings: Settings, run: Run, out: Path) -> None:
    development, held_out = hold_out([example for example in examples if example.is_frontal])
    outlined = [example for example in development if example.mask]
    labelled = [example for example in development if FINDING in example.labels and example.as_old_as(ADULT_AGE)]
    training, stacking = split(labelled, "stacking", _STACKING_PERCENT)
    if not outlined:
        raise DataError(f"{NAME} needs films with heart and lung masks; see docs/data.md")
    require(training, FINDING)
    require(stacking, FINDING)
    films, masks = read_films(run, "films", training), np.stack(list(map(read_organs, outlined)))
    others = Films(films.stored[:_MOST_MODEL_LABELLED])
    segmenter = train_segmenter(run, read_films(run, "outlined", outlined), masks, others)
    networks = _train_classifiers(run, segmenter, films, training)
    served = film_graph(_ServedSegmenter(segmenter), [ORGAN_LOGITS], films)
    int8 = export_graph(served, run.staging, SEGMENTER, int8=settings.int8)
    served = film_graph(_ServedClassifiers(networks), ["logits", "ap_view", "heat"], films)
    int8 += export_graph(served, run.staging, CLASSIFIERS, int8=settings.int8)
    findings = {FINDING: _stack(run, stacking)}
    graphs, members = [SEGMENTER, CLASSIFIERS], list(classifiers.MEMBERS)
    draft = Draft(NAME, Pipeline.CXR, SETTINGS, members, graphs, findings, int8=int8)
    counts = {"training": cards.count(training, FINDING), "stacking": cards.count(stacking, FINDING)}
    publish(run, out, draft, outlined + labelled, held_out, outlined=len(outlined), **counts)


def untrained() -> dict[str, nn.Module]:
    """The bundle's graphs in torch, for the benchmark."""
    return {
        SEGMENTER: _ServedSegmenter(Segmenter(*SERVED, pretrained=False)),
        CLASSIFIERS: _ServedClassifiers(classifiers.Classifiers(pretrained=False)),
    }


class _ServedSegmenter(nn.Module):
    def __init__(self, segmenter: Segmenter) -> None:
        super().__init__()
        self.segmenter = segmenter

    def forward(self, film: Tensor) -> tuple[Tensor]:
        return (self.segmenter(film),)


class _ServedClassifiers(nn.Module):
    def __init__(self, networks: classifiers.Classifiers) -> None:
        super().__init__()
        self.networks = networks

    def forward(self, film: Tensor) -> tuple[Tensor, ...]:
        maps = self.networks(film)
        pooled = classifiers.pool(maps)
        ap_view = pooled[..., classifiers.AP_VIEW].mean(1).sigmoid()
        return pooled[:, None, :, classifiers.CARDIOMEGALY], ap_view, classifiers.heat(maps)[:, None]


def _train_classifiers(
    run: Run, segmenter: Segmenter, films: Films, examples: Sequence[Example]
) -> classifiers.Classifiers:
    masks = run.cached("outlines", len(films), partial(outlines, segmenter, films))
    anatomies = (measure(*(both / 255).transpose(2, 0, 1)) for both in masks)
    lessons = classifiers.Lessons(
        films,
        hearts=masks[..., 1],
        ratios=np.array([found.cardiothoracic_ratio if found else np.nan for found in anatomies]),
        cardiomegaly=truth(examples, FINDING),
        ap_view=np.array([example.view == "AP" for example in examples]),
    )
    build, draw = partial(classifiers.Classifiers, run.pretrained), partial(classifiers.draw_lessons, lessons)
    return fit(run, "classifiers", build, draw, classifiers.classifier_loss, Schedule(1200, 6e-4))


def _stack(run: Run, examples: Sequence[Example]) -> FindingSpec:
    models = {name: load_exported(run.staging, name, int8=False, many_rows=False) for name in (SEGMENTER, CLASSIFIERS)}
    rows, answered = [], []
    for example in progress(examples, "stacking", len(examples)):
        if not (reading := run_networks(models, list(classifiers.MEMBERS), read_square(example))).failure:
            rows.append(reading.inputs[0])
            answered.append(example)
    if len(set(ill := truth(answered, FINDING))) < 2:
        raise DataError("the segmenter could outline too few of the films; train for longer, or on more of them")
    inputs = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    stack = fit_stack(inputs, ill, strength=3)
    return FindingSpec(threshold=round(float(np.quantile(stack(inputs)[ill], 1 - _SENSITIVITY)), 3), combiner=stack)
