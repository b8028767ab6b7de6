"""The command line. Each command imports what it needs when it runs, so that the others start quickly."""

from typing import Annotated

import typer

from hilum.cli import models, operations, setup, trials, users

app = typer.Typer(
    help="Triage of chest radiographs and CT pulmonary angiograms, over DICOM.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they would print local variables, and so headers
    rich_markup_mode=None,
)
for group in (setup, operations, trials, models):
    app.add_typer(group.app)
app.add_typer(users.app, name="users")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("hilum", version("hilum"))
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")] = False,
) -> None:
    pass
