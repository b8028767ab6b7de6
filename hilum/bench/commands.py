"""The command line, from the shell's point of view: each time includes starting Python."""

import subprocess
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from hilum.bench import inputs
from hilum.bench.clinic import clinic
from hilum.bench.trial import Comparison, Trial, seconds
from hilum.rig.samples import save
from hilum.rig.server import HILUM


def measure(trial: Trial) -> Iterator[Comparison]:
    films, cts, slices = trial.count(50), trial.count(10), trial.count(300, inputs.FEWEST_SLICES)
    film, ct = [inputs.full_size_film()], list(inputs.phantom(slices))
    one_film, one_ct = save(film, trial.scratch / "film"), trial.ct or save(ct, trial.scratch / "ct")
    many_films, many_cts = trial.scratch / "films", trial.scratch / "cts"
    for _ in range(films):
        save(inputs.as_new_study(film), many_films)
    for _ in range(cts):
        save(inputs.as_new_study(ct), many_cts)
    turns = {
        "--help": partial(_time, "--help"),
        "route, 1 file": partial(_time, "route", one_film),
        f"route, {cts * slices:,} files": partial(_time, "route", many_cts),
        "analyze, 1 radiograph": partial(_time, "analyze", one_film),
        f"analyze, {films} radiographs": partial(_time, "analyze", many_films),
        "analyze, 1 CTPA": partial(_time, "analyze", one_ct),
        f"analyze, {cts} CTPAs of {slices} files": partial(_time, "analyze", many_cts),
        "serve, until it is ready": partial(_start_up, trial),
    }
    yield Comparison("Commands", "s", trial.interleave("Commands", turns))


def _time(*arguments: str | Path) -> float:
    return seconds(partial(subprocess.run, [*HILUM, *arguments], check=True, capture_output=True))


def _start_up(trial: Trial) -> float:
    started = time.perf_counter()
    with clinic(trial.scratch):
        return time.perf_counter() - started
