"""What runs in the supervisor's child processes. Each gets ready, and then works until it is told to stop.

Their libraries are imported only there, so that the supervisor's own process, which is the node's, stays small.
"""

import gc
import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection

from dicom_node.errors import CannotStart
from dicom_node.findings import Pipeline
from dicom_node.spool import Spool
from hilum import data_dir, logs
from hilum.config import Config
from worker.bundle import choose_bundles
from worker.runtimes.names import RuntimeName

type Work = Callable[[], None]
type Preparation = Callable[[Config, str], Work]  # given the process's name on leases
_BACKGROUND_NICENESS = 5  # a radiograph, and the node, get the processor before a backlog of CT does


def run(prepare: Preparation, config: Config, holder: str, supervisor: Connection) -> None:
    """Sends the supervisor "" once it is ready, or why it cannot start."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    logs.configure()
    logs.write_as(config.log_format)
    try:
        work = prepare(config, holder)
    except CannotStart as error:
        supervisor.send(str(error))
        return
    gc.freeze()  # or a study would now and then wait for a walk through every library's objects
    supervisor.send("")
    work()


def worker(pipeline: Pipeline, gpu: int | None, config: Config, holder: str) -> Work:
    if gpu is not None:
        _take_gpu(gpu, config.runtime)
    if pipeline is Pipeline.CTPA:
        os.nice(_BACKGROUND_NICENESS)
    from dicom_node.reports.header import warm_up
    from worker.analysers import load_analyser
    from worker.publishing import Publisher
    from worker.steps import Stepper
    from worker.tasks import consumer

    analyser = load_analyser(pipeline, choose_bundles(config.bundles), config.runtime)
    warm_up()
    publisher = Publisher(Spool(config.data_dir / data_dir.SPOOL), analyser.bundles, config.live, config)
    stepper = Stepper(pipeline, holder, data_dir.open_ledger(config), analyser, publisher)
    consume = consumer(data_dir.open_broker(config), stepper)
    logging.getLogger(__name__).info("%s worker ready, as process %d", pipeline, os.getpid())
    return consume


def console(config: Config, _holder: str) -> Work:
    from hilum.console.process import start

    return start(config)


def _take_gpu(number: int, runtime: RuntimeName) -> None:
    """Numbered as `nvidia-smi` does. Without the check, `auto` would quietly take the processor."""
    os.environ.update(CUDA_VISIBLE_DEVICES=str(number), CUDA_DEVICE_ORDER="PCI_BUS_ID")
    from worker.runtimes.choice import variants
    from worker.runtimes.contract import Unfit

    if runtime is RuntimeName.OPENVINO:
        raise CannotStart(f'cannot use GPU {number}: the config says `runtime = "{runtime}"`')
    try:
        variants(RuntimeName.CUDA, many_rows=False)
    except Unfit as fault:
        raise CannotStart(f"cannot use GPU {number}: {fault}") from fault


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
