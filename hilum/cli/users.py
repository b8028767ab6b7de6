"""The console's named users."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from hilum.cli.shell import ConfigFile, command

if TYPE_CHECKING:
    from sqlalchemy.orm import Session

app = typer.Typer(help="The console's users.", no_args_is_help=True)


@app.command()
def add(name: str, config: ConfigFile) -> None:
    """Make a user, or give one a new password. It is asked for, or read from standard input."""
    from hilum.console import accounts

    if sys.stdin.isatty():
        password = typer.prompt("Password", hide_input=True, confirmation_prompt=True)
    else:
        password = sys.stdin.readline().rstrip("\r\n")
    with _ledger(config) as session:
        accounts.set_password(session, name, password)


@app.command()
def remove(name: str, config: ConfigFile) -> None:
    """Remove a user, who is signed out at once."""
    from hilum.console import accounts

    with _ledger(config) as session:
        accounts.remove(session, name)


@app.command("list")
def list_users(config: ConfigFile) -> None:
    """Print their names."""
    from hilum.console import accounts

    with _ledger(config) as session:
        for name in accounts.names(session):
            print(name)


@contextmanager
def _ledger(config: Path) -> Iterator[Session]:
    from hilum import data_dir
    from hilum.config import read_config

    with command(), data_dir.naming_the_ledger(), data_dir.prepare(read_config(config))[0].write() as session:
        yield session
