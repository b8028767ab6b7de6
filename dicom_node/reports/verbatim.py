"""Move values between datasets as bytes.

Decoding loses what a sender mis-declared, and pydicom's warnings about an invalid value quote it.
"""

from pydicom import Dataset
from pydicom.charset import convert_encodings
from pydicom.datadict import dictionary_VR, keyword_for_tag
from pydicom.dataelem import RawDataElement
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_data_element
from pydicom.tag import Tag
from pydicom.valuerep import STR_VR

from dicom_node.attributes import items, values

_IMPLICIT_HEADER_LENGTH = 8


def read(dataset: Dataset, keyword: str, inherited: list[str] | None = None) -> bytes:
    """The value as it is stored, without padding. A sequence item inherits its parent's character set."""
    element = dataset.get_item(Tag(keyword))
    if element is None:
        return b""
    buffer = DicomBytesIO()
    buffer.is_little_endian = buffer.is_implicit_VR = True
    write_data_element(buffer, element, values(dataset, "SpecificCharacterSet") or inherited)
    return buffer.getvalue()[_IMPLICIT_HEADER_LENGTH:].rstrip(b"\0 ")


def write(dataset: Dataset, keyword: str, value: bytes) -> None:
    tag, vr = Tag(keyword), dictionary_VR(keyword)
    padded = value + (b"\0" if vr == "UI" else b" ") * (len(value) % 2)
    dataset[tag] = RawDataElement(tag, vr, len(padded), padded, 0, False, True)


def copy(source: Dataset, target: Dataset, keyword: str, inherited: list[str] | None = None) -> None:
    """Copy a string, or a sequence of them, unless it is absent or empty. `target` began as a `blank`."""
    if dictionary_VR(keyword) == "SQ":
        declared = values(source, "SpecificCharacterSet") or inherited
        if copies := list(filter(None, (_item(item, target, declared) for item in items(source, keyword)))):
            setattr(target, keyword, copies)
    elif dictionary_VR(keyword) in STR_VR and (value := read(source, keyword, inherited)):
        write(target, keyword, value)


def blank(character_set: list[str] | None = None, parent: Dataset | None = None) -> Dataset:
    """A dataset that pydicom takes for Explicit VR Little Endian already, and so saves without decoding."""
    encodings = convert_encodings(None) if parent is None else parent.original_character_set
    dataset = Dataset(parent_encoding=encodings)
    if character_set:
        dataset.SpecificCharacterSet = character_set
        encodings = convert_encodings(character_set)
    dataset.set_original_encoding(False, True, encodings)
    return dataset


def _item(source: Dataset, parent: Dataset, inherited: list[str] | None) -> Dataset:
    item = blank(values(source, "SpecificCharacterSet"), parent)
    for keyword in filter(None, map(keyword_for_tag, list(source.keys()))):
        copy(source, item, keyword, inherited)
    return item
