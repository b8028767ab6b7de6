"""An object's file, from its first byte until it is durable.

Its checksum goes in its preamble, which PS3.10 7.1 leaves to the implementation. So after a power cut a whole file can
be told from a torn one, and one sync is enough.
"""

import hashlib
import io
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

import xxhash

from dicom_node.blanks import Blank, Blanks
from dicom_node.headroom import Headroom

_STAMP = 32  # the bytes at the start that the checksum takes, and so does not cover
_MOST_GATHERED = 1 << 20


class Incoming:
    """Each system call gives up the interpreter lock, and with several senders getting it back is the main cost.

    So a CT slice is gathered in memory and written at once, and only a larger object spills before its end.
    """

    def __init__(self, blanks: Blanks, headroom: Headroom) -> None:
        self._blanks, self._headroom = blanks, headroom
        self._checksum, self._gathered = xxhash.xxh3_128(), io.BytesIO()
        self._blank: Blank | None = None

    def write(self, data: bytes | memoryview) -> None:
        if self._gathered.write(data) and self._gathered.tell() > _MOST_GATHERED:
            self._append(self._drain())

    def commit[Found](self, read: Callable[[BinaryIO], Found]) -> tuple[str, Found]:
        """Once this returns its lasting name, the file would survive a power cut.

        `read` has the object while the disk is taking it, and may raise to refuse it.
        """
        spilled, gathered = self._blank, self._gathered
        rest, digest = self._drain(), self._checksum.hexdigest()
        if spilled:
            os.pwrite(spilled.descriptor, digest.encode(), 0)
        else:
            rest[:_STAMP] = digest.encode()
        name, descriptor = self._append(rest)
        _let_go(descriptor)  # so that the disk starts now
        found = read(open(descriptor, "rb", closefd=False) if spilled else gathered)  # noqa: SIM115 - it owns nothing
        os.fsync(descriptor)
        _let_go(descriptor)
        self._blank = None
        os.close(descriptor)
        return _lasting_name(name, digest), found

    def discard(self) -> None:
        if self._blank:
            self._blanks.remove(self._blank)
            self._blank = None

    def _drain(self) -> memoryview:
        data, self._gathered = self._gathered.getbuffer(), io.BytesIO()
        self._checksum.update(data if self._blank else data[_STAMP:])
        return data

    def _append(self, data: memoryview) -> Blank:
        self._headroom.claim(len(data))
        self._blank = self._blank or self._blanks.take()
        while data:
            data = data[os.write(self._blank.descriptor, data) :]
        return self._blank


def _let_go(descriptor: int) -> None:
    """Linux starts to write the file's dirty pages, and frees its clean ones.

    Most of what a PACS forwards is never read again, and reusing its pages costs less than finding new ones.
    """
    if sys.platform == "linux":
        os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)


def name_if_whole(path: Path) -> str | None:
    """The lasting name of a file in the inbox."""
    with path.open("rb") as file:
        stated = file.read(_STAMP)
        digest = hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()
    return _lasting_name(inbox_name(path.name), digest) if stated == digest.encode() else None


def inbox_name(name: str) -> str:
    return name.partition("-")[0]


def checksum(name: str) -> str:
    return name.partition("-")[2]


def _lasting_name(in_inbox: str, digest: str) -> str:
    return f"{in_inbox}-{digest}.dcm"
