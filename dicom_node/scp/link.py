"""Protocol data units on a socket (PS3.8 9.3)."""

import socket
import struct
import time
from collections.abc import Iterator
from enum import IntEnum

from dicom_node import sockets

LARGEST_PDU = 1 << 20  # what hilum announces
_TOLERATED_PDU = 1 << 24  # some senders ignore that
_FIRST_BUFFER = 1 << 14
_READ_AHEAD = 1 << 20  # each system call gives up the interpreter lock, so make few
_PDU_HEAD = struct.Struct(">BxL")
_VALUE_HEAD = struct.Struct(">LBB")
_COMMAND, _LAST = 1, 2


class ProtocolError(Exception):
    """The peer broke the protocol, so the association is aborted."""


class Pdu(IntEnum):
    ASSOCIATE = 1
    DATA = 4
    RELEASE = 5
    ABORT = 7


class Link:
    def __init__(self, connection: socket.socket, patience: float) -> None:
        """The peer has `patience` seconds for each whole PDU. The server's own thread watches the `deadline`."""
        self.patience, self.deadline, self.hung_up = patience, time.monotonic() + patience, False
        self._connection = connection
        self._buffer, self._start, self._end = memoryview(bytearray(_FIRST_BUFFER)), 0, 0

    def read(self, longest: int = _TOLERATED_PDU) -> tuple[int, memoryview]:
        """A PDU's type and body. The body is good until the next read."""
        self.deadline = time.monotonic() + self.patience
        kind, length = _PDU_HEAD.unpack(self._take(_PDU_HEAD.size))
        if length > longest:
            raise ProtocolError(f"a PDU is over the limit of {longest} bytes, or the peer does not speak DICOM")
        return kind, self._take(length)

    def _take(self, count: int) -> memoryview:
        """As `makefile` would read, but without its copy of every byte."""
        if (held := self._end - self._start) < count:
            rest = self._buffer[self._start : self._end]
            if count > len(self._buffer):
                self._buffer = memoryview(bytearray(max(count, _READ_AHEAD)))
            self._buffer[:held], self._start, self._end = rest, 0, held
            while self._end < count:
                if not (received := self._connection.recv_into(self._buffer[self._end :])):
                    raise ConnectionResetError("the peer closed the connection")
                self._end += received
        self._start += count
        return self._buffer[self._start - count : self._start]

    def send(self, pdu: bytes) -> None:
        self._connection.sendall(pdu)

    def send_command(self, context: int, command: bytes) -> None:
        value = _VALUE_HEAD.pack(len(command) + 2, context, _COMMAND | _LAST) + command
        self.send(framed(Pdu.DATA, value))

    def hang_up(self) -> None:
        self.hung_up = True
        sockets.hang_up(self._connection)


def framed(kind: int, body: bytes | memoryview) -> bytes:
    return _PDU_HEAD.pack(kind, len(body)) + body


def fragments(body: memoryview) -> Iterator[tuple[int, bool, bool, memoryview]]:
    """Each value of a P-DATA-TF: its context, whether it is a command, whether it is the last, its bytes."""
    while body:
        if len(body) < _VALUE_HEAD.size:
            raise ProtocolError("a data value is cut short")
        length, context, control = _VALUE_HEAD.unpack_from(body)
        if not 2 <= length <= len(body) - 4:
            raise ProtocolError("a data value does not fit its PDU")
        yield context, bool(control & _COMMAND), bool(control & _LAST), body[_VALUE_HEAD.size : 4 + length]
        body = body[4 + length :]
