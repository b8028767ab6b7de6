"""The commands of a PACS administrator."""

import logging
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from dicom_node.errors import CannotStart
from dicom_node.findings import Pipeline
from hilum.cli.shell import AsJson, ConfigFile, Data, Source, command, naming_files, print_entries
from hilum.terminal import note

app = typer.Typer()
Cases = Annotated[list[str] | None, typer.Argument(metavar="[CASE]...", help="A case's number, or a study's UID.")]
_TABLE_ROWS = 200


class Role(StrEnum):
    NODE = "node"
    WORKER = "worker"
    CONSOLE = "console"


@app.command()
def serve(
    config: ConfigFile,
    role: Annotated[Role | None, typer.Option(help="Run one role only.")] = None,
    queue: Annotated[list[Pipeline] | None, typer.Option(help="A worker for this queue; may be repeated.")] = None,
    gpu: Annotated[int | None, typer.Option(min=0, metavar="N", help="The workers' GPU.")] = None,
    health: Annotated[str | None, typer.Option(metavar="[HOST:]PORT", help="Answer health checks here.")] = None,
) -> None:
    """Receive studies, analyse them and deliver the results, until SIGTERM."""
    from hilum.config import read_address, read_config
    from hilum.serve import Roles, serve

    node, workers, console = (role in (None, one) for one in Role)
    with command(logging.INFO):
        if not workers and (queue or gpu is not None):
            raise CannotStart(f"--queue and --gpu are for workers, and --role {role} runs none")
        roles = Roles(node, (queue or list(Pipeline)) if workers else [], gpu, console)
        serve(read_config(config), roles, None if health is None else read_address("--health", health))


@app.command()
def flower(config: ConfigFile) -> None:
    """Show the workers and their tasks in Celery Flower, to the console's users, until SIGTERM."""
    from hilum.config import read_config

    with command(logging.INFO):
        try:
            from hilum.flower import run
        except ImportError as error:
            raise CannotStart(f'{error}; pip install ".[flower]"') from error
        run(read_config(config))


@app.command()
def route(
    path: Source,
    as_json: AsJson = False,
    config: Annotated[Path | None, typer.Option(metavar="FILE", help="Apply this config's rules.")] = None,
) -> None:
    """Say where each series would go, and why, from headers alone."""
    from hilum.route import count_left_out, route, rules_in
    from hilum.tree import read_tree

    with command():
        rules = rules_in(config)
        count_left_out(tree := read_tree(path, quiet=as_json))
        print_entries(route(tree, rules), as_json)


@app.command()
def studies(
    config: ConfigFile,
    as_json: AsJson = False,
    last: Annotated[int | None, typer.Option(min=1, metavar="N", help="Only the latest N; a table has 200.")] = None,
) -> None:
    """List what the ledger holds."""
    from hilum.config import read_config
    from hilum.studies import entries

    with command():
        listed = entries(read_config(config), last or (None if as_json else _TABLE_ROWS))
        if as_json or last:
            print_entries(listed, as_json)
            return
        print_entries(rows := list(listed), as_json)
        if len(rows) == _TABLE_ROWS:
            note(f"these are the latest {_TABLE_ROWS} cases; --last or --json gives more")


@app.command()
def resend(
    config: ConfigFile,
    cases: Cases = None,
    to: Annotated[str | None, typer.Option(metavar="NAME", help="Only this destination.")] = None,
) -> None:
    """Deliver results again: those of the cases named, or else every object that was refused."""
    from hilum.config import read_config
    from hilum.remedies import resend

    with command(), naming_files():
        resend(read_config(config), cases or [], to)


@app.command()
def reanalyze(config: ConfigFile, cases: Cases = None) -> None:
    """Route and analyse again: the cases named, or else every case that was not analysed."""
    from hilum.config import read_config
    from hilum.remedies import reanalyze

    with command():
        reanalyze(read_config(config), cases or [])


@app.command()
def validate(
    config: ConfigFile,
    data: Data,
    finding: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this; may be repeated.")] = None,
    sensitivity: Annotated[float, typer.Option(min=0.01, max=1, help="That the threshold must reach.")] = 0.9,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the reports go.")] = Path("validation"),
) -> None:
    """Judge the served models on this site's labelled studies, and take findings out of shadow or put them back."""
    from hilum.config import read_config
    from hilum.validate import validate

    with command(), naming_files():
        validate(read_config(config), data, finding or (), sensitivity, out)


@app.command()
def doctor(config: ConfigFile) -> None:
    """Check the config, disk, ledger, broker, models and destinations, and say what to do about each failure."""
    from hilum.doctor import examine

    with command():
        if not examine(config):
            raise typer.Exit(1)
