"""The shipped pneumonia and tuberculosis bundle: two networks that vote."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from dicom_node.findings import Pipeline
from training import cards
from training.cxr.films import read_films
from training.cxr.opacities import (
    FINDINGS,
    LABELS,
    MEMBERS,
    PNEUMONIA,
    TUBERCULOSIS,
    Opacities,
    draw_lessons,
    lessons_from,
    opacity_loss,
    pool,
)
from training.data.examples import Example, hold_out, require, split
from training.data.images import read_square
from training.data.labels import NORMAL
from training.errors import DataError
from training.export import export_graph, film_graph, load_exported
from training.loop import Schedule, fit
from training.publishing import ADULT_AGE, Draft, publish
from training.recipes import Options
from training.run import Run
from worker.arrays import Array
from worker.bundle import FindingSpec
from worker.combiners import Vote
from worker.cxr.ensemble import CLASSIFIERS, run_networks
from worker.cxr.preprocess import SETTINGS

NAME = "lungs-starter"
_THRESHOLD_PERCENT = 8  # of the patients
_SCHEDULES = {"resnet18_tv": Schedule(2000, 7e-4), "resnet18_a1": Schedule(2000, 1.5e-3)}
_FEWEST_NORMALS = 20
_FLAGGED = {PNEUMONIA: 0.10, TUBERCULOSIS: 0.03}  # of the normal films
# Reports name one shadow in several ways, and the commoner names are the better learnt.
_BLENDS = {
    PNEUMONIA: {PNEUMONIA: 0.5, "infiltration": 0.2, "consolidation": 0.15, "edema": 0.15},
    TUBERCULOSIS: {TUBERCULOSIS: 1.0},
}


class Settings(Options):
    int8: bool = True


def train(examples: Sequence[Example], settings: Settings, run: Run, out: Path) -> None:
    labelled = [one for one in examples if one.is_frontal and not one.labels.keys().isdisjoint(LABELS)]
    development, held_out = hold_out([example for example in labelled if example.as_old_as(ADULT_AGE)])
    training, aside = split(development, "threshold", _THRESHOLD_PERCENT)
    require(training, *FINDINGS)
    if not (normals := [example for example in aside if example.labels.get(NORMAL)]):
        raise DataError(f"{NAME} needs more films with no finding, to set its thresholds")
    films = read_films(run, "films", training)
    draw = partial(draw_lessons, lessons_from(films, training))
    members = [
        fit(run, name, partial(Opacities, *design, run.pretrained), draw, opacity_loss, _SCHEDULES[name])
        for name, design in MEMBERS.items()
    ]
    served = film_graph(_Served(members), ["logits", "heat"], films)
    int8 = export_graph(served, run.staging, CLASSIFIERS, int8=settings.int8)
    draft = Draft(NAME, Pipeline.CXR, SETTINGS, list(MEMBERS), [CLASSIFIERS], _findings(run, normals), int8=int8)
    publish(run, out, draft, development, held_out, training=cards.count(training, *FINDINGS), normals=len(normals))


def untrained() -> dict[str, nn.Module]:
    """The bundle's graphs in torch, for the benchmark."""
    return {CLASSIFIERS: _Served([Opacities(*design, pretrained=False) for design in MEMBERS.values()])}


class _Served(nn.Module):
    def __init__(self, members: list[Opacities]) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)
        blends = [[_BLENDS[finding].get(label, 0) for label in LABELS] for finding in FINDINGS]
        self.blend = nn.Buffer(torch.tensor(blends, dtype=torch.float32))

    def forward(self, film: Tensor) -> tuple[Tensor, Tensor]:
        maps = torch.stack([member(film) for member in self.members], 1)
        logits = (pool(maps) @ self.blend.T).transpose(1, 2)
        return logits, (self.blend @ maps.flatten(3)).sigmoid().mean(1).unflatten(2, maps.shape[3:])


def _findings(run: Run, normals: Sequence[Example]) -> dict[str, FindingSpec]:
    models = {CLASSIFIERS: load_exported(run.staging, CLASSIFIERS, int8=False, many_rows=False)}
    vote, readings = (
        Vote(voters=list(MEMBERS)),
        (run_networks(models, list(MEMBERS), read_square(one)) for one in normals),
    )
    scores = np.array([list(map(vote, reading.inputs)) for reading in readings])
    sources, (pneumonia, tuberculosis) = np.array([example.source for example in normals]), scores.T
    thresholds = {
        PNEUMONIA: float(np.quantile(pneumonia, 1 - _FLAGGED[PNEUMONIA])),
        # Most normals come from a source without tuberculosis, and so score lower than a screening clinic's.
        TUBERCULOSIS: max(flagging_at_most(_FLAGGED[TUBERCULOSIS], tuberculosis, sources), 0.5),
    }
    return {name: FindingSpec(threshold=round(value, 3), combiner=vote) for name, value in thresholds.items()}


def flagging_at_most(share: float, scores: Array, sources: Array) -> float:
    """Overall, and in each source of some size: a large set of coarse films would hide the alarms on the rest."""
    groups = [scores[sources == source] for source in set(sources) if (sources == source).sum() >= _FEWEST_NORMALS]
    return max(float(np.quantile(group, 1 - share)) for group in (scores, *groups))
