"""Deliver HL7 messages over MLLP."""

import contextlib
import re
import socket
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import hl7

from dicom_node import sockets, tls
from dicom_node.delivery.receipt import LOST, Receipt, Verdict
from dicom_node.hl7.segments import addressed, control_id
from dicom_node.settings import Destination

_START, _END = b"\x0b", b"\x1c\r"
_LARGEST_ANSWER = 1 << 20
_MOST_LETTERS = 300  # of its error text
# HL7 2.5.1, 2.9.2 and 2.9.3. AE and CR blame the message, so the same bytes would fare no better. AR and CE may pass.
_VERDICTS = {
    "AA": Verdict.STORED,
    "CA": Verdict.STORED,
    "AE": Verdict.REJECTED,
    "CR": Verdict.REJECTED,
    "AR": Verdict.FAILED,
    "CE": Verdict.FAILED,
}


class Sender:
    def __init__(self, _: str, destination: Destination) -> None:
        self._destination = destination
        self._tls = tls.context(destination.tls, server=False) if destination.tls else None
        self._connection: socket.socket | None = None

    def send(self, files: Sequence[Path]) -> Iterator[Receipt]:
        """A receipt for each file, in order. Raises Unreachable."""
        to = self._destination
        for file in files:
            try:
                message = addressed(file.read_bytes().decode(), to.application, to.facility)
            except OSError, ValueError, IndexError:
                yield LOST
                continue
            with self._connect() as connection:  # many listeners take only one message a connection
                receipt = _exchange(connection, message, to.reply_seconds)
            yield receipt

    def echo(self) -> None:
        """HL7 has no message that does nothing, so this only connects. Raises Unreachable."""
        self._connect().close()

    def hang_up(self) -> None:
        sockets.hang_up(self._connection)

    def _connect(self) -> socket.socket:
        self._connection = sockets.connect(self._destination, self._tls)
        return self._connection


def _exchange(connection: socket.socket, message: str, seconds: float) -> Receipt:
    detail = "it did not answer"
    with contextlib.suppress(OSError):
        connection.settimeout(seconds)
        connection.sendall(_START + message.encode() + _END)
        for frame in _frames(connection, time.monotonic() + seconds):
            if receipt := _receipt(frame, control_id(message)):
                return receipt
            detail = "its answer did not acknowledge this message"
    return Receipt(Verdict.UNAVAILABLE, detail)


def _frames(connection: socket.socket, deadline: float) -> Iterator[bytes]:
    waiting, room = b"", _LARGEST_ANSWER
    while room > 0 and (left := deadline - time.monotonic()) > 0:
        connection.settimeout(left)
        if not (more := connection.recv(room)):
            return
        *whole, waiting = (waiting + more).split(_END)
        room -= len(more)
        yield from (frame.rpartition(_START)[2] for frame in whole)


def _receipt(frame: bytes, awaited: str) -> Receipt | None:
    try:
        answer = hl7.parse(re.sub(r"[\r\n]+", "\r", frame.decode(errors="replace")))
        code, answered = (str(answer[f"MSA.{field}"]).strip() for field in (1, 2))
    except hl7.HL7Exception, LookupError, AssertionError:
        return None
    if answered != awaited or code not in _VERDICTS:
        return None
    if _VERDICTS[code] is Verdict.STORED:
        return Receipt(Verdict.STORED)
    words = [*answer.segment("MSA")[3:4], *(part for part in answer if str(part[0]) == "ERR")]
    return Receipt(
        _VERDICTS[code],
        f"it answered {code}",
        "".join(filter(str.isprintable, " ".join(map(str, words))))[:_MOST_LETTERS],
    )
