"""Whether a scanner's latest results differ from its baseline's."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

FEWEST = 30  # on each side
# The tests are repeated all day for every scanner and finding, so each must be strict, and a shift must also be large.
_ALPHA = 1e-4
_SMALLEST_RATE_SHIFT, _SMALLEST_KS = 0.03, 0.15
type Scores = Sequence[float | None]  # None for a case that was not analysed


@dataclass(frozen=True)
class Gauge:
    name: str
    baseline: float | None
    recent: float | None
    shifted: bool


def compare(baseline: Scores, recent: Scores, threshold: float) -> list[Gauge]:
    before, after = ([score for score in side if score is not None] for side in (baseline, recent))
    shifted = False
    if min(len(before), len(after)) >= FEWEST:
        from scipy import stats  # slow to import, and large

        test = stats.ks_2samp(before, after, method="asymp")
        shifted = bool(test.pvalue < _ALPHA and test.statistic >= _SMALLEST_KS)
    return [
        _rate("flag_rate", *([score >= threshold for score in side] for side in (before, after))),
        Gauge("median_score", median(before) if before else None, median(after) if after else None, shifted),
        _rate("not_analysed_rate", *([score is None for score in side] for side in (baseline, recent))),
    ]


def _rate(name: str, before: list[bool], after: list[bool]) -> Gauge:
    old, new = (sum(side) / len(side) if side else None for side in (before, after))
    if old is None or new is None or min(len(before), len(after)) < FEWEST:
        return Gauge(name, old, new, False)
    from scipy import stats

    table = [[sum(side), len(side) - sum(side)] for side in (before, after)]
    large = abs(new - old) >= _SMALLEST_RATE_SHIFT
    return Gauge(name, old, new, large and bool(stats.fisher_exact(table).pvalue < _ALPHA))
