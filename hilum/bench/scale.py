"""One series of 300 slices against one of 3,000, each sent at full speed to a new server."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from pydicom import dcmread

from dicom_node.findings import Pipeline
from hilum.bench import inputs
from hilum.bench.clinic import clinic
from hilum.bench.trial import Comparison, Trial
from hilum.rig.samples import save

_SMALL, _LARGE = 300, 3000


def measure(trial: Trial) -> Iterator[Comparison]:
    small = trial.count(_SMALL, inputs.FEWEST_SLICES)
    large = trial.count(_LARGE, small + 1)
    folders = {f"{size:,} slices": save(inputs.phantom(size), trial.scratch / str(size)) for size in (small, large)}
    costs = trial.interleave("Scale", {name: partial(_cost, trial, folder) for name, folder in folders.items()})
    for index, (title, unit) in enumerate([("First image to report", "s"), ("The CT worker's peak memory", "MB")]):
        samples = {name: [cost[index] for cost in turns] for name, turns in costs.items()}
        yield Comparison(title, unit, samples, f"{large:,} slices")


def _cost(trial: Trial, folder: Path) -> tuple[float, float]:
    paths = sorted(folder.iterdir())
    with clinic(trial.scratch) as site:
        started = time.perf_counter()
        site.send(map(dcmread, paths))
        return site.report_time(dcmread(paths[0])) - started, site.peak_megabytes(Pipeline.CTPA)
