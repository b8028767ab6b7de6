"""A real Redis and a real PostgreSQL, each behind a password, that can be stopped and started again."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import redis

from hilum.rig.programs import LOOPBACK, free_port, running
from tests.peers import missing, program, wait_for

PASSWORD = "QQ@secret/word"
_IN_A_URL = "QQ%40secret%2Fword"
_OWNER = {"user": "postgres", "cwd": "/"} if os.geteuid() == 0 else {}  # PostgreSQL refuses root


class _Service:
    def __init__(self):
        self.port, self._running = free_port(), ExitStack()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self._running.close()

    @contextmanager
    def crashed(self):
        self._running.close()
        try:
            yield
        finally:
            self.start()


class Redis(_Service):
    """It keeps nothing across a restart."""

    @property
    def url(self):
        return f"redis://:{_IN_A_URL}@{LOOPBACK}:{self.port}/0"

    def start(self):
        command = [program("redis-server"), "--bind", LOOPBACK, "--port", str(self.port), "--requirepass", PASSWORD]
        self._running.enter_context(running([*command, "--save", ""], self.port, signal.SIGKILL))

    def client(self):
        return redis.Redis.from_url(self.url)


class PostgreSQL(_Service):
    def __enter__(self):
        initdb = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None) or missing("PostgreSQL")
        self._tools, self._folder = initdb.parent, Path(tempfile.mkdtemp())
        self._folder.chmod(0o777)
        (secret := self._folder / "password").write_text(PASSWORD)
        secret.chmod(0o644)
        options = ["-U", "hilum", "-A", "scram-sha-256", "--pwfile", secret, "-E", "UTF8", "--no-sync"]
        subprocess.run([initdb, self._folder / "data", *options], check=True, capture_output=True, **_OWNER)
        self._databases = 0
        return super().__enter__()

    def __exit__(self, *_):
        super().__exit__()
        shutil.rmtree(self._folder)

    def start(self):
        """SIGQUIT ends it without a checkpoint, so that the next start must recover."""
        command = [
            self._tools / "postgres",
            "-D",
            self._folder / "data",
            "-h",
            LOOPBACK,
            "-p",
            str(self.port),
            "-k",
            "",
        ]
        self.process = self._running.enter_context(running(command, self.port, signal.SIGQUIT, **_OWNER)).process
        wait_for(lambda: self._run("pg_isready", "postgres").returncode == 0)

    def new_database(self):
        """Returns its URL."""
        self._databases += 1
        self._run("createdb", name := f"ledger{self._databases}").check_returncode()
        return f"postgresql://hilum:{_IN_A_URL}@{LOOPBACK}:{self.port}/{name}"

    def environment(self, database):
        """For PostgreSQL's own tools."""
        where = {"PGHOST": LOOPBACK, "PGPORT": str(self.port), "PGDATABASE": database}
        return os.environ | where | {"PGUSER": "hilum", "PGPASSWORD": PASSWORD}

    def _run(self, tool, database):
        return subprocess.run([self._tools / tool], env=self.environment(database), capture_output=True)
