"""Put the console's pages together."""

import logging
import time
from datetime import datetime

from flask import Flask, Response, render_template
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException, InternalServerError

from dicom_node.errors import describe
from dicom_node.findings import NOT_A_DEVICE, title
from dicom_node.urgency import Urgency
from hilum.console import door, exports, metrics, pictures, study, worklist
from hilum.console.desk import Desk
from hilum.web import LARGEST_REQUEST

log = logging.getLogger(__name__)
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def create_app(desk: Desk) -> Flask:
    app = Flask(__name__)
    app.extensions["desk"], app.config["MAX_CONTENT_LENGTH"] = desk, LARGEST_REQUEST
    app.jinja_env.filters.update(named=title, clock=_clock, since=_since)
    app.jinja_env.globals.update(caveat=NOT_A_DEVICE, Urgency=Urgency)
    for part in (door, worklist, study, pictures, exports, metrics):
        app.register_blueprint(part.pages)
    app.after_request(_secured)
    app.register_error_handler(Exception, _failure)
    return app


def _secured(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response


def _failure(error: Exception) -> ResponseReturnValue:
    """The request's boundary. Flask's own would log the exception's message, which may quote a header."""
    if not isinstance(error, HTTPException):
        log.error("a console page failed: %s", describe(error))
        error = InternalServerError()
    return render_template("failure.html", error=error), error.code or 500


def _clock(at: float) -> str:
    return f"{datetime.fromtimestamp(at):%Y-%m-%d %H:%M:%S}"


def _since(at: float) -> str:
    minutes = max(0, int(time.time() - at) // 60)
    if minutes < 60:
        return f"{minutes} min"
    return f"{minutes // 60} h {minutes % 60:02}" if minutes < 2880 else f"{minutes // 1440} d"
