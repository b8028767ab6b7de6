"""From labelled films to a bundle, for the methods that classify radiographs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from torch import Tensor

from dicom_node.findings import Pipeline
from training import cards
from training.cxr.films import read_films
from training.data.examples import Example, hold_out, require
from training.export import export_graph, film_graph
from training.methods.ensembles import train_ensemble
from training.methods.lessons import Lessons, balanced
from training.methods.members import Ensemble
from training.methods.settings import Method
from training.publishing import Draft, publish
from training.run import Run
from worker.cxr.ensemble import CLASSIFIERS
from worker.cxr.preprocess import ENHANCED_SETTINGS, SETTINGS, enhance

_HEAT_SIZE = (14, 14)


@dataclass(frozen=True)
class FilmPaper:
    name: str
    findings: tuple[str, ...]
    augment: Callable[[Tensor], Tensor]
    enhanced: bool = False
    only_normals: bool = False  # are negatives; films with other findings are left out of training

    def train(self, examples: Sequence[Example], method: Method, run: Run, out: Path, *, pa_only: bool = False) -> None:
        frontal = [one for one in examples if one.is_frontal and not (pa_only and one.view == "AP")]
        development, held_out = hold_out([one for one in frontal if one.as_old_as(method.youngest_age)])
        training = [example for example in development if self._class(example) is not None]
        require(training, *self.findings)
        classes = np.array(list(map(self._class, training)))
        kept = balanced(classes) if method.balance else np.arange(len(classes))
        training = [training[row] for row in kept]
        films = read_films(run, "films", training, enhance if self.enhanced else np.asarray)
        patients = np.array([example.patient for example in training])
        trained = train_ensemble(run, method, Lessons(films, self.findings, classes[kept], patients, self.augment))
        graph = film_graph(Ensemble(trained.members, _HEAT_SIZE), ["logits", "heat"], films)
        int8 = export_graph(graph, run.staging, CLASSIFIERS, int8=method.int8)
        preprocessing = ENHANCED_SETTINGS if self.enhanced else SETTINGS
        draft = Draft(
            self.name,
            Pipeline.CXR,
            preprocessing,
            method.members,
            [CLASSIFIERS],
            trained.findings,
            method.youngest_age,
            int8,
            pa_only,
        )
        told = cards.method(run, method, cards.count(training, *self.findings), trained.cross_validation)
        publish(run, out, draft, development, held_out, run_details=told)

    def _class(self, example: Example) -> int | None:
        present = [place for place, name in enumerate(self.findings, start=1) if example.labels.get(name)]
        if present:
            return present[0] if len(present) == 1 else None
        otherwise_ill = any(value for label, value in example.labels.items() if label not in ("normal", "frontal"))
        unlabelled = example.labels.keys().isdisjoint(self.findings)
        return None if unlabelled or (self.only_normals and otherwise_ill) else 0
