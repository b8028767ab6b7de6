"""Empty files, made ahead in the inbox. One sync of the folder serves many, so an image needs only its own."""

import contextlib
import itertools
import os
import secrets
import threading
from collections import deque
from typing import NamedTuple

_MOST_AT_ONCE = 32
_PROCESS, _NUMBERS = secrets.token_hex(12), itertools.count()


class Blank(NamedTuple):
    name: str
    descriptor: int


class Blanks:
    """Each batch is twice the last, so a sender of one image makes one file."""

    def __init__(self, folder: int) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._ready: deque[Blank] = deque()
        self._batch = 1

    def take(self) -> Blank:
        """Its name would survive a power cut."""
        with self._lock:
            if not self._ready:
                self._make()
            return self._ready.popleft()

    def remove(self, blank: Blank) -> None:
        with contextlib.suppress(OSError):  # whatever is left is dropped or filed at the next start
            os.unlink(blank.name, dir_fd=self._folder)
        with contextlib.suppress(OSError):
            os.close(blank.descriptor)

    def clear(self) -> None:
        with self._lock:
            self._clear()

    def _make(self) -> None:
        try:
            for _ in range(self._batch):
                name = f"{_PROCESS}{next(_NUMBERS):08x}"
                descriptor = os.open(name, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=self._folder)
                self._ready.append(Blank(name, descriptor))
            os.fsync(self._folder)
        except OSError:
            self._clear()
            raise
        self._batch = min(2 * self._batch, _MOST_AT_ONCE)

    def _clear(self) -> None:
        self._batch = 1
        while self._ready:
            self.remove(self._ready.pop())
