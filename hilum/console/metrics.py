"""The service's vitals, as a page and for Prometheus."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from flask import Blueprint, Response, render_template
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import GaugeMetricFamily

from hilum.console import vitals
from hilum.console.desk import desk

pages = Blueprint("metrics", __name__)


@pages.get("/operations")
def operations() -> str:
    return render_template("operations.html", vitals=vitals.take(desk()))


@pages.get("/metrics")
def metrics() -> Response:
    """It holds no patient data, and needs no sign-in."""
    return Response(generate_latest(_Gauges(vitals.take(desk()))), content_type=CONTENT_TYPE_LATEST)


@dataclass(frozen=True)
class _Gauges:
    now: vitals.Vitals

    def collect(self) -> Iterator[GaugeMetricFamily]:
        now = self.now
        yield _gauge(
            "queue_depth", "Cases that are pending.", ["pipeline"], [(q.pipeline, q.depth) for q in now.queues]
        )
        seconds = [(q.pipeline, *pair) for q in now.queues for pair in zip(("50", "95"), q.seconds, strict=False)]
        yield _gauge("result_seconds", "From the last image to the result.", ["pipeline", "percentile"], seconds)
        counts = [(o.destination.name, state, getattr(o, state)) for o in now.outlets for state in ("owed", "refused")]
        yield _gauge("deliveries", "Objects that a destination does not have.", ["destination", "state"], counts)
        yield _gauge("disk_spare_bytes", "Room for images, above the reserve.", [], [(now.spare_bytes,)])
        live = [(name, not standing.shadow) for name, standing in now.standings.items()]
        yield _gauge("finding_live", "1 when it is out of shadow.", ["finding"], live)
        gauges = [((one.scanner, one.finding, gauge.name), gauge) for one in now.drifts for gauge in one.gauges]
        labels = ["scanner", "finding", "measure"]
        yield _gauge(
            "drift_shifted", "1 when it has left its baseline.", labels, [(*key, g.shifted) for key, g in gauges]
        )
        values = [(*key, period, getattr(gauge, period)) for key, gauge in gauges for period in ("baseline", "recent")]
        yield _gauge("drift_value", "The measure itself.", [*labels, "period"], values)


def _gauge(name: str, meaning: str, labels: list[str], rows: Sequence[tuple[Any, ...]]) -> GaugeMetricFamily:
    """Each row is its labels' values, and then its own."""
    family = GaugeMetricFamily(f"hilum_{name}", meaning, labels=labels)
    for *values, value in rows:
        if value is not None:
            family.add_metric(list(map(str, values)), float(value))
    return family
