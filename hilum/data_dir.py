"""What lives in the data directory, and how to open it."""

import fcntl
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import URL
from sqlalchemy.exc import SQLAlchemyError

from dicom_node.errors import CannotStart
from dicom_node.headroom import Headroom
from dicom_node.ledger.database import Ledger
from dicom_node.presence import present
from dicom_node.spool import Folders, Spool
from hilum.config import VARIABLES, Config

if TYPE_CHECKING:
    from celery import Celery

LEDGER_FILE, SPOOL, BROKER = "ledger.sqlite", "spool", "broker"
_NODE_LOCK, _POSTGRESQL_MARK = "node.lock", "uses-postgresql"
_OTHERS = 0o077


def open_ledger(config: Config) -> Ledger:
    return Ledger(config.database_url or URL.create("sqlite", database=str(config.data_dir / LEDGER_FILE)))


def open_broker(config: Config) -> Celery:
    from dicom_node import broker  # slow to import

    return broker.connect(config.broker_url, config.data_dir / BROKER)


def folders(config: Config) -> Folders:
    return Folders(config.data_dir / SPOOL)


def spare_bytes(config: Config) -> int:
    """That images may still take."""
    return Headroom(nearest_folder(config), config.storage.reserve_mb).spare()


def unfiled(config: Config, seconds: float) -> int:
    """The number of images that were acknowledged that long ago, and are still not in the ledger."""
    return len(folders(config).unfiled(time.time() - seconds))


@contextmanager
def naming_the_ledger() -> Iterator[None]:
    try:
        yield
    except SQLAlchemyError as error:
        raise CannotStart(f"cannot use the ledger: {str(error).splitlines()[0]}") from error
    except ImportError as error:
        raise CannotStart(f'cannot use the ledger: {error}; pip install ".[postgresql]"') from error


@contextmanager
def existing_ledger(config: Config) -> Iterator[Ledger | None]:
    """For the commands beside `serve`, which create nothing. None before the first start."""
    with naming_the_ledger():
        try:
            ledger = _own_ledger(config)
            made = config.database_url or present(config.data_dir / LEDGER_FILE)
        except OSError as error:
            raise CannotStart(f"cannot read {config.data_dir}: {error.strerror}; run as its owner") from error
        try:
            yield ledger if made and ledger.exists() else None
        finally:
            ledger.engine.dispose()


def prepare(config: Config) -> tuple[Ledger, Spool]:
    """Create or upgrade everything, readable by its owner alone."""
    os.umask(_OTHERS)
    try:
        config.data_dir.mkdir(parents=True, exist_ok=True)
        spool = Spool(config.data_dir / SPOOL, config.storage.reserve_mb)
        for path in exposed(config):  # a restored backup, say
            path.chmod(path.stat().st_mode & ~_OTHERS)
        check_writable(config)
        with (config.data_dir / "upgrade.lock").open("w") as lock, naming_the_ledger():
            fcntl.flock(lock, fcntl.LOCK_EX)
            (ledger := _own_ledger(config)).upgrade()
            if config.database_url:
                (config.data_dir / _POSTGRESQL_MARK).touch()
    except OSError as error:
        raise CannotStart(f"cannot write to {error.filename or config.data_dir}: {error.strerror}") from error
    return ledger, spool


def _own_ledger(config: Config) -> Ledger:
    """A process with a wrong URL, or none, would file studies, or a failed validation, where no other looks."""
    folder, variable = config.data_dir, VARIABLES["database_url"]
    if config.database_url and present(folder / LEDGER_FILE):
        raise CannotStart(f"{folder} has an embedded ledger; for PostgreSQL, give a new `data_dir`")
    if (marked := present(folder / _POSTGRESQL_MARK)) and not config.database_url:
        raise CannotStart(f"the ledger of {folder} is in PostgreSQL; set {variable}, or `database_url`")
    ledger = open_ledger(config)
    if marked and not ledger.exists():
        raise CannotStart(f"the ledger of {folder} is not in this database; correct the URL, or restore a backup")
    return ledger


def exposed(config: Config) -> list[Path]:
    private = [config.data_dir / SPOOL, config.data_dir / BROKER, *config.data_dir.glob(f"{LEDGER_FILE}*")]
    return [path for path in private if path.exists() and path.stat().st_mode & _OTHERS]


def check_writable(config: Config) -> None:
    for folder in (nearest_folder(config), *config.data_dir.glob(f"{SPOOL}/*/")):
        try:
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            raise CannotStart(f"cannot write to {folder}: {error.strerror}") from error


def nearest_folder(config: Config) -> Path:
    """The spool, or else the folder that it would be made in."""
    spool = config.data_dir / SPOOL
    return next(folder for folder in (spool, *spool.parents) if folder.exists())


@contextmanager
def only_node(config: Config) -> Iterator[None]:
    with (config.data_dir / _NODE_LOCK).open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise CannotStart(f"another hilum node is already using {config.data_dir}") from None
        yield


def has_node(config: Config) -> bool:
    try:
        with (config.data_dir / _NODE_LOCK).open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
