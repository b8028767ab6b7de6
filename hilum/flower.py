"""`hilum flower`: Celery Flower, read-only, behind the console's accounts."""

import asyncio
import logging
import secrets
import signal
from typing import Any

from flower.app import Flower
from flower.options import options
from flower.urls import settings
from kombu.entity import Queue
from sqlalchemy.exc import SQLAlchemyError
from tornado.httputil import HTTPMessageDelegate, HTTPServerRequest
from tornado.web import RequestHandler
from werkzeug.datastructures import Authorization

from dicom_node import tls
from dicom_node.errors import CannotStart
from dicom_node.findings import Pipeline
from dicom_node.ledger.database import Ledger
from hilum import data_dir, logs
from hilum.config import Config
from hilum.console import accounts

log = logging.getLogger(__name__)
_OPTIONS = {
    "read_only": True,
    "enable_events": False,  # the workers send them unasked
    "inspect_timeout": 3000.0,  # milliseconds: a worker answers only between its steps
    "max_tasks": 10_000,
    "purge_offline_workers": 600,  # seconds: a worker that is replaced has a new name
    "tasks_columns": "name,result,state,received,runtime,worker",
}


class _Refusal(RequestHandler):
    def initialize(self, status: int, reason: str) -> None:
        self._refusal = status, reason

    def check_xsrf_cookie(self) -> None:
        """Nothing is done, so there is nothing to forge."""

    def prepare(self) -> None:
        self.set_status(self._refusal[0])
        self.set_header("WWW-Authenticate", 'Basic realm="hilum", charset="UTF-8"')
        self.finish(self._refusal[1])


class _Guarded(Flower):  # type: ignore[misc]
    """The check comes before routing, so it also covers the pages that Flower leaves open."""

    def __init__(self, ledger: Ledger, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._ledger = ledger
        self._passes: dict[str, str] = {}  # by a digest of the credentials, since a password is slow to check
        # Flower opens its API, and checks for forged requests, only when it has a password of its own.
        self._own = Authorization("basic", {"username": "hilum", "password": secrets.token_hex()})
        self.options.basic_auth = [f"{self._own.username}:{self._own.password}"]

    def find_handler(self, request: HTTPServerRequest, **arguments: Any) -> HTTPMessageDelegate:
        try:
            if request.path != "/healthcheck":
                self._admit(request)
                request.headers["Authorization"] = self._own.to_header()
            found: HTTPMessageDelegate = super().find_handler(request, **arguments)
        except accounts.Refused as refusal:
            found = self.get_handler_delegate(request, _Refusal, {"status": refusal.status, "reason": str(refusal)})
        except SQLAlchemyError:
            found = self.get_handler_delegate(request, _Refusal, {"status": 503, "reason": "The ledger is down."})
        return found

    def _admit(self, request: HTTPServerRequest) -> None:
        given = Authorization.from_header(header := request.headers.get("Authorization", ""))
        if not given or given.type != "basic":
            raise accounts.Refused("Sign in as a user of the console; `hilum users add` makes one.", 401)
        with self._ledger.read() as session:
            if accounts.holder(session, self._passes.get(key := accounts.digest(header), "")):
                return
        name, password, address = given.username or "", given.password or "", f"{request.remote_ip}, to Flower"
        self._passes[key] = accounts.sign_in(self._ledger, name, password, address)


def run(config: Config) -> None:
    """Until SIGTERM."""
    if not config.broker_url:
        raise CannotStart("Flower needs `broker_url`: the embedded broker carries no events")
    logs.write_as(config.log_format)
    with data_dir.existing_ledger(config) as ledger:
        if not ledger:
            raise CannotStart("there is no ledger yet, and so no user; `hilum users add` makes both")
        _serve(config, ledger)


def _serve(config: Config, ledger: Ledger) -> None:
    logging.getLogger("tornado.access").setLevel(logging.ERROR)  # it warns of each request for a password
    asyncio.set_event_loop(loop := asyncio.new_event_loop())
    web = config.flower
    for name, value in (_OPTIONS | {"address": web.host, "port": web.port}).items():
        setattr(options, name, value)
    queues = data_dir.open_broker(config)  # named here, or Flower knows only those of workers that started before it
    queues.conf.update(task_default_queue=Pipeline.CXR.value, task_queues=[Queue(one.value) for one in Pipeline])
    flower = _Guarded(
        ledger,
        capp=queues,
        options=options,
        ssl_options=web.certificate and tls.web_context(web.certificate, web.key),
        **settings,
    )
    try:
        flower.start_http_server()
    except OSError as error:
        raise CannotStart(f"Flower cannot listen on {web.host}:{web.port}: {error.strerror}") from error
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, flower.stop)
    log.info("Flower is at %s", web.url)
    flower.start()
