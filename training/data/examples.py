"""One labelled radiograph or CT series, and the splits by patient."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import compress
from pathlib import Path

import numpy as np
from xxhash import xxh3_64_hexdigest

from training.errors import DataError
from worker.arrays import Array

LATERAL = "LATERAL"
_HELD_OUT_PERCENT = 20
# Sets whose patient IDs are published, and the same in every copy.
_PUBLIC = frozenset({"fumpe", "lidc", "montgomery", "nih", "rsna-str", "shenzhen", "wingspan"})


class Side(StrEnum):
    TRAIN = "train"
    TEST = "test"


@dataclass(frozen=True)
class Example:
    path: Path  # an image; for CT, a series' folder, a multi-frame file or an .npz volume
    patient: str
    data_set: str
    origin: str  # where it is listed, for messages
    labels: Mapping[str, bool] = field(default_factory=dict)  # a label that is not here is unknown
    is_ct: bool = False
    source: str = ""
    view: str = ""
    sex: str = ""
    age: float | None = None
    side: Side | None = None
    mask: Path | None = None
    tuberculosis_mask: Path | None = None
    ratio: float | None = None  # cardiothoracic
    clot_slices: frozenset[str] | None = None  # file names, without their endings

    @property
    def is_volume(self) -> bool:
        return self.path.suffix == ".npz"

    @property
    def is_frontal(self) -> bool:
        """A frontal chest film, as a film is unless its labels say otherwise."""
        return not self.is_ct and self.labels.get("frontal", self.view != LATERAL)

    def as_old_as(self, years: float) -> bool:
        """An unknown age counts as an adult's, as it does in service."""
        return self.age is None or self.age >= years

    def traces(self) -> set[str]:
        """What a bundle keeps of a training example, to know it again. A site's patient IDs stay out of it."""
        largest = max(files_at(self.path), key=lambda path: path.stat().st_size)
        public = [f"{self.data_set}:{self.patient}".encode()] * (self.data_set in _PUBLIC)
        return set(map(xxh3_64_hexdigest, [largest.read_bytes(), *public]))


def files_at(path: Path) -> list[Path]:
    return sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]


def hold_out(examples: Sequence[Example]) -> tuple[list[Example], list[Example]]:
    """For development, and for testing. Where the data name no side, a hash of the patient decides."""
    named = sides(examples)
    free = sorted({example.patient for example in examples} - named.keys(), key=lambda name: _bucket("held-out", name))
    tested = {name for name, side in named.items() if side is Side.TEST}
    tested |= {name for name in free if _bucket("held-out", name) < _HELD_OUT_PERCENT}
    tested = tested or set(free[: len(free) > 1])
    return [e for e in examples if e.patient not in tested], [e for e in examples if e.patient in tested]


def set_aside(patients: Iterable[str], purpose: str, percent: int) -> Array:
    """Which of them. A hash decides, so more data moves nobody."""
    return np.array([_bucket(purpose, name) < percent for name in patients], bool)


def split(examples: Sequence[Example], purpose: str, percent: int) -> tuple[list[Example], list[Example]]:
    """The rest, and the share set aside."""
    aside = set_aside((example.patient for example in examples), purpose, percent)
    return list(compress(examples, ~aside)), list(compress(examples, aside))


def sides(examples: Iterable[Example]) -> dict[str, Side | None]:
    """Of the patients whose side the data name."""
    first: dict[str, Example] = {}
    for example in (example for example in examples if example.side):
        if (earlier := first.setdefault(example.patient, example)).side is not example.side:
            raise DataError(
                f"{example.origin}: the patient is on the {example.side} side here, "
                f"and on the {earlier.side} side in {earlier.origin}"
            )
    return {patient: example.side for patient, example in first.items()}


def truth(examples: Iterable[Example], label: str) -> Array:
    return np.array([example.labels[label] for example in examples], bool)


def require(examples: Sequence[Example], *labels: str) -> None:
    for label in labels:
        for present in (True, False):
            if not any(example.labels.get(label) is present for example in examples):
                kind = "with" if present else "without"
                raise DataError(f"there are too few patients {kind} {label} to train on; see docs/data.md")


def _bucket(purpose: str, patient: str) -> int:
    return int(hashlib.sha256(f"{purpose}:{patient}".encode()).hexdigest(), 16) % 100
