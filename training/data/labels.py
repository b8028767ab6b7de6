"""A table of files and their labels: a site's own, or ChestX-ray14's, which is one of the kind."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from pydicom import dcmread

from dicom_node.attributes import text
from dicom_node.errors import BadObject
from dicom_node.findings import EMBOLISM
from dicom_node.headers import read_header
from training.data.examples import LATERAL, Example, Side, files_at
from training.data.images import is_picture
from training.data.tables import Row, read_table, word
from training.errors import DataError

NIH_LABELS = (
    "atelectasis", "cardiomegaly", "consolidation", "edema", "effusion", "emphysema", "fibrosis", "hernia",
    "infiltration", "mass", "nodule", "pleural_thickening", "pneumonia", "pneumothorax",
)  # fmt: skip
NORMAL = "normal"
_FINDINGS = ("cardiomegaly", "pneumonia", "tuberculosis", EMBOLISM)
_LABELS = (*dict.fromkeys(_FINDINGS + NIH_LABELS), NORMAL, "frontal")
_SPELLINGS = {
    "file": ("filename", "file_name", "path", "file_path", "image", "image_index", "folder"),
    "patient": ("patient_id", "patientid", "mrn"),
    "findings": ("finding", "finding_labels", "label", "labels", "diagnosis"),
    "view": ("view_position", "viewposition"),
    "age": ("patient_age", "patientage", "age_years"),
    "sex": ("gender", "patient_sex", "patient_gender", "patientsex"),
    "source": ("source_repo", "site", "hospital"),
    "cardiothoracic_ratio": ("ctr",),
    "tuberculosis": ("tb",),
    "tuberculosis_mask": ("tb_mask",),
    EMBOLISM: ("pe", "embolism"),
    NORMAL: ("no_finding", "no_findings", "none", "healthy"),
}
_ALIASES = {other: name for name, others in _SPELLINGS.items() for other in others} | {
    name: name for name in (*_LABELS, "split")
}
_PRESENT = dict.fromkeys(("1", "yes", "y", "true", "positive", "present"), True)
_PRESENT |= dict.fromkeys(("0", "no", "n", "false", "negative", "absent"), False)
_SIDES = dict.fromkeys(("train", "training", "val", "valid", "validation"), Side.TRAIN)
_SIDES |= dict.fromkeys(("test", "testing", "held_out"), Side.TEST)
_VIEWS = {"ap": "AP", "anteroposterior": "AP", "pa": "PA", "posteroanterior": "PA"}
_VIEWS |= dict.fromkeys(("lat", "lateral", "ll", "rl"), LATERAL)
_SEXES = {"m": "M", "male": "M", "f": "F", "female": "F"}


def read_labels(table: Path, data_set: str) -> list[Example]:
    rows, files = list(read_table(table, "file", _ALIASES)), _Files(table.parent)
    if not rows:
        raise DataError(f"{table} has no rows below its header")
    # A list of findings denies only those that the table lists somewhere: ChestX-ray14 never looked for tuberculosis.
    denied = dict.fromkeys((name for row in rows for name in _listed(row)), False)
    examples: dict[Path, Example] = {}
    for row in rows:
        example = _example(row, files, data_set, denied)
        earlier = examples.setdefault(example.path, example)
        if replace(earlier, origin=example.origin) != example:
            raise row.fault(f"{earlier.origin} says something else of the same file")
    return list(examples.values())


class _Files:
    """Finds a name at any depth below the table, in any letter case, with or without its ending."""

    def __init__(self, root: Path) -> None:
        self._root, self._named = root, defaultdict[str, list[Path]](list)
        for folder, subfolders, names in root.walk(follow_symlinks=True):
            for path in (folder / name for name in (*subfolders, *names)):
                for key in {path.name.casefold(), path.stem.casefold()}:
                    self._named[key].append(path)

    def find(self, row: Row, column: str) -> Path:
        if not (name := row[column].replace("\\", "/").rstrip("/")):
            raise row.fault(f"the {column} is not given")
        if (path := self._root / name).exists():
            return path
        parts = Path(name.casefold()).parts or ("",)
        found = [path for path in self._named[parts[-1]] if _folders(path)[::-1][: len(parts) - 1] == parts[-2::-1]]
        if not found and re.search(r"\\x[89a-f][0-9a-f]", row[column]):
            raise row.fault("the file's name is not in UTF-8; save the table as CSV in UTF-8")
        found = [path for path in found if path.parent.name != "masks"] or found
        if len(found) != 1:
            raise row.fault(f"{name} could be {found[0]} or {found[1]}" if found else f"{name} is not in {self._root}")
        return found[0]

    def mask(self, row: Row, image: Path) -> Path | None:
        if row["mask"]:
            return self.find(row, "mask")
        masks = [path for path in self._named[image.stem.casefold()] if path.parent.name == "masks"]
        # `masks/` lies beside the image, or beside the folder that it is in.
        homes = (image.parent, *[image.parent.parent] * (image.parent.name == "images"))
        return next((path for home in homes for path in masks if path.parent.parent == home), None)


def _folders(path: Path) -> tuple[str, ...]:
    return tuple(part.casefold() for part in path.parent.parts)


def _example(row: Row, files: _Files, data_set: str, denied: dict[str, bool]) -> Example:
    path = files.find(row, "file")
    modality, stated = _header(row, path)
    row = replace(row, cells=row.cells | {key: value for key, value in stated.items() if not row[key]})
    if (ratio := row.number("cardiothoracic_ratio")) and ratio > 1:
        raise row.fault(f"the cardiothoracic ratio is {ratio:g}; give it as a fraction, such as 0.52")
    labels = _labels(row, denied)
    if row["tuberculosis_mask"] and not labels.get("tuberculosis"):
        raise row.fault("it has a tuberculosis_mask, but is not labelled with tuberculosis")
    return Example(
        path,
        _patient(row),
        data_set,
        row.place,
        labels,
        is_ct=path.suffix == ".npz" or modality == "CT",
        source=row["source"] or data_set,
        view=_view(row["view"]),
        sex=_SEXES.get(word(row["sex"]), ""),
        age=row.number("age", "y|years?|yrs?"),
        side=row.choice("split", _SIDES),
        mask=files.mask(row, path),
        tuberculosis_mask=files.find(row, "tuberculosis_mask") if row["tuberculosis_mask"] else None,
        ratio=ratio,
    )


def _header(row: Row, path: Path) -> tuple[str, dict[str, str]]:
    """A DICOM file's modality, and what it says of the columns that the table may leave out."""
    if is_picture(path) or path.suffix == ".npz":
        return "", {}
    for candidate in files_at(path):
        try:
            with candidate.open("rb") as file:
                header, _ = read_header(file)
        except BadObject:
            continue
        if path.is_dir() and header.modality != "CT":
            raise row.fault(f"{path} is a folder, so it must hold one CT series; name a radiograph by its file")
        dataset = dcmread(candidate, force=True, specific_tags=["PatientID", "PatientSex"])
        age = "" if header.age_years is None else f"{header.age_years:.2f}"
        patient, sex = text(dataset, "PatientID"), text(dataset, "PatientSex")
        return header.modality, {"patient": patient, "sex": sex, "view": header.view, "age": age}
    raise row.fault(f"{path} is neither DICOM nor a picture")


