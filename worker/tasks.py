"""The Celery worker of one queue."""

import logging
import threading
import time
from collections.abc import Callable

from celery import Celery, signals
from celery.apps.worker import Worker, install_worker_term_handler

from dicom_node import broker
from dicom_node.errors import describe
from dicom_node.loops import repeat
from worker.steps import Stepper

log = logging.getLogger(__name__)
_UNRUNG_SECONDS = 5.0
_HEARTBEAT_SECONDS = 5.0  # none is sent during a step, and Flower takes two that are missed for death


class _Worker(Worker):  # type: ignore[misc]
    def install_platform_tweaks(self, worker: Worker) -> None:
        """Only SIGTERM, and without a line outside the log. Celery's own would also restart the process on SIGHUP."""
        install_worker_term_handler(worker, verbose=False)


def consumer(app: Celery, stepper: Stepper) -> Callable[[], None]:
    """What it returns runs until SIGTERM. The pool is `solo`: the models are loaded, and nothing forks after that."""
    busy, stopping, rung_at = threading.Lock(), threading.Event(), 0.0

    def analyse() -> str:
        """What it returns is for Flower to show."""
        nonlocal rung_at
        rung_at = time.monotonic()
        try:
            with busy:
                if not (case := stepper.lease()):
                    return "nothing was owed"
                broker.ring(app, stepper.pipeline)  # for another worker to take the next case
                stepper.work(case)
                broker.ring(app, stepper.pipeline)  # this case may need another step
                return f"case {case.id}"
        except Exception as error:  # noqa: BLE001 - the task's boundary: Celery would log the message
            log.error("the %s worker cannot take work: %s", stepper.pipeline, describe(error))
            return "failed; see the worker's log"

    def look_unasked() -> None:
        """A broker that is down, or a consumer that has silently lost its connection, only slows the work."""
        while not stopping.is_set() and time.monotonic() > rung_at + _UNRUNG_SECONDS:
            with busy:
                if not (case := stepper.lease()):
                    break
                stepper.work(case)
        stopping.wait(_UNRUNG_SECONDS)

    app.task(analyse, name=broker.task_name(stepper.pipeline), shared=False)
    signals.setup_logging.connect(lambda **_: None, weak=False)  # which stops Celery from configuring it
    worker = _Worker(
        app=app,
        hostname=f"{stepper.pipeline}@{stepper.holder}",
        queues=[stepper.pipeline.value],
        pool="solo",
        concurrency=1,
        prefetch_multiplier=1,
        quiet=True,
        redirect_stdouts=False,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=not app.conf.worker_send_task_events,
        heartbeat_interval=_HEARTBEAT_SECONDS,
    )

    def consume() -> None:
        lookout = repeat("the look for work", look_unasked, stopping)
        try:
            worker.start()
        finally:
            stopping.set()
            lookout.join()

    return consume
