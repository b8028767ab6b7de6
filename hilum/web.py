"""The HTTP server of the console and of the health checks."""

import logging
from wsgiref.types import WSGIApplication

from cheroot import wsgi
from cheroot.ssl.builtin import BuiltinSSLAdapter

from dicom_node import tls
from dicom_node.errors import CannotStart
from hilum.config import Address, Web

log = logging.getLogger(__name__)
LARGEST_REQUEST = 16_384


class _Server(wsgi.Server):
    def error_log(self, msg: str = "", level: int = logging.INFO, traceback: bool = False) -> None:
        """Its own would print an exception's message, which may quote a header."""
        log.log(level, "a web request failed" if traceback else msg, exc_info=traceback)


def listen(what: str, at: Address, app: WSGIApplication | None) -> wsgi.Server:
    """Takes the port, and leaves the serving to the caller."""
    server = _Server((at.host, at.port), app)
    server.max_request_header_size = server.max_request_body_size = LARGEST_REQUEST
    if isinstance(at, Web) and at.certificate:
        context = tls.web_context(at.certificate, at.key)
        server.ssl_adapter = BuiltinSSLAdapter(str(at.certificate), str(at.key or at.certificate))
        server.ssl_adapter.context = context
    try:
        server.prepare()
    except OSError as error:
        raise CannotStart(f"{what} cannot listen on {at.host}:{at.port}: {error}") from error
    return server
