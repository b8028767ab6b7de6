"""What runs in the supervisor's child processes. Each gets ready, and then works until it is told to stop.

Their libraries are imported only there, so that the supervisor's own process, which is the node's, stays small.
"""

import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from functools import partial
from multiprocessing.connection import Connection

from dicom_node import broker
from dicom_node.errors import CannotStart
from dicom_node.findings import Pipeline
from dicom_node.spool import Spool
from hilum import data_dir, logs
from hilum.config import Config
from worker.bundle import choose_bundles

Work = Callable[[], None]
_BACKGROUND_NICENESS = 5  # a radiograph, and the node, get the processor before a backlog of CT does


def run(prepare: Callable[[str], Work], holder: str, supervisor: Connection) -> None:
    """Sends the supervisor "" once it is ready, or why it cannot start. `holder` is its name on leases."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    logs.configure()
    try:
        work = prepare(holder)
    except CannotStart as error:
        supervisor.send(str(error))
        return
    supervisor.send("")
    work()


def worker(config: Config, pipeline: Pipeline, holder: str) -> Work:
    if pipeline is Pipeline.CTPA:
        os.nice(_BACKGROUND_NICENESS)
    from dicom_node.reports.header import warm_up
    from worker.analysers import load_analyser
    from worker.publishing import Publisher
    from worker.steps import Stepper
    from worker.tasks import consume

    analyser = load_analyser(pipeline, choose_bundles(config.bundles), config.runtime)
    warm_up()
    publisher = Publisher(Spool(config.data_dir / data_dir.SPOOL), analyser.bundles, config.live, config)
    stepper = Stepper(pipeline, holder, data_dir.open_ledger(config), analyser, publisher)
    queues = broker.connect(config.broker_url, config.data_dir / data_dir.BROKER)
    logging.getLogger(__name__).info("%s worker ready, as process %d", pipeline, os.getpid())
    return partial(consume, queues, stepper)


def console(config: Config, _holder: str) -> Work:
    from hilum.console.process import start

    return start(config)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
