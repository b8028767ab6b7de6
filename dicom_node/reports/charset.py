"""A result keeps its source's character set, so that a PACS matches the patient byte for byte."""

import codecs
import re
import unicodedata

from pydicom import Dataset
from pydicom.charset import python_encoding

from dicom_node.attributes import values

_LATIN_1 = "ISO_IR 100"
_LOOKALIKES = str.maketrans({"×": "x", "–": "-", "—": "-", "≥": ">=", "≤": "<=", "°": " deg", "µ": "u", "\u2019": "'"})


def _letters(term: str) -> str:
    return re.sub(r"[^A-Z0-9]", "", term.upper())


# pydicom does not know Latin-9, which is a defined term (PS3.3 C.12.1.1.2).
_TERMS = {_letters(term): term for term in (*python_encoding, "ISO_IR 203", "ISO 2022 IR 203")}
_TERMS_BY_CODEC = {
    codecs.lookup(codec).name: term for term, codec in python_encoding.items() if term.startswith("ISO_IR")
}


def character_set(source: Dataset) -> list[str]:
    """The source's declaration, spelt properly. Undeclared bytes are taken as Latin-1, which has them all."""
    terms = [_defined_term(str(term)) for term in values(source, "SpecificCharacterSet")]
    return [_LATIN_1] if terms in ([], [""], ["ISO_IR 6"]) else terms


def plain(text: str) -> str:
    """hilum's own words in ASCII, the only repertoire that every character set holds."""
    decomposed = unicodedata.normalize("NFKD", text.translate(_LOOKALIKES))
    letters = "".join(letter for letter in decomposed if not unicodedata.combining(letter))
    return re.sub(r"[^ -~]", "?", " ".join(letters.split()))


def _defined_term(term: str) -> str:
    if _letters(term) in _TERMS:
        return _TERMS[_letters(term)]
    try:
        # A real encoding that DICOM has no term for stays, since any other label would garble the name.
        return _TERMS_BY_CODEC.get(codecs.lookup(term).name, term)
    except LookupError, ValueError:
        return _LATIN_1
