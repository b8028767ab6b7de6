"""A radiograph's way from pixels to findings: decode, gate, measure, classify, stack."""

import cv2

from dicom_node.errors import NotAnalysable
from dicom_node.findings import Finding, Line, Measurement, Outcome, Status
from dicom_node.routing.radiographs import is_ap
from worker.arrays import Array
from worker.cxr.anatomy import Anatomy
from worker.cxr.ensemble import CLASSIFIERS, GATE, GATE_THRESHOLD, ONLY_PA, frontal_chance, read
from worker.cxr.film import read_film
from worker.cxr.preprocess import standardise
from worker.jobs import Analysis, Heatmap, Job, age_notes
from worker.pixels import read_image
from worker.runtimes.choice import Loaded

_HEATMAP_PIXELS = 1024  # on its longer side


class CxrAnalyser:
    def __init__(self, loaded: list[Loaded]) -> None:
        self.bundles = [each.bundle for each in loaded]
        self._gates = [each for each in loaded if GATE in each.models]
        self._ensembles = [each for each in loaded if CLASSIFIERS in each.models]

    def step(self, job: Job) -> Analysis:
        film = read_film(read_image(job.path))
        square, scale = standardise(film), _HEATMAP_PIXELS / max(film.shape)
        if any(frontal_chance(gate, square) < GATE_THRESHOLD for gate in self._gates):
            return job.gated("the pixels do not show an upright frontal chest")
        shown = cv2.resize(film, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        findings, measurements, heatmaps, failures = [], [], [], dict[str, str]()
        for loaded in self._ensembles:
            reading, specs = read(loaded, square), loaded.bundle.manifest.findings
            failure = ONLY_PA if loaded.bundle.manifest.pa_only and is_ap(job.header) else reading.failure
            if failure:  # a lung that is white with pneumonia cannot be outlined, and must still be flagged
                failures |= dict.fromkeys(specs, failure)
                continue
            for (name, spec), inputs, heat in zip(specs.items(), reading.inputs, reading.heat, strict=True):
                threshold = job.thresholds.get(name, spec.threshold)
                findings.append(Finding(name, round(float(spec.combiner(inputs)), 4), threshold))
                heatmaps.append(Heatmap(name, job.path, None, shown, _spread(heat, shown), scale))
            if reading.anatomy:
                measurements.append(_ratio(reading.anatomy, next(iter(specs)), film))
        if not findings:
            raise NotAnalysable(next(iter(failures.values())))
        notes = (*(f"{name} was not analysed: {why}" for name, why in failures.items()), *age_notes(job.header))
        return Analysis(Outcome(Status.ANALYSED, "", notes, tuple(findings), tuple(measurements)), tuple(heatmaps))


def _spread(heat: Array, image: Array) -> Array:
    return cv2.resize(heat, image.shape[::-1], interpolation=cv2.INTER_CUBIC).clip(0, 1)


def _ratio(anatomy: Anatomy, finding: str, film: Array) -> Measurement:
    rows, columns = film.shape
    lines = tuple(
        Line(name, *((round(x * columns, 1), round(span.level * rows, 1)) for x in (span.left, span.right)))
        for name, span in (("heart_width", anatomy.heart), ("thorax_width", anatomy.thorax))
    )
    return Measurement("cardiothoracic_ratio", round(anatomy.cardiothoracic_ratio, 4), finding, lines)
