"""Run the measures, and print their medians, spread and ratios."""

import json
from collections.abc import Iterator, Sequence
from importlib import import_module
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table

from hilum.bench.trial import Comparison, Trial, Unavailable
from hilum.terminal import note


def run(measures: Sequence[str], rounds: int, ct: Path | None, work: Path, size: float, *, as_json: bool) -> None:
    comparisons = (found for name in measures for found in _measure(name, rounds, ct, work, size))
    if as_json:
        print(json.dumps([row for comparison in comparisons for row in _rows(comparison)]))
    else:
        for comparison in comparisons:
            Console().print(_table(comparison), "")


def _measure(name: str, rounds: int, ct: Path | None, work: Path, size: float) -> Iterator[Comparison]:
    with TemporaryDirectory(prefix="hilum-bench-", dir=work) as scratch:
        try:
            yield from import_module(f"{__package__}.{name}").measure(Trial(rounds, Path(scratch).resolve(), ct, size))
        except Unavailable as lack:
            note(f"{name} is not measured: {lack}")


def _rows(comparison: Comparison) -> list[dict[str, Any]]:
    return [
        {
            "measure": comparison.title,
            "unit": comparison.unit,
            "contender": name,
            "median": median(samples),
            "samples": samples,
            "baseline": comparison.baseline,
            "lead": comparison.lead(name),
        }
        for name, samples in comparison.samples.items()
    ]


def _table(comparison: Comparison) -> Table:
    heads = [f"Median, {comparison.unit}", "Range", *["Lead"] * bool(comparison.baseline)]
    table = Table(comparison.title, *(Column(head, justify="right") for head in heads), box=box.SIMPLE_HEAD)
    for row in _rows(comparison):
        spread = f"{_figure(min(row['samples']))}–{_figure(max(row['samples']))}" if len(row["samples"]) > 1 else ""
        lead = [f"{row['lead']:.2f}×"] if comparison.baseline else []
        table.add_row(row["contender"], _figure(row["median"]), spread, *lead)
    return table


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"
