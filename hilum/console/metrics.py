"""The service's vitals, as a page and for Prometheus."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

from flask import Blueprint, Response, render_template
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import GaugeMetricFamily

from dicom_node import broker
from dicom_node.errors import CannotStart
from hilum import data_dir
from hilum.config import Config
from hilum.console import vitals
from hilum.console.desk import desk
from hilum.console.drifts import Drift

pages = Blueprint("metrics", __name__)
_FILING_SECONDS = 60


@pages.get("/operations")
def operations() -> str:
    return render_template("operations.html", vitals=vitals.take(desk()))


@pages.get("/metrics")
def metrics() -> Response:
    """It holds no patient data, and needs no sign-in."""
    return Response(generate_latest(_Gauges()), content_type=CONTENT_TYPE_LATEST)


class _Gauges:
    def collect(self) -> Iterator[GaugeMetricFamily]:
        now, config = vitals.take(desk()), desk().config
        yield from _of_queues(now.queues)
        yield from _of_outlets(now.outlets)
        yield from _of_drifts(now.drifts)
        live = [(name, not standing.shadow) for name, standing in now.standings.items()]
        yield _gauge("finding_live", "1 when it is out of shadow.", ["finding"], live)
        yield _gauge("disk_spare_bytes", "Room for images, above the reserve.", [], [(now.spare_bytes,)])
        unfiled = data_dir.unfiled(config, _FILING_SECONDS)
        yield _gauge("images_unfiled", "Acknowledged over a minute ago, and not in the ledger.", [], [(unfiled,)])
        yield _gauge("broker_up", "1 when it answers.", [], [(_broker_answers(config),)])


def _of_queues(queues: list[vitals.Queue]) -> Iterator[GaugeMetricFamily]:
    yield _gauge("queue_depth", "Cases that are pending.", ["pipeline"], [(q.pipeline, q.depth) for q in queues])
    waits = [(q.pipeline, time.time() - q.oldest_at if q.oldest_at else 0) for q in queues]
    yield _gauge("queue_wait_seconds", "The longest that a pending case has waited.", ["pipeline"], waits)
    seconds = [(q.pipeline, *pair) for q in queues for pair in zip(("50", "95"), q.seconds, strict=False)]
    yield _gauge("result_seconds", "From the last image to the result.", ["pipeline", "percentile"], seconds)


def _of_outlets(outlets: list[vitals.Outlet]) -> Iterator[GaugeMetricFamily]:
    counts = [(o.destination.name, state, getattr(o, state)) for o in outlets for state in ("owed", "refused")]
    yield _gauge("deliveries", "Objects that a destination does not have.", ["destination", "state"], counts)
    failing = [(o.destination.name, o.failing) for o in outlets]
    yield _gauge("destination_failing", "1 when it has not taken something that it is owed.", ["destination"], failing)


def _of_drifts(drifts: list[Drift]) -> Iterator[GaugeMetricFamily]:
    gauges = [((one.scanner, one.finding, gauge.name), gauge) for one in drifts for gauge in one.gauges]
    labels = ["scanner", "finding", "measure"]
    yield _gauge("drift_shifted", "1 when it has left its baseline.", labels, [(*key, g.shifted) for key, g in gauges])
    values = [(*key, period, getattr(gauge, period)) for key, gauge in gauges for period in ("baseline", "recent")]
    yield _gauge("drift_value", "The measure itself.", [*labels, "period"], values)


def _broker_answers(config: Config) -> bool:
    try:
        if config.broker_url:
            broker.check(data_dir.open_broker(config))
    except CannotStart:
        return False
    return True


def _gauge(name: str, meaning: str, labels: list[str], rows: Sequence[tuple[Any, ...]]) -> GaugeMetricFamily:
    """Each row is its labels' values, and then its own."""
    family = GaugeMetricFamily(f"hilum_{name}", meaning, labels=labels)
    for *values, value in rows:
        if value is not None:
            family.add_metric(list(map(str, values)), float(value))
    return family
