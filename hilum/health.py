"""Liveness and readiness over HTTP, for an orchestrator and for Prometheus. They say nothing of any study."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Gauge, generate_latest
from werkzeug import Request, Response

from hilum import web
from hilum.config import Address

type Hindrance = Callable[[], str]  # why this process cannot do its job now; empty when it can


@contextmanager
def answering(at: Address, hindrance: Hindrance) -> Iterator[None]:
    registry = CollectorRegistry()
    Gauge("hilum_ready", "1 when this process can do its job.", registry=registry).set_function(lambda: not hindrance())

    @Request.application
    def answer(request: Request) -> Response:
        match request.path:
            case "/healthz":
                return Response("alive\n")
            case "/readyz":
                return Response(f"{why}\n", 503) if (why := hindrance()) else Response("ready\n")
            case "/metrics":
                return Response(generate_latest(registry), content_type=CONTENT_TYPE_LATEST)
        return Response("expected /healthz, /readyz or /metrics\n", 404)

    server = web.listen("--health", at, answer)
    threading.Thread(target=server.serve, name="health", daemon=True).start()
    try:
        yield
    finally:
        server.stop()
