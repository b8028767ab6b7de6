"""Find labelled data under the paths given as `--data`, in the layouts in which it is published."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from dicom_node.findings import EMBOLISM
from dicom_node.presence import present
from training.data.examples import Example, Side, sides
from training.data.labels import NORMAL, read_labels
from training.data.scans import clot_masks
from training.data.tables import read_table
from training.errors import DataError

log = logging.getLogger(__name__)
_CLOTS = ".clot.npz"
_BITS = {"0": False, "1": True}


def read_examples(paths: Sequence[Path]) -> list[Example]:
    examples: dict[Path, Example] = {}
    for path in map(Path.absolute, paths):
        if not (found := _site(path) if path.is_file() else list(_search(path))):
            raise DataError(f"{path} holds no labels.csv and no published layout; see docs/data.md")
        examples |= {example.path: example for example in found}
    sides(examples.values())
    return list(examples.values())


def _search(root: Path) -> Iterator[Example]:
    for folder, subfolders, files in root.walk(on_error=partial(log.warning, "not searched: %s"), follow_symlinks=True):
        subfolders.sort()
        if found := _read(folder, sorted(files), subfolders):
            subfolders.clear()
            yield from found


def _read(folder: Path, files: list[str], subfolders: list[str]) -> list[Example]:
    for name in files:
        if name.casefold() == "labels.csv":
            return _site(folder / name)
        if name.startswith("Data_Entry_2017") and name.endswith(".csv"):
            return _nih(folder / name)
    if "train.csv" in files and "train" in subfolders:
        return _rsna(folder / "train.csv")
    if "CXR_png" in subfolders:
        return [_nlm(image) for image in sorted(folder.glob("CXR_png/*.png"))]
    if {"CT_scans", "GroundTruth"} <= set(subfolders):
        scans = sorted(filter(Path.is_dir, folder.glob("CT_scans/*")))
        return [_ctpa(scan, "fumpe", folder / "GroundTruth" / f"{scan.name}.mat") for scan in scans]
    if any(name.endswith(_CLOTS) for name in files):
        masks = {name: folder / f"{name}{_CLOTS}" for name in subfolders}
        return [_ctpa(folder / name, folder.name, mask if present(mask) else None) for name, mask in masks.items()]
    if folder.name == "heart":
        return [_volume(path) for path in sorted(folder.glob("*.npz"))]
    return []


def _site(table: Path) -> list[Example]:
    return read_labels(table, table.parent.name.casefold())


def _nih(table: Path) -> list[Example]:
    examples = read_labels(table, "nih")
    if not present(official := table.with_name("test_list.txt")):
        return examples
    tested = set(official.read_text("utf-8-sig").split())
    return [replace(example, side=Side.TEST if example.path.name in tested else Side.TRAIN) for example in examples]


def _rsna(table: Path) -> list[Example]:
    """The challenge gives no patient IDs, so a study stands for its patient. Indeterminate studies are left out."""
    first, clots = dict[Path, str](), defaultdict[Path, set[str]](set)
    for row in read_table(table, "sopinstanceuid", {}):
        if not row.choice("indeterminate", _BITS):
            series = table.parent.joinpath("train", row["studyinstanceuid"], row["seriesinstanceuid"])
            if not (image := series / f"{row['sopinstanceuid']}.dcm").is_file():
                raise row.fault(f"{image} does not exist")
            first.setdefault(series, row.place)
            if row.choice("pe_present_on_image", _BITS):
                clots[series].add(image.stem)
    return [
        replace(
            _ct(series, series.parent.name, "rsna-str", bool(clots[series])),
            origin=place,
            clot_slices=frozenset(clots[series]),
        )
        for series, place in first.items()
    ]


def _nlm(image: Path) -> Example:
    """Shenzhen's readings start "male 45yrs", and Montgomery's "Patient's Sex: F", then "Patient's Age: 027Y"."""
    if not (named := re.fullmatch(r"(CHN|MCU)CXR_\d+_([01])", image.stem)):
        raise DataError(f"{image}: unknown label; the name of a Shenzhen or Montgomery film ends in _0 or _1")
    data_set, ill = "shenzhen" if named[1] == "CHN" else "montgomery", _BITS[named[2]]
    path = image.parent.with_name("ClinicalReadings") / f"{image.stem}.txt"
    reading = path.read_text("utf-8", "replace") if present(path) else ""
    sex, age = re.search(r"\b(M|F(?:em)?)(?:ale?)?(?![a-z])", reading, re.I), re.search(r"(\d+) *(mo|day)?", reading)
    return Example(
        image,
        image.stem.casefold(),
        data_set,
        str(image),
        {"tuberculosis": ill, NORMAL: not ill},
        source=data_set,
        view="PA",
        sex=sex[1][0].upper() if sex else "",
        age=int(age[1]) / {"mo": 12, "day": 365}.get(age[2], 1) if age else None,
    )


def _ctpa(folder: Path, data_set: str, mask: Path | None) -> Example:
    ill = mask is not None and bool(clot_masks(mask)[0].any())
    return replace(_ct(folder, folder.name.casefold(), data_set, ill), mask=mask)


def _ct(folder: Path, patient: str, data_set: str, ill: bool) -> Example:
    return Example(folder, patient, data_set, str(folder), {EMBOLISM: ill}, is_ct=True, source=data_set)


def _volume(path: Path) -> Example:
    return Example(path, path.stem.casefold(), "heart", str(path), is_ct=True, source="heart")
