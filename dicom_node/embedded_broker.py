"""The broker of one machine: a folder."""

import uuid
from pathlib import Path
from queue import Empty
from typing import Any

from kombu.transport import filesystem, virtual
from kombu.utils.json import dumps, loads


class _Channel(filesystem.Channel):
    """Celery's filesystem transport, with renames where it would let a half-written file be read.

    Each queue has one file name, so rings do not pile up while no worker is running.
    """

    supports_fanout = False  # keeps the routing table in memory, and not in a file with the same race

    def get_table(self, exchange: str) -> Any:
        return virtual.Channel.get_table(self, exchange)

    def _size(self, queue: str) -> int:
        return int(Path(self.data_folder_in, f"ring.{queue}.msg").exists())

    def _put(self, queue: str, message: Any, **_: Any) -> None:  # type: ignore[override]
        private = Path(self.data_folder_out, uuid.uuid4().hex)
        private.parent.mkdir(0o700, exist_ok=True)  # which also mends a wiped broker
        try:
            private.write_text(dumps(message))
            private.rename(private.with_name(f"ring.{queue}.msg"))
        finally:
            private.unlink(missing_ok=True)

    def _get(self, queue: str, timeout: float | None = None) -> Any:
        private = Path(self.data_folder_in, uuid.uuid4().hex)
        try:
            private.with_name(f"ring.{queue}.msg").rename(private)
            return loads(private.read_text())
        except OSError, ValueError:  # no ring, a full disk, or a file that a power cut left empty
            raise Empty from None
        finally:
            private.unlink(missing_ok=True)


class EmbeddedTransport(filesystem.Transport):
    Channel = _Channel
