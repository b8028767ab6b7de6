"""Run other programs that listen on a port."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from dicom_node.errors import CannotStart

LOOPBACK = "127.0.0.1"
# pynetdicom installs its own storescu and storescp beside the interpreter, which would hide DCMTK's.
_OWN = Path(sys.executable).parent.resolve()
SYSTEM_PATH = os.pathsep.join(folder for folder in [*os.get_exec_path(), "/usr/sbin"] if Path(folder).resolve() != _OWN)
NO_DELAY = os.environ | {"TCP_NODELAY": "1"}  # without it, DCMTK and Orthanc stall on every image


@dataclass(frozen=True)
class Running:
    process: subprocess.Popen[bytes]
    log: Path

    def wait_until(self, condition: Callable[[], object], polling_seconds: float = 0.005) -> None:
        while not condition():
            if self.process.poll() is not None:
                raise CannotStart(f"a server stopped:\n{self.log.read_text()}")
            time.sleep(polling_seconds)


@contextmanager
def running(command: Sequence[str | Path], port: int, stop: int = signal.SIGTERM, **options: Any) -> Iterator[Running]:
    """From when it listens."""
    with NamedTemporaryFile() as log, subprocess.Popen(command, stdout=log, stderr=log, **options) as process:
        try:
            server = Running(process, Path(log.name))
            server.wait_until(lambda: listens(port))
            yield server
        finally:
            process.send_signal(stop)


def system_program(name: str) -> str | None:
    return shutil.which(name, path=SYSTEM_PATH)


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as listener:
        return int(listener.getsockname()[1])


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0