def _patient(row: Row) -> str:
    patient = row["patient"]
    if not patient:
        raise row.fault("the patient is not given, and splits are by patient")
    if not "".join(patient.split()).isprintable():
        raise row.fault(f"the patient's ID {patient!r} has a character that does not show")
    if re.fullmatch(r"\d[.,]\d+E\+\d+", patient, re.IGNORECASE):
        raise row.fault(f"a spreadsheet has rounded the patient's ID to {patient}; format that column as text")
    # Spreadsheets drop leading zeros, and add decimals. ChestX-ray14's IDs have eight digits.
    return number[1].zfill(8) if (number := re.fullmatch(r"0*(\d+)(?:[.,]0+)?", patient)) else patient.casefold()


def _labels(row: Row, denied: dict[str, bool]) -> dict[str, bool]:
    listed = _listed(row)
    labels = denied | dict.fromkeys(listed, True) if listed else {}
    for name in (name for name in _LABELS if name in row.cells):
        if (present := row.choice(name, _PRESENT)) is not None:
            if name in listed and not present:
                raise row.fault(f"it both lists {name} and denies it")
            labels[name] = present
    if not labels.get(NORMAL):
        return labels
    if found := [name for name, present in labels.items() if present and name not in (NORMAL, "frontal")]:
        raise row.fault(f"it is both normal and {found[0]}")
    return dict.fromkeys(_FINDINGS, False) | labels


def _view(said: str) -> str:
    return next((_VIEWS[part] for part in word(said).split("_") if part in _VIEWS), said.upper())


def _listed(row: Row) -> list[str]:
    names = [_ALIASES.get(word(part), part.strip()) for part in re.split(r"[|;,+]", row["findings"]) if part.strip()]
    if unknown := [name for name in names if name not in _LABELS]:
        raise row.fault(f"unknown label {unknown[0]!r}; the labels are {', '.join(_LABELS)}")
    return names
