"""Model cards: a recipe's template, filled with what the run measured."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from string import Template

from pydantic import BaseModel

from training.data.examples import Example
from training.evaluation import tables
from training.evaluation.figures import Evaluation
from training.evaluation.tables import Table
from training.run import Run
from worker.bundle import CARD

_CREDITS = {
    "fumpe": "FUMPE, with its radiologists' clot masks: Masoudi et al., Scientific Data 5:180180, 2018. CC BY 4.0.",
    "heart": "NSCLC-Radiomics, with its radiotherapy contours: Aerts et al., The Cancer Imaging Archive. "
    "CC BY-NC 3.0, so not for commercial use.",
    "kermany": "Children's radiographs: Kermany et al., Cell 172:1122, 2018. CC BY 4.0.",
    "lidc": "LIDC-IDRI: Armato et al., The Cancer Imaging Archive. CC BY 3.0. It has no embolism labels; "
    "its scans are taken to have none.",
    "medpix": "The US National Library of Medicine's MedPix, by way of VQA-Med 2019 (Ben Abacha et al.; CC BY 4.0) "
    "and VQA-RAD (Lau et al., 2018; CC0). Its views are model-labelled.",
    "montgomery": "The Montgomery set: US National Library of Medicine; Jaeger et al., 2014. For research use.",
    "nih": "ChestX-ray14: NIH Clinical Center (nihcc.app.box.com/v/ChestXray-NIHCC); Wang et al., CVPR 2017. "
    "Free to use with credit. Its labels were mined from reports.",
    "rsna-str": "The RSNA-STR Pulmonary Embolism CT data set: Colak et al., 2021. Not for commercial use.",
    "shenzhen": "The Shenzhen set: US National Library of Medicine; Jaeger et al., 2014. For research use.",
    "tbx11k": "TBX11K's films with tuberculosis, and its boxes around the lesions: Liu et al., CVPR 2020. CC BY 4.0.",
    "unifesp": "UNIFESP's X-ray body parts: Kitamura and Farina, 2022. CC BY-NC-SA 4.0. Its views are model-labelled.",
    "wingspan": "Wingspan, with its heart and lung masks: Dong et al., MICCAI 2018 and 2019. MIT licence.",
}


def write(folder: Path, recipe: str, **values: object) -> None:
    template = Template(Path(__file__).with_name(f"{recipe}.md").read_text(encoding="utf-8"))
    (folder / CARD).write_text(template.substitute(values), encoding="utf-8")


def credits(trained: Iterable[Example], held_out: Iterable[Example]) -> str:
    learnt, tested = ({example.data_set for example in examples} for examples in (trained, held_out))
    return "\n".join(
        f"- {_CREDITS.get(name, f'{_literal(name)}, a local data set.')}"
        + ("" if name in learnt else " Used only to test.")
        for name in sorted(learnt | tested)
    )


def count(examples: Sequence[Example], *labels: str) -> str:
    positives = (f", {sum(bool(e.labels.get(label)) for e in examples):,} with {label}" for label in labels)
    return f"{len(examples):,} films of {len({e.patient for e in examples}):,} patients{''.join(positives)}"


def method(run: Run, settings: BaseModel, learnt: str, cross_validation: str = "") -> str:
    values = {name: ",".join(value) if isinstance(value, tuple) else value for name, value in settings}
    chosen = ", ".join(f"`{name}={value}`" for name, value in values.items())
    start = "ImageNet weights" if run.pretrained else "random weights"
    told = f"It learnt from {learnt}, starting from {start}, with effort {run.effort:g} and seed {run.seed}."
    return "\n\n".join(filter(None, (told, f"Settings: {chosen}.", cross_validation)))


def figures(evaluation: Evaluation) -> str:
    if not (evaluation.tasks or evaluation.measures):
        return "No patients were held out, so there are none."
    method = (
        f"From patients held out of all training and fitting, with the exported graphs on {evaluation.runtime}.\n"
        "Brackets hold 95% intervals from a bootstrap over patients, where there are ten or more."
    )
    return "\n\n".join([method, *map(markdown, _tables(evaluation))])


def markdown(table: Table) -> str:
    lines = [table.heads, ["---"] * len(table.heads), *table.text()]
    return "\n".join(f"| {' | '.join(map(_literal, line))} |" for line in lines)


def _tables(evaluation: Evaluation) -> Iterator[Table]:
    for name, task in evaluation.tasks.items():
        yield tables.overall(name, task)
        yield from tables.breakdowns(task)
    yield from tables.others(evaluation)


def _literal(text: str) -> str:
    return re.sub(r"[\\`*<>\[\]|]", r"\\\g<0>", " ".join(text.split()))
