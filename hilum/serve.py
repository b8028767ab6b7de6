"""`hilum serve`: start the roles in order, and stop them on a signal."""

import logging
import signal
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from sqlalchemy.exc import SQLAlchemyError

from dicom_node.errors import describe
from dicom_node.findings import Pipeline
from dicom_node.ledger import leases, outbox
from dicom_node.ledger.database import Ledger
from dicom_node.node import Node
from hilum import children, data_dir, logs
from hilum.config import Address, Config
from hilum.supervisor import Child
from worker.bundle import Bundle
from worker.standing import live, standings

log = logging.getLogger(__name__)
_WATCH_SECONDS = 0.05


@dataclass(frozen=True)
class Roles:
    node: bool
    queues: Sequence[Pipeline]  # a worker for each
    gpu: int | None
    console: bool


def serve(config: Config, roles: Roles, health_at: Address | None) -> None:
    logs.write_as(config.log_format)
    started, stopping = threading.Event(), threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())
    bundles = config.chosen_bundles()
    ledger, spool = data_dir.prepare(config)
    node, pool = None, list[Child]()

    def hindrance() -> str:
        if stopping.is_set() or not started.is_set():
            return "stopping" if stopping.is_set() else "starting"
        return (_hindrance_to_receiving(config) if node else "") or (_hindrance_to_work(ledger, pool) if pool else "")

    with ExitStack() as running:
        if health_at:
            from hilum import health  # slow to import

            running.enter_context(health.answering(health_at, hindrance))
        if roles.node:
            running.enter_context(data_dir.only_node(config))
            node = Node(config, ledger, spool, data_dir.open_broker(config))
        running.callback(_stop, node, pool)
        for queue in roles.queues:
            worker = partial(children.worker, queue, roles.gpu)
            pool.append(Child(f"{queue} worker", config, worker, partial(_free_leases, ledger)))
        if roles.console:
            pool.append(Child("console", config, children.console, lambda *_: True))
        while not all(child.ready for child in pool):
            if _tend(pool, stopping):
                return
        with data_dir.naming_the_ledger():
            if node or roles.queues:
                _apply_the_shadow_rule(config, ledger, bundles)
            if node:
                node.start()
                log.info("listening as %s on %s:%d", config.dicom.ae_title, config.dicom.host, config.dicom.port)
        started.set()
        while not _tend(pool, stopping):
            pass


def _tend(pool: list[Child], stopping: threading.Event) -> bool:
    """Returns whether it is time to stop."""
    for child in pool:
        child.tend()
    return stopping.wait(_WATCH_SECONDS)


def _hindrance_to_receiving(config: Config) -> str:
    """A node takes images without the ledger, the broker or a worker."""
    return "" if data_dir.spare_bytes(config) > 0 else "the disk is nearly full"


def _hindrance_to_work(ledger: Ledger, pool: list[Child]) -> str:
    if absent := [child.name for child in pool if not child.ready]:
        return f"the {absent[0]} is starting"
    try:
        ledger.engine.connect().close()
    except SQLAlchemyError:
        return "the ledger does not answer"
    return ""


def _apply_the_shadow_rule(config: Config, ledger: Ledger, bundles: Sequence[Bundle]) -> None:
    with ledger.write() as session:
        found = standings(session, bundles, config.live)
        if withheld := outbox.withhold(session, live(found)):
            log.warning("%d objects owed to clinical destinations are withheld: they are now in shadow", withheld)
    for finding, one in found.items():
        state = f"in shadow, and goes only to test destinations: {one.shadow}" if one.shadow else "live"
        log.info("%s is %s", finding, state)
    if not live(found):
        for destination in (to for to in config.destinations if not to.test):
            log.warning("%s will get nothing: no finding is live, and it is not marked `test = true`", destination.name)


def _free_leases(ledger: Ledger, holder: str, crashed: bool) -> bool:
    try:
        with ledger.write() as session:
            leases.revoke(session, holder, crashed=crashed)
    except SQLAlchemyError as error:
        log.error("a dead worker's leases cannot be freed: %s", describe(error))
        return False
    return True


def _stop(node: Node | None, pool: list[Child]) -> None:
    for child in pool:
        child.ask_to_stop()
    if node:
        node.stop()
    for child in pool:
        child.stop()
