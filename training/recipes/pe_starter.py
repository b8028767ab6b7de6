"""The shipped pulmonary embolism bundle: three clot outliners, stacked per slice and pooled along the scan."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.metrics import roc_auc_score
from torch import Tensor, nn

from dicom_node.findings import EMBOLISM, Pipeline
from dicom_node.shadow import Evidence
from training import cards
from training.ctpa.members import MEMBERS, ClotNetworks, clot_loss, draw_patches
from training.ctpa.trials import Trial, painted_out, run_trial
from training.ctpa.volumes import Volume, calibration, prepare
from training.data.examples import Example, Side
from training.data.scans import read_scan
from training.errors import DataError
from training.evaluation.tables import Table
from training.export import Graph, ct_graph, export_graph, load_exported
from training.loop import Schedule, fit
from training.publishing import Draft, install
from training.quantising import account, holds
from training.recipes import Options
from training.run import Run
from training.stacking import fit_stack
from worker.arrays import Array
from worker.bundle import FindingSpec
from worker.combiners import Combiner
from worker.ctpa import ensemble
from worker.ctpa.preprocess import NEIGHBOURS_MM, SETTINGS, Field

NAME = "pe-starter"
_FOLDS = 2


class Settings(Options):
    pass


def train(examples: Sequence[Example], _: Settings, run: Run, out: Path) -> None:
    """With so few patients none is held out, and the figures come from cross-validation."""
    chosen = [one for one in examples if one.is_ct and EMBOLISM in one.labels and one.side is not Side.TEST]
    scans = list(map(read_scan, sorted(chosen, key=lambda one: (not one.labels[EMBOLISM], one.patient))))
    if len({scan.patient for scan in scans}) < len(scans):
        raise DataError(f"{NAME} takes one scan of each patient")
    positives = sum(bool(scan.outlined_clots.any()) for scan in scans)
    if positives < _FOLDS:
        raise DataError(f"{NAME} needs at least {_FOLDS} patients with clot masks, and found {positives}")
    volumes = [prepare(scan) for scan in scans]
    trials: dict[bool, list[Trial]] = {False: [], True: []}  # by whether they ran in int8
    for fold in range(_FOLDS):
        others = [volume for index, volume in enumerate(volumes) if index % _FOLDS != fold]
        tested = scans[fold::_FOLDS] + [painted_out(scan) for scan in scans[fold::_FOLDS] if scan.outlined_clots.any()]
        with TemporaryDirectory() as folder:
            export_graph(_fit(run, f"clots-fold{fold}", others, steps=2000), Path(folder), ensemble.MEMBERS)
            for int8, found in trials.items():
                model = load_exported(Path(folder), ensemble.MEMBERS, int8=int8, many_rows=True)
                found += [run_trial(model, scan) for scan in tested]
    stack = fit_stack(*_slices(trials[False]), strength=30)
    evidence = Evidence(positives, len(scans) - positives, None)
    spec = FindingSpec(threshold=_threshold(trials[False], stack), combiner=stack, evidence=evidence)
    figures = [_figures(found, spec) for found in trials.values()]
    graph = _fit(run, "clots", volumes, steps=4500)
    int8_graphs = export_graph(graph, run.staging, ensemble.MEMBERS, int8=holds(*figures))
    draft = Draft(NAME, Pipeline.CTPA, SETTINGS, MEMBERS, [ensemble.MEMBERS], {EMBOLISM: spec}, int8=int8_graphs)
    heads = ["Scan", "Clot slices", "Peak on a clot", "Study score", "In int8", "Flagged"]
    table = Table(heads, [_row(trial, twin, spec) for trial, twin in zip(trials[False], trials[True], strict=True)])
    told = {"patients": len(scans), "threshold": spec.threshold, "figures": cards.markdown(table)}
    install(run, out, draft, chosen, (), int8=account(*figures), **told)


def untrained() -> dict[str, nn.Module]:
    """The bundle's graphs in torch, for the benchmark."""
    return {ensemble.MEMBERS: _Served(ClotNetworks(pretrained=False))}


class _Served(nn.Module):
    def __init__(self, networks: ClotNetworks) -> None:
        super().__init__()
        self.networks = networks

    def forward(self, hu: Tensor) -> tuple[Tensor]:
        return (self.networks(hu),)


def _fit(run: Run, name: str, volumes: list[Volume], steps: int) -> Graph:
    build, draw = partial(ClotNetworks, run.pretrained), partial(draw_patches, volumes)
    networks = fit(run, name, build, draw, clot_loss, Schedule(steps, 2e-3))
    return ct_graph(_Served(networks), ["clot"], Field((0, 0)), NEIGHBOURS_MM, calibration(volumes))


def _slices(trials: list[Trial]) -> tuple[dict[str, Array], Array]:
    """The stack's inputs for each slice, and whether it has a clot."""
    logits = np.concatenate([trial.logits for trial in trials])
    return dict(zip(MEMBERS, logits.T, strict=True)), np.concatenate([trial.has_clot for trial in trials])


def _study_score(stack: Combiner, trial: Trial) -> float:
    return float(ensemble.pool(trial.positions, stack(_slices([trial])[0])).max())


def _threshold(trials: list[Trial], stack: Combiner) -> float:
    """Halfway between the lowest score with an embolism and the highest without."""
    ill = np.array([trial.has_clot.any() for trial in trials])
    scores = np.array([_study_score(stack, trial) for trial in trials])
    return round(float(scores[ill].min() + scores[~ill].max()) / 2, 2)


def _figures(trials: list[Trial], spec: FindingSpec) -> dict[str, float]:
    inputs, has_clot = _slices(trials)
    right = [(_study_score(spec.combiner, trial) >= spec.threshold) == trial.has_clot.any() for trial in trials]
    return {
        "AUC of the slice score": float(roc_auc_score(has_clot, spec.combiner(inputs))),
        "Peak on a clot": float(np.concatenate([trial.hit for trial in trials])[has_clot].mean()),
        "Scans with the right flag": float(np.mean(right)),
    }


def _row(trial: Trial, in_int8: Trial, spec: FindingSpec) -> list[object]:
    hits = f"{trial.hit[trial.has_clot].mean():.0%}" if trial.has_clot.any() else ""
    scores = [_study_score(spec.combiner, each) for each in (trial, in_int8)]
    flagged = "yes" if scores[0] >= spec.threshold else "no"
    return [trial.patient, trial.has_clot.sum(), hits, *(f"{score:.2f}" for score in scores), flagged]
