"""`hilum evaluate`: judge a bundle on labelled data."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from dicom_node.errors import CannotStart
from hilum.terminal import note
from training.data.layouts import read_examples
from training.evaluation import figures, report, tables
from training.evaluation.asking import ask
from training.evaluation.unseen import unseen_and_seen
from worker.analysers import load_checked
from worker.bundle import Bundle
from worker.runtimes.names import RuntimeName


def evaluate(bundle: Bundle, data: Sequence[Path], out: Path, runtime: RuntimeName, *, with_seen: bool) -> None:
    new, seen = unseen_and_seen(bundle, read_examples(data))
    if not (new or seen):
        raise CannotStart(f"the data have no labels for {', '.join(bundle.subjects) or bundle.job}; see docs/data.md")
    if not (new or with_seen):
        raise CannotStart(
            f"every patient here is a training patient; --with-seen evaluates {bundle.manifest.name} anyway"
        )
    out.mkdir(parents=True, exist_ok=True)
    loaded = load_checked(bundle, runtime)
    answers = ask(loaded, new + seen) if with_seen else ask(loaded, new, seen=len(seen))
    evaluation = replace(figures.evaluate(loaded, answers), includes_training_patients=with_seen and bool(seen))
    report.write_report(evaluation, answers, out)
    for table in [*(tables.overall(*task) for task in evaluation.tasks.items()), *tables.others(evaluation)]:
        shown = Table(*table.heads, box=box.SIMPLE_HEAD)
        for row in table.text():
            shown.add_row(*map(Text, row))
        Console().print(shown)
    if evaluation.includes_training_patients:
        note("these figures include training patients, so they flatter the bundle")
    note(f"wrote {out / report.HTML} and {out / report.JSON}")
