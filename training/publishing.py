"""The end of every recipe: evaluate the exported graphs on the held-out patients, and write the bundle."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from dicom_node.findings import Pipeline
from training import cards
from training.data.examples import Example
from training.evaluation.asking import ask, suits
from training.evaluation.figures import Evaluation, evaluate
from training.evaluation.unseen import TRAINED_ON, write_traces
from training.quantising import account, holds, needs_vnni
from training.run import Run, rank
from worker.bundle import CARD, MANIFEST, Bundle, FindingSpec, Manifest, file_checksum, graph_file, read_bundle
from worker.runtimes.choice import Loaded, load_bundle, variants_for
from worker.runtimes.contract import INT8, Unfit, load_models
from worker.runtimes.names import RuntimeName

ADULT_AGE = 18


@dataclass(frozen=True)
class Draft:
    """A bundle whose graphs have been exported to the run's staging folder."""

    name: str
    pipeline: Pipeline
    preprocessing: dict[str, float | list[float]]
    members: Sequence[str]
    graphs: Sequence[str]
    findings: dict[str, FindingSpec] = field(default_factory=dict)
    youngest_age: int = ADULT_AGE
    int8: Sequence[str] = ()  # the graphs that were exported in int8 too
    pa_only: bool = False


def publish(
    run: Run, out: Path, draft: Draft, trained: Sequence[Example], held_out: Sequence[Example], **card: object
) -> None:
    if rank():
        return
    floating = load_bundle(seal(run.staging, replace(draft, int8=()), trained), RuntimeName.OPENVINO)
    held_out = [example for example in held_out if suits(floating.bundle, example)]
    evaluation = evaluate(floating, ask(floating, held_out))
    twin = _in_int8(seal(run.staging, draft, trained), held_out) if draft.int8 else None
    figures = evaluation.headlines(), twin.headlines() if twin else {}
    findings = {
        name: spec.model_copy(update={"evidence": evaluation.tasks[name].evidence})
        if name in evaluation.tasks
        else spec
        for name, spec in draft.findings.items()
    }
    final = replace(draft, findings=findings, int8=draft.int8 if holds(*figures) else ())
    install(run, out, final, trained, held_out, figures=cards.figures(evaluation), int8=account(*figures), **card)


def install(
    run: Run, out: Path, draft: Draft, trained: Sequence[Example], tested: Sequence[Example], **card: object
) -> None:
    if rank():
        return
    bundle = seal(run.staging, draft, trained)
    cards.write(run.staging, draft.name, data=cards.credits(trained, tested), **card)
    out.mkdir(parents=True, exist_ok=True)
    for graph in draft.graphs:
        (out / graph_file(graph, int8=True)).unlink(missing_ok=True)
    for name in (*bundle.manifest.checksums, CARD, MANIFEST):
        shutil.copyfile(run.staging / name, out / name)


def seal(folder: Path, draft: Draft, trained: Sequence[Example]) -> Bundle:
    """Write the manifest."""
    write_traces(trained, folder)
    files = [file for graph in draft.graphs for file in (graph_file(graph, int8=False), f"{graph}.npz")]
    twins = [graph_file(graph, int8=True) for graph in draft.int8]
    manifest = Manifest(
        **vars(draft),
        int8_needs_vnni=any(needs_vnni(folder / twin) for twin in twins),
        checksums={file: file_checksum(folder / file) for file in (*files, TRAINED_ON, *twins)},
    )
    (folder / MANIFEST).write_text(manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")
    return read_bundle(folder)


def _in_int8(bundle: Bundle, examples: Sequence[Example]) -> Evaluation | None:
    """None if this host has no int8, or the graphs fail their known-answer test in it."""
    fastest = variants_for(bundle, RuntimeName.OPENVINO)[0]
    try:
        loaded = Loaded(bundle, load_models(bundle, fastest), fastest) if fastest.precision == INT8 else None
    except Unfit:
        return None
    return evaluate(loaded, ask(loaded, examples)) if loaded else None
