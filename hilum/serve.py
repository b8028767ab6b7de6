"""`hilum serve`: start the roles in order, and stop them on a signal."""

import logging
import signal
import threading
from contextlib import ExitStack
from functools import partial

from sqlalchemy.exc import SQLAlchemyError

from dicom_node import broker
from dicom_node.errors import describe
from dicom_node.findings import Pipeline
from dicom_node.ledger import leases
from dicom_node.ledger.database import Ledger
from dicom_node.node import Node
from hilum import children, data_dir
from hilum.config import Config
from hilum.supervisor import Child
from worker.standing import standings

log = logging.getLogger(__name__)
_WATCH_SECONDS = 0.05


def serve(config: Config, *, node: bool, workers: bool, console: bool) -> None:
    stopping = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())
    bundles = config.chosen_bundles()
    ledger, spool = data_dir.prepare(config)
    with ExitStack() as running:
        listener, pool = None, []
        if node:
            running.enter_context(data_dir.only_node(config))
            queues = broker.connect(config.broker_url, config.data_dir / data_dir.BROKER)
            listener = Node(config, ledger, spool, queues)
        if workers:
            pool = [
                Child(f"{one} worker", partial(children.worker, config, one), partial(_free_leases, ledger))
                for one in Pipeline
            ]
        if console:
            pool.append(Child("console", partial(children.console, config), lambda *_: None))
        running.callback(_stop, listener, pool)
        while not all(child.ready() for child in pool):
            if stopping.wait(_WATCH_SECONDS):
                return
        with data_dir.naming_the_ledger(), ledger.read() as session:
            _announce(config, {name: one.shadow for name, one in standings(session, bundles, config.live).items()})
        if listener:
            with data_dir.naming_the_ledger():
                listener.start()
            log.info("listening as %s on %s:%d", config.dicom.ae_title, config.dicom.host, config.dicom.port)
        while not stopping.wait(_WATCH_SECONDS):
            for child in pool:
                child.tend()


def _announce(config: Config, reasons: dict[str, str]) -> None:
    for finding, why in reasons.items():
        log.info("%s is %s", finding, f"in shadow, and goes only to test destinations: {why}" if why else "live")
    if all(reasons.values()):
        for destination in (to for to in config.destinations if not to.test):
            log.warning(
                "%s will get nothing: no finding is live, and it is not marked `test = true`",
                destination.name,
            )


def _free_leases(ledger: Ledger, holder: str, crashed: bool) -> None:
    try:
        with ledger.write() as session:
            leases.revoke(session, holder, crashed=crashed)
    except SQLAlchemyError as error:
        log.error("a dead worker's leases are left to expire: %s", describe(error))


def _stop(listener: Node | None, pool: list[Child]) -> None:
    for child in pool:
        child.ask_to_stop()
    if listener:
        listener.stop()
    for child in pool:
        child.stop()
