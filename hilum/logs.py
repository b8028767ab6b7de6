"""Logging that holds no patient data."""

import json
import logging
import re
import socket
import warnings
from datetime import UTC, datetime
from typing import Literal

from dicom_node.errors import describe

type Format = Literal["text", "json"]
# These quote header values in their warnings and errors. hilum reports the failures that matter itself.
_QUOTING_LIBRARIES = ("pydicom", "pynetdicom", "highdicom", "imagecodecs", "py.warnings")
_CASE = re.compile(r"case (\d+): ")  # how every message about one begins


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return f"{self.formatTime(record)} {record.levelname} {_message(record)}"


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "host": socket.gethostname(),
            "process": record.process,
            "source": record.name,
            "message": (message := _message(record)),
        }
        return json.dumps(line | {"case": int(case[1])} if (case := _CASE.match(message)) else line)


FORMATTERS: dict[Format, logging.Formatter] = {"text": _Text(), "json": _Json()}
_HANDLER = logging.StreamHandler()


def configure(level: int = logging.INFO) -> None:
    write_as("text")
    logging.basicConfig(level=logging.WARNING, handlers=[_HANDLER])
    for package in ("hilum", "worker", "dicom_node"):
        logging.getLogger(package).setLevel(level)
    warnings.simplefilter("ignore")
    for library in _QUOTING_LIBRARIES:
        logger = logging.getLogger(library)
        logger.addHandler(logging.NullHandler())
        logger.propagate = False


def write_as(form: Format) -> None:
    _HANDLER.setFormatter(FORMATTERS[form])


def _message(record: logging.LogRecord) -> str:
    """A library's traceback is cut down as hilum's own errors are."""
    error = record.exc_info[1] if record.exc_info else None
    return f"{record.getMessage()}{f': {describe(error)}' if error else ''}"
