"""Contenders take turns, so that a change in the machine's speed falls on all of them alike."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from hilum.terminal import progress

_REST_SECONDS = 0.3  # thread pools spin for a while after their work


class Unavailable(Exception):
    """Something that a measure needs is not installed."""


@dataclass(frozen=True)
class Comparison:
    title: str
    unit: str
    samples: Mapping[str, list[float]]  # by contender
    baseline: str | None = None  # the contender that the others are set against

    def lead(self, contender: str) -> float | None:
        """How many times faster, or smaller, than the baseline."""
        if self.baseline is None:
            return None
        ratio = median(self.samples[contender]) / median(self.samples[self.baseline])
        return ratio if self.unit.endswith("/s") else 1 / ratio


@dataclass(frozen=True)
class Trial:
    rounds: int
    scratch: Path
    ct: Path | None  # a CTPA to use in place of the phantom
    size: float  # a share of the usual number of images

    def count(self, usual: int, least: int = 2) -> int:
        return max(round(usual * self.size), least)

    def interleave[Sample](self, label: str, contenders: Mapping[str, Callable[[], Sample]]) -> dict[str, list[Sample]]:
        names = list(contenders)
        turns = [names[(start + step) % len(names)] for start in range(self.rounds) for step in range(len(names))]
        samples: dict[str, list[Sample]] = {name: [] for name in names}
        for name in progress(turns, label, quiet=False):
            time.sleep(_REST_SECONDS)
            samples[name].append(contenders[name]())
        return samples


def seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started
