"""`hilum validate`: judge the served bundles on a site's own studies, and move findings into or out of shadow."""

import math
import time
from collections.abc import Collection, Sequence
from pathlib import Path

from dicom_node.errors import CannotStart
from dicom_node.ledger import audit, outbox
from dicom_node.ledger.database import Ledger
from dicom_node.ledger.oversight import Validation
from dicom_node.shadow import shortfall
from hilum import data_dir
from hilum.config import Config
from training.data.examples import Example
from training.data.layouts import read_examples
from training.evaluation import figures, report
from training.evaluation.answers import Task
from training.evaluation.asking import ask
from training.evaluation.figures import TaskFigures
from training.evaluation.unseen import unseen_and_seen
from worker.analysers import load_checked
from worker.bundle import Bundle, check_names
from worker.standing import live, standings


def validate(config: Config, data: Sequence[Path], findings: Collection[str], sensitivity: float, out: Path) -> None:
    bundles, examples = config.chosen_bundles(), read_examples(data)
    check_names("--finding", findings, bundles)
    # A table of normal films denies every finding, and is no reason to judge the ones that nobody had.
    wanted = set(findings) or {label for example in examples for label, present in example.labels.items() if present}
    if not (judged := [bundle for bundle in bundles if not wanted.isdisjoint(bundle.manifest.findings)]):
        raise CannotStart("no study is labelled with a finding of the served bundles; see docs/data.md")
    ledger, _ = data_dir.prepare(config)
    for bundle in judged:
        _judge(config, ledger, bundle, examples, wanted, sensitivity, out / bundle.folder.name)


def threshold_for(task: Task, sensitivity: float) -> float:
    """The highest that flags that share of the positives, at the four decimals that scores are served with."""
    scores = sorted((answer.score for answer in task.answers if answer.truth), reverse=True)
    if not scores:
        return task.threshold
    return max(math.floor(scores[math.ceil(sensitivity * len(scores) - 1e-9) - 1] * 1e4), 1) / 1e4  # 0 would flag all


def _judge(
    config: Config,
    ledger: Ledger,
    bundle: Bundle,
    examples: Sequence[Example],
    wanted: set[str],
    sensitivity: float,
    out: Path,
) -> None:
    names = [name for name in bundle.manifest.findings if name in wanted]
    new, seen = unseen_and_seen(bundle, examples)
    out.mkdir(parents=True, exist_ok=True)
    loaded = load_checked(bundle, config.runtime)
    answers = ask(loaded, new, seen=len(seen))
    if untried := [name for name in names if name not in answers.tasks]:
        why = "".join(f"; {count} left out: {reason}" for reason, count in answers.left_out.items())
        raise CannotStart(f"no study that is labelled for {untried[0]} could be scored{why}")
    for name in names:
        answers.tasks[name].threshold = threshold_for(answers.tasks[name], sensitivity)
    evaluation = figures.evaluate(loaded, answers)
    report.write_report(evaluation, answers, out)
    for name in names:
        task = evaluation.tasks[name]
        with data_dir.naming_the_ledger(), ledger.write() as session:
            version = {"finding": name, "version": bundle.version}
            session.add(Validation(**version, threshold=task.threshold, evidence=task.evidence, made_at=time.time()))
            outbox.withhold(session, live(standings(session, config.chosen_bundles(), config.live)))
            audit.record(session, audit.at_the_shell(), "validated", detail=f"{name} {_verdict(task)}")
        rates = task.overall.rates
        print(f"{name} {_verdict(task)}")
        print(f"  AUC {task.overall.auc}, sensitivity {rates['sensitivity']}, specificity {rates['specificity']}")
    print(f"  The report is {out / report.HTML}")


def _verdict(task: TaskFigures) -> str:
    lack = shortfall(task.evidence)
    return f"is in shadow: it has {lack}" if lack else f"is live, at a threshold of {task.threshold:g}"
