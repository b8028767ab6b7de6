"""Read attributes as scanners really write them: absent, empty or malformed all give nothing."""

import math
import re
import struct
import zlib
from collections.abc import Sequence
from datetime import date, datetime, tzinfo
from typing import Any, Protocol

from pydicom import Dataset
from pydicom import Sequence as Items
from pydicom.errors import BytesLengthException, InvalidDicomError

# pydicom parses a value when it is first asked for, and has no one exception for bytes that make no sense.
MALFORMED = (
    ArithmeticError, AttributeError, BytesLengthException, EOFError, InvalidDicomError, LookupError, OSError,
    RuntimeError, StopIteration, TypeError, ValueError, struct.error, zlib.error,
)  # fmt: skip
_SINGLE = (str, bytes, int, float)


class Attributes(Protocol):
    """A pydicom Dataset, or an Outline."""

    def get(self, keyword: str, /) -> Any: ...


def _value(dataset: Attributes, keyword: str) -> Any:
    try:
        return dataset.get(keyword)
    except MALFORMED:
        return None


def values(dataset: Attributes, keyword: str) -> list[Any]:
    value = _value(dataset, keyword)
    if value is None or value == "":
        return []
    return [value] if isinstance(value, _SINGLE) or not isinstance(value, Sequence) else list(value)


def items(dataset: Attributes, keyword: str) -> Sequence[Dataset]:
    value = _value(dataset, keyword)
    return value if value and isinstance(value, Items) else ()


def text(dataset: Attributes, keyword: str) -> str:
    return " ".join(map(str, values(dataset, keyword))).replace("\0", "").strip()


def parse_date(value: str) -> date | None:
    """ACR-NEMA wrote 2004.08.26, and some gateways write 2004-08-26."""
    try:
        return date.fromisoformat(re.sub(r"[./-]", "", value))
    except ValueError:
        return None


def utc_offset(dataset: Attributes) -> tzinfo | None:
    stated = text(dataset, "TimezoneOffsetFromUTC")
    return (
        datetime.strptime(stated, "%z").tzinfo if re.fullmatch(r"[+-](0\d|1[0-4])[0-5]\d", stated, re.ASCII) else None
    )


def numbers(dataset: Attributes, keyword: str) -> list[float]:
    try:
        parsed = [float(value) for value in values(dataset, keyword)]
    except TypeError, ValueError:
        return []
    return parsed if all(map(math.isfinite, parsed)) else []


def number(dataset: Attributes, keyword: str) -> float | None:
    return next(iter(numbers(dataset, keyword)), None)


def frame_group(dataset: Attributes, frame: int | None, macro: str) -> Attributes:
    """Where a frame keeps the attributes of `macro`: its own group, the shared one or the top level.

    Frames count from 1, as in PS3.3 C.7.6.16.
    """
    if not (_value(dataset, "PerFrameFunctionalGroupsSequence") or _value(dataset, "SharedFunctionalGroupsSequence")):
        return dataset
    index = (frame or 1) - 1
    own = items(dataset, "PerFrameFunctionalGroupsSequence")[index : index + 1]
    for group in [*own, *items(dataset, "SharedFunctionalGroupsSequence")]:
        if found := items(group, macro):
            return found[0]
    return dataset
