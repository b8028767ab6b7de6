"""Listen, give each caller a thread, and hang up on those that stall."""

import contextlib
import itertools
import logging
import socket
import socketserver
import ssl
import threading
import time
from collections.abc import Callable
from typing import Any

from pynetdicom import pdu

from dicom_node import tls
from dicom_node.errors import describe
from dicom_node.events import Closed, Event, Stored
from dicom_node.scp.association import Association
from dicom_node.scp.link import LARGEST_PDU, Link, Pdu, ProtocolError, framed
from dicom_node.scp.negotiation import Agreement, Rejection, negotiate
from dicom_node.settings import Listener
from dicom_node.spool import Spool

log = logging.getLogger(__name__)
MOST_ASSOCIATIONS = 128
MOST_STRANGERS = 64  # connections that have not yet said who they are
_REQUEST_SECONDS = 10.0
_ABORT = framed(Pdu.ABORT, b"\0\0\2\0")


class Scp(socketserver.ThreadingTCPServer):
    """Takes its port when made, and answers from `server_activate` on."""

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = MOST_ASSOCIATIONS

    def __init__(self, settings: Listener, spool: Spool, notify: Callable[[Event], None]) -> None:
        self._tls = tls.context(settings.tls, server=True) if settings.tls else None
        self.address_family = _family(settings)
        super().__init__((settings.host, settings.port), socketserver.BaseRequestHandler, False)
        self._settings, self._spool, self._notify = settings, spool, notify
        self._slots = threading.Semaphore(MOST_ASSOCIATIONS)
        self._links: dict[socket.socket, Link] = {}
        self._strangers: dict[Link, None] = {}  # the oldest first
        self._numbers = itertools.count(1)
        self.server_bind()

    def get_request(self) -> tuple[socket.socket, Any]:
        connection, address = super().get_request()
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self._tls:
            connection = self._tls.wrap_socket(connection, server_side=True, do_handshake_on_connect=False)
        link = self._links[connection] = Link(connection, min(_REQUEST_SECONDS, self._settings.idle_seconds))
        self._strangers[link] = None
        return connection, address

    def service_actions(self) -> None:
        """A socket's own timeout costs a system call a read, and never ends a peer that sends a byte now and then.

        A scanner says who it is at once, so in a crowd of silent connections it is never the oldest.
        """
        now = time.monotonic()
        overdue = [link for link in list(self._links.values()) if link.deadline < now]
        for link in overdue + list(self._strangers)[:-MOST_STRANGERS]:
            link.hang_up()

    def shutdown_request(self, request: Any) -> None:
        self._strangers.pop(self._links.pop(request), None)
        super().shutdown_request(request)

    def finish_request(self, request: Any, client_address: Any) -> None:
        host, link = client_address[0], self._links[request]
        try:
            if agreement := self._admit(link, host):
                self._converse(link, agreement)
        except Exception as error:  # noqa: BLE001 - the association's boundary
            cause = error if isinstance(error, ProtocolError | OSError) else describe(error)
            log.warning("association from %s ended: %s", host, "it was silent for too long" if link.hung_up else cause)
            with contextlib.suppress(OSError):
                link.send(_ABORT)

    def _admit(self, link: Link, host: str) -> Agreement | None:
        try:
            kind, body = link.read(LARGEST_PDU)  # under TLS, this shakes hands first
        except ConnectionResetError, ssl.SSLEOFError:
            return None  # a load balancer's probe
        if kind != Pdu.ASSOCIATE:
            raise ProtocolError("the first message is not an association request")
        self._strangers.pop(link)
        agreement = negotiate(framed(kind, body))
        if not self._settings.allows(agreement.caller, host):
            rejection = Rejection.UNKNOWN_CALLER
        elif not self._slots.acquire(blocking=False):
            rejection = Rejection.TOO_MANY_ASSOCIATIONS
        else:
            return agreement
        log.warning("rejected %s at %s: %s", agreement.caller, host, rejection.name.lower().replace("_", " "))
        link.send(rejection.encode())
        return None

    def _converse(self, link: Link, agreement: Agreement) -> None:
        number, released = next(self._numbers), False
        link.patience = self._settings.idle_seconds
        try:
            link.send(agreement.reply)
            Association(link, agreement, self._spool, lambda image: self._notify(Stored(image, number))).serve()
            released = True
        finally:
            self._slots.release()
            self._spool.blanks.clear()
            self._notify(Closed(number, released))
        link.send(pdu.A_RELEASE_RP().encode())


def try_port(settings: Listener) -> None:
    """Raises what taking the port would."""
    with socket.socket(_family(settings)) as trial:
        trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        trial.bind((settings.host, settings.port))


def _family(settings: Listener) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in settings.host else socket.AF_INET
