"""Keep a bundle's training patients out of its evaluation."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from training.data.examples import Example, Side, sides
from training.evaluation.asking import suits
from worker.bundle import Bundle

TRAINED_ON = "trained-on.txt"


def write_traces(examples: Iterable[Example], folder: Path) -> None:
    (folder / TRAINED_ON).write_text(
        "".join(sorted({f"{trace}\n" for example in examples for trace in example.traces()})), "ascii"
    )


def unseen_and_seen(bundle: Bundle, examples: Sequence[Example]) -> tuple[list[Example], list[Example]]:
    """Of those that suit it. It has seen a patient if it has seen an image of theirs, or the data mark them `train`."""
    traces = set(bundle.verified(TRAINED_ON).read_text("ascii").split())
    seen = {example.patient for example in examples if not traces.isdisjoint(example.traces())}
    seen |= {patient for patient, side in sides(examples).items() if side is Side.TRAIN}
    suited = [example for example in examples if suits(bundle, example)]
    return [one for one in suited if one.patient not in seen], [one for one in suited if one.patient in seen]
