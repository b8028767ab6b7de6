"""The commands that try hilum out without a hospital."""

import os
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from dicom_node.errors import CannotStart
from hilum.cli.shell import AsJson, Source, command, naming_files, print_entries
from worker.runtimes.names import RuntimeName

app = typer.Typer()


class Measure(StrEnum):
    INGEST = "ingest"
    INFERENCE = "inference"
    LATENCY = "latency"
    COMMANDS = "commands"
    SCALE = "scale"


@app.command()
def analyze(
    path: Source,
    as_json: AsJson = False,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write the reports and heatmaps here.")] = None,
    bundle: Annotated[list[str] | None, typer.Option(help="A bundle's folder or name; may be repeated.")] = None,
    runtime: Annotated[RuntimeName, typer.Option(help="What runs the models.")] = RuntimeName.AUTO,
    config: Annotated[Path | None, typer.Option(metavar="FILE", help="Apply this config's rules.")] = None,
) -> None:
    """Run the served pipelines on files, without a server."""
    from hilum.analyze import analyze
    from hilum.route import count_left_out, rules_in
    from hilum.tree import read_tree
    from worker.bundle import choose_bundles

    with command():
        rules = rules_in(config)
        count_left_out(tree := read_tree(path, quiet=as_json))
        print_entries(analyze(tree, rules, out, choose_bundles(bundle or ()), runtime, quiet=as_json), as_json)


@app.command()
def demo(
    data: Annotated[Path | None, typer.Argument(exists=True, help="Your own DICOM, instead of the samples.")] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the results go.")] = Path("demo-output"),
) -> None:
    """Start hilum and a small test PACS, send studies over DICOM, and save what comes back."""
    from hilum.demo import run

    with command(), naming_files():
        _keep_out_of_a_site()
        run(data, out)


@app.command()
def bench(
    measures: Annotated[list[Measure] | None, typer.Argument(help="What to measure; by default, everything.")] = None,
    rounds: Annotated[int, typer.Option(min=1, help="How often each contender runs.")] = 5,
    ct: Annotated[Path | None, typer.Option(exists=True, metavar="PATH", help="A CTPA, for the phantom.")] = None,
    work: Annotated[Path, typer.Option(exists=True, metavar="DIR", help="On the disk to measure.")] = Path(),
    size: Annotated[float, typer.Option(min=0, max=1, help="A share of the usual images, for a quick look.")] = 1,
    as_json: AsJson = False,
) -> None:
    """Measure hilum and its peers side by side. Keep the machine quiet meanwhile."""
    from hilum.bench.run import run

    with command():
        _keep_out_of_a_site()
        run(measures or list(Measure), rounds, ct, work, size, as_json=as_json)


def _keep_out_of_a_site() -> None:
    """These variables override any config, even one made for a trial."""
    from hilum.config import VARIABLES

    if names := [name for name in VARIABLES.values() if os.environ.get(name)]:
        raise CannotStart(f"unset {' and '.join(names)} first, or the trial's studies would go to that site")
