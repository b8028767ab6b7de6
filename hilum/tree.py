"""Read the headers under a path and group them as the node would."""

import os
import stat
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from dicom_node.errors import BadObject
from dicom_node.headers import Header, Plane, read_header
from dicom_node.routing.route import Candidate, Extent, Route
from dicom_node.routing.rules import Rules
from dicom_node.routing.study import case_key, route_study, speaks_better
from hilum.terminal import progress

_WITHOUT_PREAMBLE = (b"\x08\x00", b"\x02\x00")  # older files start with group 0008 or 0002
_DICOMDIR_CLASS = b"1.2.840.10008.1.3.10"


@dataclass
class Group:
    """A radiograph, or a series of any other kind."""

    header: Header
    path: Path  # of the image that `header` is from
    images: dict[str, tuple[Path, list[Plane]]] = field(default_factory=dict)  # by SOP Instance UID
    failure: str = ""

    @property
    def key(self) -> tuple[str, str, str]:
        return case_key(self.header)

    def candidate(self) -> Candidate:
        positions = [plane.position for _, planes in self.images.values() for plane in planes]
        length = max(positions, default=0) - min(positions, default=0)
        return Candidate(self.header, Extent(len(positions), len(set(positions)), length), self.failure)


@dataclass
class Tree:
    studies: dict[str, dict[tuple[str, ...], Group]] = field(default_factory=dict)
    unreadable: dict[Path, str] = field(default_factory=dict)  # what cannot be read or names no study, and why
    skipped: int = 0  # files that are not DICOM
    repeated: int = 0  # files whose image an earlier file holds

    def add(self, path: Path) -> None:
        try:
            found = _read(path)
        except BadObject as error:
            self.unreadable[path] = str(error)
        except OSError as error:
            self.denied(error, path)
        else:
            if found:
                self._file(path, *found)
            else:
                self.skipped += 1

    def denied(self, error: OSError, path: Path | None = None) -> None:
        self.unreadable[path or Path(error.filename)] = f"it cannot be read: {error.strerror}"

    def routed(self, rules: Rules = ()) -> Iterator[tuple[Group, Route]]:
        for study in self.studies.values():
            routes = route_study([group.candidate() for group in study.values()], rules)
            yield from zip(study.values(), routes, strict=True)

    def _file(self, path: Path, header: Header, planes: list[Plane]) -> None:
        group = self.studies.setdefault(header.study_uid, {}).setdefault(case_key(header), Group(header, path))
        self.repeated += header.sop_uid in group.images
        if better := speaks_better(header, group.header):
            group.header, group.path = header, path
        if better or header.sop_uid not in group.images:
            group.images[header.sop_uid] = path, planes


def read_tree(root: Path, *, quiet: bool) -> Tree:
    tree = Tree()
    for path in progress(sorted(_files(root, tree.denied)), "Reading headers", quiet=quiet):
        tree.add(path)
    return tree


def _files(root: Path, on_error: Callable[[OSError], None]) -> Iterator[Path]:
    if not root.is_dir():
        yield root
        return
    seen = set()
    for folder, subfolders, names in os.walk(root, onerror=on_error, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:
            subfolders.clear()
            continue
        seen.add(real)
        for path in (Path(folder, name) for name in names):
            try:
                if stat.S_ISREG(path.stat().st_mode):  # opening a pipe would wait for ever
                    yield path
            except OSError as error:
                on_error(error)


def _read(path: Path) -> tuple[Header, list[Plane]] | None:
    with path.open("rb") as file:
        start = file.read(256)
        file.seek(0)
        if start[128:132] == b"DICM":
            return None if _DICOMDIR_CLASS in start else read_header(file)
        try:
            return read_header(file) if start.startswith(_WITHOUT_PREAMBLE) else None
        except BadObject:
            return None
