"""Celery, as a doorbell. A message says only that its queue has work; the ledger says which.

So a lost, late or doubled message changes nothing, and the broker never sees patient data.
"""

import logging
import ssl
import uuid
from pathlib import Path
from queue import Empty
from typing import Any

from celery import Celery
from kombu.exceptions import OperationalError
from kombu.transport import filesystem, virtual
from kombu.utils.json import dumps, loads

from dicom_node.errors import CannotStart, describe
from dicom_node.findings import Pipeline

log = logging.getLogger(__name__)
_POLLING_SECONDS = 0.02
_REPLY_SECONDS = 5
_MOST_RINGS = 64


class _Channel(filesystem.Channel):
    """Celery's filesystem transport, with renames where it would let a half-written file be read.

    Each queue has one file name, so rings do not pile up while no worker is running.
    """

    supports_fanout = False  # keeps the routing table in memory, and not in a file with the same race

    def get_table(self, exchange: str) -> Any:
        return virtual.Channel.get_table(self, exchange)

    def _size(self, queue: str) -> int:
        return int(Path(self.data_folder_in, f"ring.{queue}.msg").exists())

    def _put(self, queue: str, message: Any, **_: Any) -> None:  # type: ignore[override]
        private = Path(self.data_folder_out, uuid.uuid4().hex)
        private.parent.mkdir(0o700, exist_ok=True)  # which also mends a wiped broker
        try:
            private.write_text(dumps(message))
            private.rename(private.with_name(f"ring.{queue}.msg"))
        finally:
            private.unlink(missing_ok=True)

    def _get(self, queue: str, timeout: float | None = None) -> Any:
        private = Path(self.data_folder_in, uuid.uuid4().hex)
        try:
            private.with_name(f"ring.{queue}.msg").rename(private)
            return loads(private.read_text())
        except (OSError, ValueError):  # no ring, a full disk, or a file that a power cut left empty
            raise Empty from None
        finally:
            private.unlink(missing_ok=True)


class EmbeddedTransport(filesystem.Transport):
    Channel = _Channel


def task_name(pipeline: Pipeline) -> str:
    return f"hilum.analyse_{pipeline}"


def connect(url: str | None, folder: Path) -> Celery:
    app = Celery("hilum", broker=url or "filesystem://localhost", set_as_current=False, fixups=[])
    app.conf.update(
        task_ignore_result=True,
        task_publish_retry=False,
        worker_hijack_root_logger=False,
        worker_enable_remote_control=bool(url),  # these two are for Flower
        worker_send_task_events=bool(url),
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
    )
    if url:
        if url.startswith("rediss"):  # Celery would take any certificate
            app.conf.broker_use_ssl = {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True}
        app.conf.broker_transport_options = {
            **dict.fromkeys(("socket_timeout", "socket_connect_timeout"), _REPLY_SECONDS),
            "max_retries": 0,
        }
    else:
        app.conf.broker_transport = f"{__name__}:{EmbeddedTransport.__name__}"
        app.conf.broker_transport_options = {
            **dict.fromkeys(("data_folder_in", "data_folder_out"), str(folder)),
            "polling_interval": _POLLING_SECONDS,
        }
    return app


def ring(app: Celery, pipeline: Pipeline) -> bool:
    """Whether it rang. Rings do not pile up while no worker is running."""
    try:
        with app.producer_or_acquire() as producer:
            if producer.channel.queue_declare(pipeline.value).message_count < _MOST_RINGS:
                app.send_task(task_name(pipeline), queue=pipeline.value, producer=producer)
    except Exception as error:  # noqa: BLE001 - the broker's boundary: each transport has its own errors
        log.debug("the broker took no ring: %s", describe(error))
        return False
    return True


def check(app: Celery) -> None:
    try:
        with app.connection_for_write() as connection:
            connection.ensure_connection(max_retries=0)
    except OperationalError as error:
        raise CannotStart(str(error)) from error
