"""A CTPA's way from pixels to a finding: survey and score slices as they come, then judge the series."""

import hashlib
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np

from dicom_node.completion import LUNG_CM2, Arrival
from dicom_node.errors import CannotStart, NotAnalysable
from dicom_node.findings import Finding, Measurement, Outcome, SliceScore, Status
from worker.arrays import Array
from worker.bundle import HEART_SIZE
from worker.ctpa import ensemble, heart
from worker.ctpa.phases import Phase, best_phase
from worker.ctpa.preprocess import NEIGHBOURS_MM, neighbours, window
from worker.ctpa.reader import SliceReader
from worker.ctpa.survey import survey
from worker.jobs import Analysis, Frame, Heatmap, Job, SliceWork, Unfinished, age_notes
from worker.runtimes.choice import Loaded

_STEP_SECONDS = 1.0
_SLACK_MM = 0.2  # for rounded positions, and for `neighbours`, which settles ties outwards
_SURVEYED_AT_ONCE = 32
_SCORED_AT_ONCE = 16
_MOST_THREADS = 8
_KEY_SLICES = 3
_KEY_SLICES_APART_MM = 12


class CtpaAnalyser:
    def __init__(self, loaded: list[Loaded]) -> None:
        self.bundles = [each.bundle for each in loaded]
        scorers = [(each, *found) for each in loaded for found in each.bundle.manifest.findings.items()]
        if len(scorers) != 1:
            raise CannotStart("the ctpa pipeline takes one bundle with one finding")
        [(scorer, self._finding, self._spec)] = scorers
        self._bundle, self._model = scorer.bundle, scorer.models[ensemble.MEMBERS]
        self._heart = next((each.models[heart.HEART] for each in loaded if heart.HEART in each.models), None)
        # A slice to each core that this process may use, and so no threads within a slice.
        cv2.setNumThreads(1)
        self._threads = ThreadPoolExecutor(min(cv2.getNumberOfCPUs(), _MOST_THREADS))
        self._reader = SliceReader(self._threads)

    def step(self, job: Job) -> Analysis | Unfinished:
        if not job.frames:
            raise NotAnalysable(job.header.defect or "the slices lack their position, orientation or pixel spacing")
        # Each step loads the whole series from the ledger, so a very long one takes fewer, longer steps.
        deadline = time.monotonic() + _STEP_SECONDS * np.clip(len(job.frames) / 1000, 1, 3)
        unseen = _unseen(job.frames)
        while True:
            self._survey(unseen[:_SURVEYED_AT_ONCE])
            unseen = unseen[_SURVEYED_AT_ONCE:]
            phase = best_phase(job.frames, job.header.thickness_mm)
            final = not unseen and _has_ended(job.arrival, phase)
            if final and (refusal := _refusal(job, phase)):
                return refusal
            stale = self._stale(job, phase, final=final, behind=bool(unseen))
            for start in range(0, len(stale), _SCORED_AT_ONCE):
                self._score(stale[start : start + _SCORED_AT_ONCE])
                if time.monotonic() > deadline + _STEP_SECONDS or job.outranked():
                    return Unfinished.MORE
            if not unseen:
                return self._conclude(job, phase) if final else Unfinished.WAITING
            if time.monotonic() > deadline or job.outranked():
                return Unfinished.MORE

    def _survey(self, frames: list[Frame]) -> None:
        for frame, found in zip(frames, self._threads.map(survey, self._reader.read(frames).values()), strict=True):
            frame.work = SliceWork(**vars(found))

    def _stale(self, job: Job, phase: Phase, *, final: bool, behind: bool) -> list[list[Frame]]:
        """The contexts to score. Until the end, only slices whose neighbours have all come.

        While the survey is `behind`, scores already given are not checked: that would cost the square of the series.
        """
        # Contrast shows only at the heart, which is late to start on a CTPA that is still arriving.
        if not (phase.enhanced or (job.named and job.arrival is Arrival.RECEIVING)):
            return []
        indices = neighbours(phase.positions)
        if final:
            ready = list(phase.coverage.lungs)
        else:
            near = surrounded(phase.positions, indices, job.header.thickness_mm)
            ready = [index for index in near if phase.works[index].lung_cm2 >= LUNG_CM2]
        if behind:
            ready = [index for index in ready if not phase.works[index].scored_with]
        contexts = ((phase.works[index], [phase.frames[other] for other in indices[index].tolist()]) for index in ready)
        return [context for work, context in contexts if work.scored_with != self._digest(context)]

    def _digest(self, context: list[Frame]) -> str:
        parts = "".join(f"{frame.path.name}:{frame.plane.frame}" for frame in context)
        return hashlib.blake2b(f"{self._bundle.version}{parts}".encode(), digest_size=8).hexdigest()

    def _read(self, contexts: list[list[Frame]]) -> list[ensemble.Reading]:
        slices = self._reader.read(frame for context in contexts for frame in context)
        centres = [_work(_middle(context)).centre for context in contexts]
        sources = [[slices[frame] for frame in context] for context in contexts]
        return ensemble.read(self._model, sources, centres, self._threads.map)

    def _score(self, contexts: list[list[Frame]]) -> None:
        for context, reading in zip(contexts, self._read(contexts), strict=True):
            score = float(self._spec.combiner(dict(zip(self._bundle.manifest.members, reading.logits, strict=True))))
            frame = _middle(context)
            frame.work = replace(_work(frame), scored_with=self._digest(context), score=score, peak=reading.peak)

    def _conclude(self, job: Job, phase: Phase) -> Analysis:
        lungs, coverage = phase.coverage.lungs, phase.coverage
        slices = tuple(
            SliceScore(frame.sop_uid, frame.plane.frame, round(_work(frame).score, 4), _work(frame).peak)
            for frame in phase.frames[lungs.start : lungs.stop]
        )
        scores = np.array([scored.score for scored in slices])
        pooled = ensemble.pool(phase.positions[lungs], scores)
        threshold = job.thresholds.get(self._finding, self._spec.threshold)
        finding = Finding(self._finding, round(float(pooled.max()), 4), threshold)
        if coverage.shortfall and not finding.flagged:
            raise NotAnalysable(coverage.shortfall)
        notes = (*filter(None, (coverage.shortfall, coverage.note)), *age_notes(job.header))
        keys = _key_slices(phase, lungs.start + np.argsort(-(pooled + scores), kind="stable"))
        try:
            sizes, overlays = self._size_heart(phase)
        except NotAnalysable as failure:  # which must not cost the finding
            sizes, overlays, notes = (), (), (*notes, f"the heart was not measured: {failure}")
        outcome = Outcome(Status.ANALYSED, "", notes, (finding,), sizes, slices)
        return Analysis(outcome, self._heatmaps(phase, keys) + overlays)

    def _size_heart(self, phase: Phase) -> tuple[tuple[Measurement, ...], tuple[Heatmap, ...]]:
        if self._heart is None:
            return (), ()
        slices = self._reader.read(phase.frames[at] for at in heart.candidates([w.lung_cm2 for w in phase.works]))
        outlines = heart.outline(self._heart, list(slices.values()), [_work(frame).centre for frame in slices])
        frame, largest = max(zip(slices, outlines, strict=True), key=lambda pair: pair[1].mask.sum())
        if not largest.mask.any():
            return (), ()
        mask = largest.field.project(largest.mask.astype(np.float32), slices[frame])
        caption = f"slice at {frame.plane.position:.1f} mm"
        overlay = Heatmap(HEART_SIZE, frame.path, frame.plane.frame, window(slices[frame].hu), mask, caption=caption)
        return tuple(Measurement(*size, HEART_SIZE, ()) for size in largest.measurements().items()), (overlay,)

    def _heatmaps(self, phase: Phase, keys: list[int]) -> tuple[Heatmap, ...]:
        contexts = [[phase.frames[other] for other in row] for row in neighbours(phase.positions)[keys]]
        return tuple(
            Heatmap(
                self._finding,
                frame.path,
                frame.plane.frame,
                grey=window(reading.source.hu),
                heat=reading.heat(),
                caption=f"slice at {frame.plane.position:.1f} mm, score {_work(frame).score:.2f}",
                peak=reading.peak,
            )
            for frame, reading in zip(map(_middle, contexts), self._read(contexts), strict=True)
        )


