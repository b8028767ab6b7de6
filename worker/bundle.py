"""A bundle: a manifest, ONNX graphs, their known answers and a model card, in one directory."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Literal

from pydantic import ValidationError, ValidationInfo, field_validator

from dicom_node.errors import CannotStart
from dicom_node.findings import Pipeline
from dicom_node.shadow import Evidence
from worker.combiners import Combiner, Part

STARTERS = Path(__file__).with_name("bundles")
MANIFEST = "manifest.json"
CARD = "card.md"
HEART_SIZE = "heart_size"


class FindingSpec(Part):
    threshold: float
    combiner: Combiner
    evidence: Evidence = Evidence(0, 0, None)


class Manifest(Part):
    format: Literal[1] = 1
    name: str
    pipeline: Pipeline
    youngest_age: int  # in years
    pa_only: bool = False  # a film that is said to be AP is not scored
    preprocessing: dict[str, float | list[float]]  # must be one that the pipeline has
    members: list[str]
    graphs: list[str]  # each has NAME.onnx and NAME.npz, its known answer
    int8: list[str]  # those that also have NAME.int8.onnx, whose held-out figures are as good
    int8_needs_vnni: bool = True  # on other processors, their sums of products could saturate
    findings: dict[str, FindingSpec]
    checksums: dict[str, str]  # SHA-256 of every file but the manifest and the card

    @field_validator("int8")
    @classmethod
    def _among_the_graphs(cls, names: list[str], info: ValidationInfo) -> list[str]:
        if unknown := set(names) - set(info.data.get("graphs", ())):
            raise ValueError(f"{', '.join(sorted(unknown))} is not among the `graphs`")
        return names


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest
    version: str  # the start of the manifest's SHA-256, which covers the weights

    @property
    def job(self) -> str:
        """A pipeline's findings; or, for a bundle without findings, the aid that its graph gives."""
        return self.manifest.pipeline if self.manifest.findings else self.manifest.graphs[0]

    @property
    def subjects(self) -> list[str]:
        """What reports credit it with. A measurement that stands alone cannot be named as live, so stays in shadow."""
        return [HEART_SIZE] if self.job == "heart" else list(self.manifest.findings)

    def graph(self, name: str, *, int8: bool = False) -> Path:
        return self.verified(graph_file(name, int8=int8))

    def verified(self, name: str) -> Path:
        path = self.folder / name
        if not path.is_file() or file_checksum(path) != self.manifest.checksums.get(name):
            raise CannotStart(f"{path} is missing or does not match its checksum; install the bundle again")
        return path


def read_bundle(folder: Path) -> Bundle:
    path = folder / MANIFEST
    try:
        return Bundle(folder, Manifest.model_validate_json(path.read_bytes()), file_checksum(path)[:12])
    except OSError as error:
        raise CannotStart(f"cannot read {path}: {error.strerror}") from error
    except ValidationError as error:
        first = error.errors()[0]
        raise CannotStart(f"{path}: {'.'.join(map(str, first['loc']))}: {first['msg']}") from error


def locate_bundle(name: str, base: Path = Path()) -> Path:
    """A starter by its name, or any bundle by its folder."""
    starters = {path.name: path for path in STARTERS.iterdir()}
    folder = (base / Path(name).expanduser()).resolve()
    if name in starters and (folder / MANIFEST).exists() and folder != starters[name].resolve():
        raise CannotStart(f"{name} is both a starter bundle and a folder here; write ./{name} or {starters[name]}")
    return starters.get(name, folder).resolve()


def find_bundle(name: str) -> Bundle:
    return read_bundle(locate_bundle(name))


def starter_bundles() -> list[Bundle]:
    return [read_bundle(path.parent) for path in sorted(STARTERS.glob(f"*/{MANIFEST}"))]


def choose_bundles(names: Iterable[str]) -> list[Bundle]:
    """The named bundles, and the starters for each job that those leave undone."""
    named = [read_bundle(folder) for folder in dict.fromkeys(map(locate_bundle, names))]
    for one, other in combinations(named, 2):
        if twice := one.manifest.findings.keys() & other.manifest.findings.keys():
            raise CannotStart(f"{one.folder} and {other.folder} both give {', '.join(sorted(twice))}; choose one")
    return named + [starter for starter in starter_bundles() if starter.job not in {each.job for each in named}]


def check_names(key: str, names: Iterable[str], bundles: Iterable[Bundle]) -> None:
    findings = [name for bundle in bundles for name in bundle.manifest.findings]
    if unknown := set(names) - set(findings):
        raise CannotStart(f"`{key}` names {', '.join(sorted(unknown))}, but the findings are {', '.join(findings)}")


def graph_file(name: str, *, int8: bool) -> str:
    return f"{name}.int8.onnx" if int8 else f"{name}.onnx"


def file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
