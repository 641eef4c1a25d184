"""The records of a zip file, as sections 4.3 and 4.5 of PKWARE's APPNOTE.TXT lay them out."""

from __future__ import annotations

from struct import Struct
from typing import NamedTuple

from tensorflow_plugins_loader.support.errors import InputError

LOCAL = Struct("<4s5H3L2H")
CENTRAL = Struct("<4s6H3L5H2L")
END = Struct("<4s4H2LH")
END64 = Struct("<4sQ2H2L4Q")
LOCATOR = Struct("<4sLQL")
FIELD = Struct("<2H")

LOCAL_MARK = b"PK\x03\x04"
CENTRAL_MARK = b"PK\x01\x02"
END_MARK = b"PK\x05\x06"
END64_MARK = b"PK\x06\x06"
LOCATOR_MARK = b"PK\x06\x07"
DESCRIPTOR_MARK = b"PK\x07\x08"

STORED = 0
DEFLATED = 8

ENCRYPTED_FLAGS = 0x41
DESCRIPTOR_FLAG = 0x08
PATCH_FLAG = 0x20
UTF8_FLAG = 0x800

NEWEST_VERSION = 63
"""The newest version of the zip format that `zipfile`, and so pip, will read."""

ZIP64_FIELD = 0x0001
UNICODE_PATH_FIELD = 0x7075

FULL16 = 0xFFFF
FULL32 = 0xFFFFFFFF
"""In a header, these values mean that the number is in the ZIP64 field."""


class ArchiveError(InputError):
    """An archive, or one member of it, cannot be read."""

    def __init__(self, origin: str, cause: str, member: str | None = None) -> None:
        subject = f"{origin}: {member!r}" if member else origin
        super().__init__(f"{subject} {cause}.")
        self.cause = cause
        """Completes a sentence whose subject is the member, or else the archive."""
        self.member = member


class Member(NamedTuple):
    """What the central directory says of one entry. Numbers from a ZIP64 field are filled in."""

    name: str
    flags: int
    method: int
    crc: int
    compressed_size: int
    size: int
    offset: int
    """Where its local header is in the file."""
    raw_name: bytes
    extra: bytes
    record: bytes
    """The whole central record, as it stands in the file."""

    @property
    def mode(self) -> int:
        """The Unix mode; it may be 0, or lack the file-type bits."""
        return self.record[40] | self.record[41] << 8


def extra_fields(extra: bytes) -> tuple[list[tuple[int, bytes]], bytes]:
    """The (identifier, data) pairs of a header's extra bytes, and any malformed remainder."""
    fields = []
    position = 0
    while position + FIELD.size <= len(extra):
        identifier, length = FIELD.unpack_from(extra, position)
        start = position + FIELD.size
        if start + length > len(extra):
            break
        fields.append((identifier, extra[start : start + length]))
        position = start + length
    return fields, extra[position:]


def widened(numbers: tuple[int, ...], extra: bytes) -> list[int]:
    """A header's size, compressed size and offset, with those that overflowed read from `extra`.

    A number that the ZIP64 field lacks stays as it is, and so fails the checks that follow.
    """
    data = next((data for key, data in extra_fields(extra)[0] if key == ZIP64_FIELD), b"")
    wide = (int.from_bytes(data[at : at + 8], "little") for at in range(0, len(data) - 7, 8))
    return [next(wide, number) if number == FULL32 else number for number in numbers]