def _unseen(frames: list[Frame]) -> list[Frame]:
    """Onward from the slices already surveyed, so that each is scored while its neighbours are still decoded."""
    ordered = sorted(frames, key=lambda frame: frame.plane.position)
    downward = ordered[-1].work and not ordered[0].work
    return [frame for frame in ordered[:: -1 if downward else 1] if not frame.work]


def _has_ended(arrival: Arrival, phase: Phase) -> bool:
    """A pause ends a series only if the slices themselves show that it is whole."""
    return arrival is Arrival.QUIET or (arrival is Arrival.PAUSED and phase.is_chest and phase.coverage.complete)


def surrounded(positions: Array, indices: Array, thickness_mm: float | None) -> list[int]:
    """The slices whose neighbours, at `indices`, will not change. Beyond either end, a nearer one may yet come."""
    astray = np.abs(positions[indices] - positions[:, None] - NEIGHBOURS_MM).max(axis=1)
    inside = (indices[:, 0] > 0) & (indices[:, -1] < len(positions) - 1)
    near: list[int] = np.flatnonzero(inside & (astray <= (thickness_mm or 1) / 2 + _SLACK_MM)).tolist()
    return near


def _refusal(job: Job, phase: Phase) -> Analysis | None:
    if not phase.is_chest:
        return job.gated("the slices do not show the lungs of an adult chest")
    if not phase.enhanced:
        return job.gated(f"there is no contrast, or too little, in the heart and arteries ({phase.blood_hu:.0f} HU)")
    if phase.coverage.refusal:
        raise NotAnalysable(phase.coverage.refusal)
    return None


def _key_slices(phase: Phase, best_first: Array) -> list[int]:
    keys: list[int] = []
    for index in best_first.tolist():
        if all(abs(phase.positions[index] - phase.positions[key]) >= _KEY_SLICES_APART_MM for key in keys):
            keys.append(index)
        if len(keys) == _KEY_SLICES:
            break
    return keys


def _middle(context: list[Frame]) -> Frame:
    return context[len(context) // 2]


def _work(frame: Frame) -> SliceWork:
    assert frame.work, "a phase holds only surveyed frames"
    return frame.work
