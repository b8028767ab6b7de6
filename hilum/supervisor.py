"""Keep a child process alive: the worker of a queue, or the console."""

import logging
import multiprocessing
import socket
import time
import uuid
from collections.abc import Callable

from dicom_node.errors import CannotStart
from hilum import children
from hilum.config import Config

log = logging.getLogger(__name__)
_RESTART_SECONDS = 3.0  # at least, between two starts of one worker
_STOP_SECONDS = 4.0


class Child:
    def __init__(
        self, name: str, config: Config, prepare: children.Preparation, on_death: Callable[[str, bool], bool]
    ) -> None:
        """`on_death` is given the name on the dead process's leases, and whether it crashed or was stopped.

        It returns whether it has freed them. Until it has, no other process is started.
        """
        self.name, self._config, self._prepare, self._on_death = name, config, prepare, on_death
        self._has_worked = False
        self._start()

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._holder = f"{socket.gethostname()}-{uuid.uuid4().hex[:8]}"
        self._news, own_end = context.Pipe(duplex=False)
        arguments = self._prepare, self._config, self._holder, own_end
        self._process = context.Process(target=children.run, args=arguments, daemon=True)
        self._process.start()
        own_end.close()
        self._started_at, self.ready = time.monotonic(), False

    def tend(self) -> None:
        """Raises CannotStart if the first start fails. A later one is tried again."""
        alive = self._process.is_alive()
        if not self._news.closed and self._news.poll():
            self._hear()
        self.ready &= alive
        if not alive and time.monotonic() - self._started_at > _RESTART_SECONDS:
            self._started_at = time.monotonic()
            if self._on_death(self._holder, True):
                log.error("the %s ended (%s); starting another", self.name, self._process.exitcode)
                self._start()

    def _hear(self) -> None:
        with self._news:
            try:
                failure = self._news.recv()
            except EOFError:
                failure = f"the {self.name} ended while it was starting"
        if not failure:
            self.ready = self._has_worked = True
        elif self._has_worked:
            log.error("%s", failure)
        else:
            raise CannotStart(failure)

    def ask_to_stop(self) -> None:
        self._process.terminate()

    def stop(self) -> None:
        self._process.join(_STOP_SECONDS)
        if self._process.is_alive():
            self._process.kill()
            self._process.join()
            self._on_death(self._holder, False)
