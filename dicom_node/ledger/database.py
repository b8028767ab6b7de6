"""Connections, transactions and migrations."""

import errno
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, create_engine, event, exc, inspect, make_url, text
from sqlalchemy.orm import Session, sessionmaker

from dicom_node.errors import CannotStart
from dicom_node.ledger import oversight  # noqa: F401 - its tables join the schema
from dicom_node.ledger.schema import Case

_IN_WHEEL = Path(__file__).with_name("migrations")
MIGRATIONS = _IN_WHEEL if _IN_WHEEL.is_dir() else Path(__file__).parents[2] / "alembic"
_BUSY_SECONDS = 30
# A server that has vanished without closing its connections would otherwise hold a thread for hours.
_PATIENCE = {"connect_timeout": 10, "keepalives_idle": 10, "keepalives_interval": 5, "tcp_user_timeout": 30_000}
_LARGEST_IDLE_WAL = 64 << 20
_MACHINE_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.ESTALE, errno.EMFILE, errno.ENFILE)


def is_outage(error: Exception) -> bool:
    """A full disk or a lost database is no fault of a study's, and is waited out."""
    database = isinstance(error, exc.OperationalError | exc.InterfaceError | exc.TimeoutError)
    return database or getattr(error, "errno", None) in _MACHINE_FAULTS


class Ledger:
    def __init__(self, url: str | URL) -> None:
        sqlite = make_url(url).get_backend_name() == "sqlite"
        self.engine = create_engine(
            url,
            hide_parameters=True,
            pool_pre_ping=not sqlite,
            connect_args={"timeout": _BUSY_SECONDS} if sqlite else _PATIENCE,
        )
        if sqlite:
            event.listen(self.engine, "connect", _configure_sqlite)
            event.listen(self.engine, "begin", _begin_sqlite)
        self._writer = self.engine.execution_options(writes=True)
        self._reading = sessionmaker(self.engine)
        self._writing = sessionmaker(self._writer, expire_on_commit=False)

    def read(self) -> Session:
        return self._reading()

    def write(self) -> AbstractContextManager[Session]:
        """Commits, durably, when the block ends."""
        return self._writing.begin()

    def exists(self) -> bool:
        return inspect(self.engine).has_table(Case.__tablename__)

    def check(self) -> None:
        """Raises if it is damaged, or newer than this hilum."""
        from alembic import migration, script  # slow to import

        with self.engine.connect() as connection:
            version = migration.MigrationContext.configure(connection).get_current_revision()
            if version not in [known.revision for known in script.ScriptDirectory(MIGRATIONS).walk_revisions()]:
                raise CannotStart("the ledger was written by a newer hilum")
            if connection.dialect.name == "sqlite" and connection.scalar(text("PRAGMA quick_check(1)")) != "ok":
                raise CannotStart("the ledger's file is damaged")

    def upgrade(self) -> None:
        from alembic import command, config, util  # slow to import, and only start-up needs it

        settings = config.Config()
        settings.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        with self._writer.begin() as connection:
            settings.attributes["connection"] = connection
            try:
                command.upgrade(settings, "head")
            except util.CommandError as error:
                raise CannotStart(f"the ledger was written by a newer hilum: {error}") from error


def _configure_sqlite(connection: Any, _: Any) -> None:
    connection.isolation_level = None  # the driver's own transactions begin too late
    limit = f"journal_size_limit = {_LARGEST_IDLE_WAL}"
    for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON", limit):
        connection.execute(f"PRAGMA {pragma}")


def _begin_sqlite(connection: Connection) -> None:
    """A writer takes the lock at once: SQLite cannot wait for it once a transaction has read."""
    connection.exec_driver_sql("BEGIN IMMEDIATE" if connection.get_execution_options().get("writes") else "BEGIN")
