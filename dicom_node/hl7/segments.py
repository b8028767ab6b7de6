"""Write segments in which every value stays text."""

import re

ENCODING_CHARACTERS = "^~\\&"
_ESCAPES = str.maketrans(
    {"|": "\\F\\", "^": "\\S\\", "~": "\\R\\", "\\": "\\E\\", "&": "\\T\\"}
    # Control characters end segments and frames, and some readers take these others for line ends too.
    | {chr(code): f"\\X{chr(code).encode().hex().upper()}\\" for code in (*range(0x20), 0x7F, 0x85, 0x2028, 0x2029)}
)
type Field = str | tuple[str, ...]  # a value, or its components


def segment(name: str, fields: dict[int, Field]) -> str:
    """The fields are numbered as in the standard, where MSH-1 is the separator itself."""
    start = [name, ENCODING_CHARACTERS] if name == "MSH" else [name]
    numbers = range(3 if name == "MSH" else 1, max(fields) + 1)
    return "|".join([*start, *(_field(fields.get(number, "")) for number in numbers)]).rstrip("|") + "\r"


def addressed(message: str, application: str, facility: str) -> str:
    """With MSH-5 and MSH-6 filled in."""
    fields = message.split("|", 6)
    return "|".join([*fields[:4], _field(application), _field(facility), fields[6]])


def control_id(message: str) -> str:
    return message.split("|", 10)[9]


def _field(value: Field) -> str:
    components = (value,) if isinstance(value, str) else value
    # Two quotation marks alone would tell the receiver to delete what it holds.
    return "^".join(re.sub(r'^""$', r"\\X2222\\", part.translate(_ESCAPES)) for part in components).rstrip("^")
