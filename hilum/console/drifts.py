"""Each scanner's latest scores beside its baseline, from the ledger."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache

from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from dicom_node import drift
from dicom_node.ledger.database import Ledger
from dicom_node.ledger.oversight import Score
from worker.standing import Standing

_FEWEST_BASELINE, _MOST_BASELINE, _RECENT = 100, 300, 100
_PERIOD_SECONDS = 60


@dataclass(frozen=True)
class Drift:
    scanner: str
    finding: str
    baseline: int
    recent: int
    gauges: list[drift.Gauge]


def drifts(ledger: Ledger, standings: Mapping[str, Standing]) -> Iterator[Drift]:
    period = time.time() // _PERIOD_SECONDS
    for name, now in standings.items():
        yield from _of_finding(ledger, name, now.bundle.version, now.threshold, now.validated_at, period)


@lru_cache(maxsize=32)
def _of_finding(
    ledger: Ledger, finding: str, version: str, threshold: float, validated_at: float | None, _period: float
) -> list[Drift]:
    """Once a period, however many pages are open."""
    with ledger.read() as session:
        return list(_compare(session, finding, version, threshold, validated_at or 0))


def _compare(session: Session, finding: str, version: str, threshold: float, validated_at: float) -> Iterator[Drift]:
    """A scanner's baseline is its results up to the validation; or its first, if it had too few by then."""
    own = (Score.finding == finding, Score.version == version)
    for scanner in _scanners(session, select(func.min(Score.scanner)).where(*own)):
        scores = select(Score.made_at, Score.score).where(*own, Score.scanner == scanner)
        latest_first = scores.order_by(Score.made_at.desc())
        baseline = session.execute(latest_first.where(Score.made_at <= validated_at).limit(_MOST_BASELINE)).all()
        if len(baseline) < _FEWEST_BASELINE:
            baseline = session.execute(scores.order_by(Score.made_at).limit(_FEWEST_BASELINE)).all()
        ended_at = max((row.made_at for row in baseline), default=time.time())
        recent = session.execute(latest_first.where(Score.made_at > ended_at).limit(_RECENT)).all()
        gauges = drift.compare([row.score for row in baseline], [row.score for row in recent], threshold)
        yield Drift(scanner, finding, len(baseline), len(recent), gauges)


def _scanners(session: Session, first: Select[str]) -> Iterator[str]:
    """By steps through the index. DISTINCT would read every score that there has ever been."""
    scanner = session.scalar(first)
    while scanner is not None:
        yield scanner
        scanner = session.scalar(first.where(Score.scanner > scanner))
