"""The command that a new site starts with."""

from pathlib import Path
from typing import Annotated

import typer

from hilum.cli.shell import ConfigFile, command, naming_files

app = typer.Typer()


@app.command()
def init(
    config: ConfigFile = Path("hilum.toml"),
    data_dir: Annotated[Path | None, typer.Option(metavar="DIR", help="By default, beside the config file.")] = None,
) -> None:
    """Write a commented config file. One that is there already is left as it is."""
    from hilum.init import init

    with command(), naming_files():
        init(config, data_dir)
