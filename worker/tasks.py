"""The Celery worker of one queue."""

import logging
import threading

from celery import Celery, signals

from dicom_node import broker
from dicom_node.errors import describe
from dicom_node.loops import repeat
from worker.steps import Stepper

log = logging.getLogger(__name__)
_UNRUNG_SECONDS = 5.0


def consume(app: Celery, stepper: Stepper) -> None:
    """Runs until SIGTERM. The pool is `solo`: the models are loaded already, and nothing forks after that."""
    busy, stopping = threading.Lock(), threading.Event()

    def analyse() -> None:
        try:
            with busy:
                if case := stepper.lease():
                    broker.ring(app, stepper.pipeline)  # for another worker to take the next case
                    stepper.work(case)
                    broker.ring(app, stepper.pipeline)  # this case may need another step
        except Exception as error:  # noqa: BLE001 - the task's boundary: Celery would log the message
            log.error("the %s worker cannot take work: %s", stepper.pipeline, describe(error))

    def look_unasked() -> None:
        """A broker that is down, or a consumer that has silently lost its connection, only slows the work."""
        with busy:
            if case := stepper.lease():
                stepper.work(case)
        if not case:
            stopping.wait(_UNRUNG_SECONDS)

    app.task(analyse, name=broker.task_name(stepper.pipeline), shared=False)
    signals.setup_logging.connect(lambda **_: None, weak=False)  # which stops Celery from configuring it
    lookout = repeat("the look for work", look_unasked, stopping)
    try:
        app.Worker(
            hostname=f"{stepper.pipeline}@{stepper.holder}",
            queues=[stepper.pipeline.value],
            pool="solo",
            concurrency=1,
            quiet=True,
            redirect_stdouts=False,
            without_gossip=True,
            without_mingle=True,
            without_heartbeat=True,
        ).start()
    finally:
        stopping.set()
        lookout.join()
