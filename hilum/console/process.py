"""The console's own process, so that a slow page cannot hold up the node's interpreter."""

import logging
import ssl
from collections.abc import Callable

from cheroot import wsgi
from cheroot.ssl.builtin import BuiltinSSLAdapter
from flask import Flask

from dicom_node.errors import CannotStart
from hilum import data_dir
from hilum.config import Config, Console
from hilum.console import accounts
from hilum.console.app import LARGEST_REQUEST, create_app
from hilum.console.desk import Desk

log = logging.getLogger(__name__)


def start(config: Config) -> Callable[[], None]:
    """Takes the port. What it returns serves for ever."""
    ledger = data_dir.open_ledger(config)
    server = listen(config.console, create_app(Desk(config, ledger, config.chosen_bundles())))
    log.info("the console is at %s", config.console.url)
    with data_dir.naming_the_ledger(), ledger.write() as session:
        link = None if accounts.names(session) else accounts.issue(session, accounts.LINK_USER, link=True)
    if link:
        print(f"Sign in to the console, once, at {config.console.url}/enter/{link}", flush=True)
    return server.serve


def listen(settings: Console, app: Flask | None) -> wsgi.Server:
    server = wsgi.Server((settings.host, settings.port), app)
    server.max_request_header_size = server.max_request_body_size = LARGEST_REQUEST
    try:
        if settings.certificate:
            server.ssl_adapter = BuiltinSSLAdapter(str(settings.certificate), str(settings.key or settings.certificate))
    except (OSError, ssl.SSLError) as error:
        raise CannotStart(f"cannot use {settings.certificate} and its key for the console: {error.strerror}") from error
    try:
        server.prepare()
    except OSError as error:
        raise CannotStart(f"the console cannot listen on {settings.host}:{settings.port}: {error}") from error
    return server
