"""C-ECHO and C-STORE command sets (PS3.7 9.3), and the file header that a stored object gets.

They are packed by hand because building pydicom data sets for them costs more than syncing the image.
"""

import struct
from dataclasses import dataclass
from enum import IntEnum

from dicom_node import identity
from dicom_node.scp.link import ProtocolError

C_STORE, C_ECHO = 0x0001, 0x0030
_RESPONSE = 0x8000
_NO_DATA_SET = 0x0101
_ELEMENT = struct.Struct("<HHL")
_LONGEST_COMMENT = 64


class Status(IntEnum):
    SUCCESS = 0x0000
    UNRECOGNISED_OPERATION = 0x0211
    OUT_OF_RESOURCES = 0xA700
    CANNOT_UNDERSTAND = 0xC000


class _Tag(IntEnum):
    GROUP_LENGTH = 0x0000
    SOP_CLASS = 0x0002
    FIELD = 0x0100
    MESSAGE_ID = 0x0110
    RESPONDING_TO = 0x0120
    DATA_SET_TYPE = 0x0800
    STATUS = 0x0900
    ERROR_COMMENT = 0x0902
    SOP_INSTANCE = 0x1000


@dataclass(frozen=True)
class Request:
    field: int
    message_id: bytes
    sop_class: bytes
    sop_instance: bytes
    has_data: bool

    @classmethod
    def decode(cls, command: bytes) -> Request:
        found, offset = {}, 0
        while offset + _ELEMENT.size <= len(command):
            _, tag, length = _ELEMENT.unpack_from(command, offset)
            offset += _ELEMENT.size + length
            found[tag] = command[offset - length : offset]
        if not found.keys() >= {_Tag.FIELD, _Tag.MESSAGE_ID, _Tag.DATA_SET_TYPE}:
            raise ProtocolError("a command lacks its field, message ID or data set type")
        field, data_set_type = (int.from_bytes(found[tag], "little") for tag in (_Tag.FIELD, _Tag.DATA_SET_TYPE))
        sop_class, sop_instance = (_even(found.get(tag, b"")[:256]) for tag in (_Tag.SOP_CLASS, _Tag.SOP_INSTANCE))
        return cls(field, found[_Tag.MESSAGE_ID], sop_class, sop_instance, data_set_type != _NO_DATA_SET)

    def names(self, sop_class: str, sop_instance: str) -> bool:
        own = (value.decode("latin-1").strip("\0 ") for value in (self.sop_class, self.sop_instance))
        return tuple(own) == (sop_class, sop_instance)

    def response(self, status: Status, comment: str = "") -> bytes:
        elements = {
            _Tag.SOP_CLASS: self.sop_class,
            _Tag.FIELD: struct.pack("<H", (self.field | _RESPONSE) & 0xFFFF),
            _Tag.RESPONDING_TO: self.message_id,
            _Tag.DATA_SET_TYPE: struct.pack("<H", _NO_DATA_SET),
            _Tag.STATUS: struct.pack("<H", status),
            _Tag.ERROR_COMMENT: _even(comment.encode("ascii", "replace")[:_LONGEST_COMMENT], b" "),
            _Tag.SOP_INSTANCE: self.sop_instance,
        }
        body = b"".join(_ELEMENT.pack(0, tag, len(value)) + value for tag, value in elements.items() if value)
        return _ELEMENT.pack(0, _Tag.GROUP_LENGTH, 4) + struct.pack("<L", len(body)) + body

    def file_header(self, syntax: str) -> bytes:
        """The preamble and the file meta information (PS3.10 7.1)."""
        uids = {
            0x02: self.sop_class,
            0x03: self.sop_instance,
            0x10: _even(syntax.encode()),
            0x12: _even(identity.IMPLEMENTATION_UID.encode()),
        }
        body = b"\2\0\1\0OB\0\0\2\0\0\0\0\1" + b"".join(
            struct.pack("<HH2sH", 2, tag, b"UI", len(value)) + value for tag, value in uids.items()
        )
        return bytes(128) + b"DICM" + struct.pack("<HH2sHL", 2, 0, b"UL", 4, len(body)) + body


def _even(value: bytes, padding: bytes = b"\0") -> bytes:
    return value + padding * (len(value) % 2)
