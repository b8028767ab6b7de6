"""Put labelled examples to a bundle, through the worker's own preprocessing and ensembles."""

import logging
from collections import Counter
from collections.abc import Sequence
from functools import partial

import cv2
import numpy as np

from dicom_node.findings import Pipeline
from training.ctpa.trials import hits, readings
from training.data.examples import Example
from training.data.images import read_lesions, read_organs, read_square
from training.data.labels import NORMAL
from training.data.scans import read_scan
from training.errors import DataError
from training.evaluation.answers import Answer, Answers
from training.progress import progress
from worker.arrays import Array
from worker.bundle import Bundle
from worker.ctpa import ensemble as ct
from worker.ctpa import heart
from worker.ctpa.preprocess import CtSlice, window
from worker.ctpa.survey import survey
from worker.cxr import ensemble as cxr
from worker.heatmaps import overlay
from worker.runtimes.choice import Loaded

log = logging.getLogger(__name__)
BY_SLICE = ", by slice"


def suits(bundle: Bundle, example: Example) -> bool:
    """It has a label that the bundle can be judged on."""
    if bundle.job == heart.HEART:
        return example.is_volume
    if bundle.job == cxr.GATE:
        return not example.is_ct
    if example.is_ct != (bundle.manifest.pipeline is Pipeline.CTPA) or not (example.is_ct or example.is_frontal):
        return False
    outlined = cxr.SEGMENTER in bundle.manifest.graphs and bool(example.mask or example.ratio)
    return outlined or not example.labels.keys().isdisjoint(bundle.manifest.findings)


def ask(loaded: Loaded, examples: Sequence[Example], *, seen: int = 0) -> Answers:
    """`seen` counts the examples that were kept from it, as a training patient's."""
    bundle, answers = loaded.bundle, Answers(left_out=+Counter({"a training patient": seen}))
    one = {cxr.GATE: _gate, heart.HEART: _heart, Pipeline.CXR: _film, Pipeline.CTPA: _scan}[bundle.job]
    for example in progress(examples, f"Evaluating in {loaded.runtime.precision}", len(examples)):
        if not example.as_old_as(bundle.manifest.youngest_age):
            answers.left_out["the patient is a child"] += 1
            continue
        try:
            one(loaded, example, answers)
        except DataError as error:  # one bad file must not cost the hours of training that came before it
            log.warning("left out: %s", error)
            answers.left_out["it cannot be read"] += 1
    return answers


def _gate(loaded: Loaded, example: Example, answers: Answers) -> None:
    chance = cxr.frontal_chance(loaded, square := read_square(example))
    draw = partial(_picture, square, np.zeros_like(square))
    answers.task(cxr.FRONTAL, cxr.GATE_THRESHOLD).add(Answer(example, example.is_frontal, chance), draw)


def _film(loaded: Loaded, example: Example, answers: Answers) -> None:
    reading = cxr.read(loaded, square := read_square(example))
    if reading.organs is not None:
        answers.measure("Films that could not be outlined", example, bool(reading.failure))
    if failure := cxr.ONLY_PA if loaded.bundle.manifest.pa_only and example.view == "AP" else reading.failure:
        answers.left_out[failure] += 1
        return
    for (name, spec), inputs, heat in zip(
        loaded.bundle.manifest.findings.items(), reading.inputs, reading.heat, strict=True
    ):
        if name in example.labels:
            answer = Answer(example, example.labels[name], float(spec.combiner(inputs)), _floats(inputs))
            answers.task(name, spec.threshold).add(answer, partial(_picture, square, heat))
            if example.labels.get(NORMAL):
                flagged = answer.score >= spec.threshold
                answers.measure(f"Films with no finding flagged for {name}, {example.data_set}", example, flagged)
            if name == "tuberculosis" and example.tuberculosis_mask:
                peak = cv2.resize(heat, square.shape, interpolation=cv2.INTER_CUBIC).argmax()
                answers.measure(
                    "Tuberculosis heatmaps that peak on a lesion", example, read_lesions(example).flat[peak] > 0
                )
    if reading.anatomy and example.ratio:
        error = abs(reading.anatomy.cardiothoracic_ratio - example.ratio)
        answers.measure("Cardiothoracic ratio, absolute error", example, error)
    if reading.organs is not None and example.mask:
        for organ, found, truth in zip(
            ("lungs", "heart"), reading.organs, read_organs(example).transpose(2, 0, 1), strict=True
        ):
            answers.overlap(organ, example, found > 0.5, truth > 127)


def _scan(loaded: Loaded, example: Example, answers: Answers) -> None:
    [(name, spec)], scan = loaded.bundle.manifest.findings.items(), read_scan(example)
    indices, scores, strongest, outlined = [], [0.0], None, []
    for index, reading in readings(loaded.models[ct.MEMBERS], scan):
        inputs = dict(zip(loaded.bundle.manifest.members, reading.logits, strict=True))
        score = float(spec.combiner(inputs))
        strongest = reading if score >= max(scores) else strongest
        indices.append(index)
        scores.append(score)
        if scan.has_clot is not None:
            answer = Answer(
                example, bool(scan.has_clot[index]), score, _floats(inputs), f"{scan.positions[index]:.1f} mm"
            )
            answers.task(name + BY_SLICE, spec.threshold).add(answer, partial(_slice_picture, reading))
        if scan.clots is not None and scan.clots[index].any():
            answers.measure("Clot slices whose peak is on a clot", example, hits(reading, scan.clots[index]))
            outlined.append((reading.heat() > 0.5, scan.clots[index]))
    if strongest is None:
        answers.left_out["the slices do not show lungs"] += 1
        return
    if outlined:
        answers.overlap("clots, on clot slices", example, *np.stack(outlined, axis=1))
    pooled = float(ct.pool(scan.positions[indices], np.array(scores[1:])).max())
    answers.task(name, spec.threshold).add(
        Answer(example, example.labels[name], pooled), partial(_slice_picture, strongest)
    )


def _heart(loaded: Loaded, example: Example, answers: Answers) -> None:
    """On the slices that show the heart, as in the paper."""
    scan = read_scan(example)
    assert scan.hearts is not None
    shown = np.flatnonzero(scan.hearts.any(axis=(1, 2))).tolist()
    sources = [scan.slices[index] for index in shown]
    outlines = heart.outline(loaded.models[heart.HEART], sources, [survey(source).centre for source in sources])
    masks = (CtSlice(scan.hearts[index].astype(np.float32), scan.slices[index].to_patient) for index in shown)
    truth = np.stack([found.field.sample(mask) > 0.5 for found, mask in zip(outlines, masks, strict=True)])
    votes, served = (
        np.stack([found.votes for found in outlines], axis=1),
        np.stack([found.mask for found in outlines]) > 0,
    )
    for member, found in zip(loaded.bundle.manifest.members, votes, strict=True):
        answers.overlap(member, example, found, truth)
    answers.overlap("the vote", example, votes.mean(axis=0) > 0.5, truth)
    answers.overlap("its largest part, as served", example, served, truth)
    answers.measure("Pixel accuracy, the vote", example, ((votes.mean(axis=0) > 0.5) == truth).mean())


def _floats(inputs: dict[str, Array]) -> dict[str, float]:
    return {name: float(value) for name, value in inputs.items()}


def _picture(grey: Array, heat: Array) -> Array:
    return overlay(grey, cv2.resize(heat, grey.shape[::-1], interpolation=cv2.INTER_CUBIC).clip(0, 1))


def _slice_picture(reading: ct.Reading) -> Array:
    return _picture(window(reading.source.hu), reading.heat())
