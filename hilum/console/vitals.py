"""The state of the service, for the operations page and the metrics."""

from dataclasses import dataclass

import numpy as np
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from dicom_node.findings import Pipeline, Status
from dicom_node.ledger.schema import Case, Delivery, DeliveryState
from dicom_node.settings import Destination
from hilum import data_dir
from hilum.console.desk import Desk
from hilum.console.drifts import Drift, drifts
from worker.standing import Standing

_LATEST = 1000  # results, for the time that they took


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
        return Vitals(
            [_queue(session, pipeline) for pipeline in Pipeline],
            [_outlet(session, to) for to in config.destinations],
            data_dir.spare_bytes(config),
            found,
            list(drifts(desk.ledger, found)),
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
