"""Keep a child process alive: the worker of a queue, or the console."""

import logging
import multiprocessing
import socket
import time
import uuid
from collections.abc import Callable

from dicom_node.errors import CannotStart
from hilum import children

log = logging.getLogger(__name__)
_RESTART_SECONDS = 3.0  # at least, between two starts of one worker
_STOP_SECONDS = 4.0


class Child:
    def __init__(
        self, name: str, prepare: Callable[[str], children.Work], on_death: Callable[[str, bool], None]
    ) -> None:
        """`on_death` is given the name on the dead process's leases, and whether it crashed or was stopped."""
        self._name, self._prepare, self._on_death = name, prepare, on_death
        self._start()

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._holder = f"{socket.gethostname()}-{uuid.uuid4().hex[:8]}"
        self._news, own_end = context.Pipe(duplex=False)
        arguments = self._prepare, self._holder, own_end
        self._process = context.Process(target=children.run, args=arguments, daemon=True)
        self._process.start()
        own_end.close()
        self._started_at, self._ready = time.monotonic(), False

    def ready(self) -> bool:
        if not self._ready and self._news.poll():
            try:
                failure = self._news.recv()
            except EOFError:
                failure = f"the {self._name} ended while it was starting"
            if failure:
                raise CannotStart(failure)
            self._ready = True
        return self._ready

    def tend(self) -> None:
        if not self._process.is_alive() and time.monotonic() - self._started_at > _RESTART_SECONDS:
            try:
                self.ready()
            except CannotStart as failure:
                log.error("%s", failure)
            log.error("the %s ended (%s); starting another", self._name, self._process.exitcode)
            self._on_death(self._holder, True)
            self._start()

    def ask_to_stop(self) -> None:
        self._process.terminate()

    def stop(self) -> None:
        self._process.join(_STOP_SECONDS)
        if self._process.is_alive():
            self._process.kill()
            self._process.join()
            self._on_death(self._holder, False)
