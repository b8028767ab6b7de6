"""Celery, as a doorbell. A message says only that its queue has work; the ledger says which.

So a lost, late or doubled message changes nothing, and the broker never sees patient data.
"""

import logging
import ssl
from pathlib import Path

from celery import Celery
from kombu.exceptions import OperationalError

from dicom_node.embedded_broker import EmbeddedTransport
from dicom_node.errors import CannotStart, describe
from dicom_node.findings import Pipeline

log = logging.getLogger(__name__)
_POLLING_SECONDS = 0.02
_REPLY_SECONDS = 5
_MOST_RINGS = 64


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
        app.conf.broker_transport = f"{EmbeddedTransport.__module__}:{EmbeddedTransport.__name__}"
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
