"""What a pipeline is given and what it gives back, whether it is served or run on a folder."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import Protocol

from dicom_node.completion import Arrival
from dicom_node.errors import NotAnalysable
from dicom_node.findings import Outcome, Status
from dicom_node.headers import MOST_FRAMES, Header, Plane
from worker.arrays import Array
from worker.bundle import Bundle


@dataclass(frozen=True)
class SliceWork:
    """What has been learnt of a CT slice. The ledger keeps it between steps."""

    lung_cm2: float
    centre: tuple[float, float]
    blood_hu: float
    scored_with: str = ""  # a digest of the bundle and the neighbouring slices that gave the score
    score: float = 0.0
    peak: tuple[int, int] = (0, 0)


@dataclass(eq=False)
class Frame:
    path: Path
    sop_uid: str
    plane: Plane
    work: SliceWork | None = None


@dataclass(frozen=True)
class Job:
    header: Header
    path: Path  # of one of its images
    named: bool  # see `Route.named`
    frames: list[Frame] = field(default_factory=list)  # a step fills in their `work`
    arrival: Arrival = Arrival.QUIET
    outranked: Callable[[], bool] = lambda: False  # more urgent work is waiting, so the step should end early
    thresholds: Mapping[str, float] = field(default_factory=dict)  # the site's, in place of the bundles'

    def gated(self, reason: str) -> Analysis:
        """The pixels show something other than what the pipeline reads."""
        return Analysis(Outcome(Status.NOT_ANALYSED if self.named else Status.IGNORED, reason))


@dataclass(frozen=True)
class Heatmap:
    finding: str
    path: Path
    frame: int | None
    grey: Array  # the image as it is viewed, from 0 to 1
    heat: Array  # on the same pixels, from 0 to 1
    scale: float = 1.0  # of those pixels to the source's
    caption: str = ""
    peak: tuple[int, int] | None = None  # row and column to point at


@dataclass(frozen=True)
class Analysis:
    outcome: Outcome
    heatmaps: tuple[Heatmap, ...] = ()
    faulted: bool = False  # there is no answer because hilum failed, and not because of the images


class Unfinished(Enum):
    MORE = auto()  # another step can start at once
    WAITING = auto()  # for more images, or for the quiet timer


class Analyser(Protocol):
    bundles: list[Bundle]

    def step(self, job: Job) -> Analysis | Unfinished:
        """Up to a few seconds of work. Raises NotAnalysable."""


def advance(analyser: Analyser, job: Job) -> Analysis | Unfinished:
    """One step, with the rules that hold for every pipeline."""
    try:
        youngest, age = max(bundle.manifest.youngest_age for bundle in analyser.bundles), job.header.age_years
        if age is not None and age < youngest:
            raise NotAnalysable(f"the patient is a child, and the model is for ages {youngest} and over")
        if len(job.frames) > MOST_FRAMES:
            raise NotAnalysable(f"the series is over the limit of {MOST_FRAMES:,} slices")
        if len({frame.plane.patient for frame in job.frames}) > 1:
            raise NotAnalysable("the slices of the series carry more than one patient ID")
        return analyser.step(job)
    except NotAnalysable as refusal:
        return Unfinished.WAITING if job.arrival is Arrival.RECEIVING else not_analysed(str(refusal))


def not_analysed(reason: str, *, faulted: bool = False) -> Analysis:
    return Analysis(Outcome(Status.NOT_ANALYSED, reason), faulted=faulted)


def age_notes(header: Header) -> tuple[str, ...]:
    return ("the age is unknown, so the patient was scored as an adult",) if header.age_years is None else ()
