"""The state of the service, for the operations page and the metrics."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from dicom_node import drift
from dicom_node.findings import Pipeline, Status
from dicom_node.ledger.database import Ledger
from dicom_node.ledger.oversight import Score
from dicom_node.ledger.schema import Case, Delivery, DeliveryState
from dicom_node.settings import Destination
from hilum import data_dir
from hilum.console.desk import Desk
from worker.standing import Standing

_LATEST = 1000  # results, for the time that they took
_FEWEST_BASELINE, _MOST_BASELINE, _RECENT = 100, 300, 100
_DRIFT_SECONDS = 60


@dataclass(frozen=True)
class Queue:
    pipeline: Pipeline
    depth: int
    oldest_at: float | None
    seconds: list[float]  # from the last image to the result: the median and the 95th percentile, if there are any


@dataclass(frozen=True)
class Outlet:
    destination: Destination
    owed: int
    refused: int
    failing: bool  # an attempt at something that it is still owed has failed
    error: str


@dataclass(frozen=True)
class Drift:
    scanner: str
    finding: str
    baseline: int
    recent: int
    gauges: list[drift.Gauge]


@dataclass(frozen=True)
class Vitals:
    queues: list[Queue]
    outlets: list[Outlet]
    spare_bytes: int
    standings: dict[str, Standing]
    drifts: list[Drift]


def take(desk: Desk) -> Vitals:
    config = desk.config
    with desk.ledger.read() as session:
        found = desk.standings(session)
        period = time.time() // _DRIFT_SECONDS
        return Vitals(
            [_queue(session, pipeline) for pipeline in Pipeline],
            [_outlet(session, to) for to in config.destinations],
            data_dir.spare_bytes(config),
            found,
            [
                one
                for name, now in found.items()
                for one in _drifts(desk.ledger, name, now.bundle.version, now.threshold, now.validated_at, period)
            ],
        )


def _queue(session: Session, pipeline: Pipeline) -> Queue:
    waiting = select(func.count(), func.min(Case.touched_at)).filter_by(status=Status.PENDING, pipeline=pipeline)
    depth, oldest_at = session.execute(waiting).one()
    taken = select(Case.concluded_at - Case.last_image_at).filter_by(status=Status.ANALYSED, pipeline=pipeline)
    seconds = list(session.scalars(taken.where(Case.concluded_at.is_not(None)).order_by(Case.id.desc()).limit(_LATEST)))
    return Queue(pipeline, depth, oldest_at, np.percentile(np.array(seconds), (50, 95)).tolist() if seconds else [])


def _outlet(session: Session, to: Destination) -> Outlet:
    own = select(func.count(), func.max(Delivery.error)).filter_by(destination=to.name)
    owed, setback = session.execute(own.filter_by(state=DeliveryState.OWED)).one()
    refused, refusal = session.execute(own.filter_by(state=DeliveryState.REFUSED)).one()
    return Outlet(to, owed, refused, bool(setback), setback or refusal or "")


@lru_cache(maxsize=32)
def _drifts(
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
