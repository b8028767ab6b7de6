"""The files: received objects as they were sent, and the results made from them. No name here comes from a header."""

import contextlib
import math
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from dicom_node.blanks import Blanks
from dicom_node.headroom import Headroom
from dicom_node.incoming import Incoming, inbox_name, name_if_whole
from dicom_node.presence import present


class Folders:
    """Where things are. Nothing is created."""

    def __init__(self, root: Path) -> None:
        self.inbox = root / "inbox"  # from an object's acknowledgement until the ledger knows it
        self.images = root / "images"
        self.results = root / "results"
        self.rejected = root / "rejected"  # found in the inbox at a start, and unreadable

    def unfiled(self, before: float = math.inf) -> list[str]:
        """The objects in the inbox, without its blanks."""
        return list(older(self.inbox, before, least_bytes=1)) if present(self.inbox) else []


class Spool(Folders):
    def __init__(self, root: Path, reserve_mb: int | None = None) -> None:
        super().__init__(root)
        for folder in (root, self.inbox, self.images, self.results, self.rejected):
            folder.mkdir(0o700, exist_ok=True)
        for folder in (root, root.parent):
            _sync(folder)
        self._inbox, self._images = (os.open(folder, os.O_RDONLY) for folder in (self.inbox, self.images))
        self._headroom, self.blanks = Headroom(root, reserve_mb), Blanks(self._inbox)

    def receive(self) -> Incoming:
        return Incoming(self.blanks, self._headroom)

    def recover(self) -> list[tuple[Path, str]]:
        """What was written whole and may not have been filed, with its lasting name. Anything torn is dropped."""
        names = {}
        for path in sorted(self.inbox.iterdir(), key=lambda path: (path.stat().st_mtime_ns, path.name)):
            if name := name_if_whole(path):
                _sync(path)  # the last process may have died before it did, and a copy sent again will be dropped
                names[path] = name
            else:
                path.unlink()
        for path, name in names.items():
            if path.name != inbox_name(name):  # a restore has linked it back from `images/`
                path.replace(path.with_name(inbox_name(name)))
                path.unlink(missing_ok=True)  # a rename between two links to one file leaves both
        return [(self.inbox / inbox_name(name), name) for name in dict.fromkeys(names.values())]

    def keep(self, names: list[str]) -> None:
        """Give inbox files their lasting names, before the ledger refers to them."""
        for name in names:
            with contextlib.suppress(FileExistsError):
                os.link(inbox_name(name), name, src_dir_fd=self._inbox, dst_dir_fd=self._images)
        os.fsync(self._images)

    def release(self, name: str, *, unwanted: bool) -> None:
        """The ledger knows this file now, or already had its bytes under another name."""
        if unwanted:
            os.unlink(name, dir_fd=self._images)
        os.unlink(inbox_name(name), dir_fd=self._inbox)

    def last_result_at(self) -> int:
        """Changes whenever a result is written."""
        return self.results.stat().st_mtime_ns

    def write_result(self, name: str, data: bytes) -> None:
        """Whole or not at all, since a courier may be reading an earlier copy."""
        partial = self.results / f"{name}.partial"
        try:
            with partial.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            partial.rename(self.results / name)
        finally:
            partial.unlink(missing_ok=True)
        _sync(self.results)


def delete(folder: Path, names: Iterable[str]) -> None:
    """Durably, since the ledger is about to forget them."""
    for name in names:
        (folder / name).unlink(missing_ok=True)
    _sync(folder)


def older(folder: Path, than: float, least_bytes: int = 0) -> Iterator[str]:
    with os.scandir(folder) as entries:
        for entry in entries:
            with contextlib.suppress(FileNotFoundError):  # it has just been moved
                if entry.stat().st_mtime < than and entry.stat().st_size >= least_bytes:
                    yield entry.name


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
