"""The records of a zip file, as sections 4.3 and 4.5 of PKWARE's APPNOTE.TXT lay them out.

`archive` parses them. The functions here write them, with ZIP64 exactly where a number needs it.
"""

from __future__ import annotations

from struct import Struct, pack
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

_DEFLATE_VERSION = 20
_ZIP64_VERSION = 45
_LONGEST_ZIP64_FIELD = FIELD.size + 24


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


def local_header(member: Member, extra: bytes) -> bytes:
    """A member's local header. `extra` is its old local extra fields; harmless ones are kept."""
    sizes = (member.size, member.compressed_size)
    # uv refuses a local ZIP64 field that holds anything but both sizes.
    wide = sizes if max(sizes) >= FULL32 else ()
    size, packed = (FULL32, FULL32) if wide else sizes
    extra = _fields(wide, extra)
    lengths = (len(member.raw_name), len(extra))
    header = LOCAL.pack(LOCAL_MARK, *_shared(member, bool(wide)), packed, size, *lengths)
    return header + member.raw_name + extra


def central_record(member: Member, offset: int) -> bytes:
    """A member's central record, which keeps the time, system and mode of its old one."""
    _, made_by, *_, internal, external, _ = CENTRAL.unpack_from(member.record)
    numbers = (member.size, member.compressed_size, offset)
    wide = tuple(number for number in numbers if number >= FULL32)
    size, packed, offset = (min(number, FULL32) for number in numbers)
    extra = _fields(wide, member.extra)
    lengths = (len(member.raw_name), len(extra), 0)
    start = (CENTRAL_MARK, made_by, *_shared(member, bool(wide)))
    record = CENTRAL.pack(*start, packed, size, *lengths, 0, internal, external, offset)
    return record + member.raw_name + extra


def closing_records(count: int, start: int, size: int, comment: bytes) -> bytes:
    """What follows a central directory of `count` records."""
    entries = min(count, FULL16)
    end = END.pack(
        END_MARK, 0, 0, entries, entries, min(size, FULL32), min(start, FULL32), len(comment)
    )
    if count < FULL16 and max(start, size) < FULL32:
        return end + comment
    versions = (_ZIP64_VERSION, _ZIP64_VERSION)
    end64 = END64.pack(END64_MARK, END64.size - 12, *versions, 0, 0, count, count, size, start)
    return end64 + LOCATOR.pack(LOCATOR_MARK, 0, start + size, 1) + end + comment


def _shared(member: Member, wide: bool) -> tuple[int, ...]:
    """The numbers that both headers hold, from the version needed to the CRC."""
    time, date = CENTRAL.unpack_from(member.record)[5:7]
    flags = member.flags & ~DESCRIPTOR_FLAG | (0 if member.raw_name.isascii() else UTF8_FLAG)
    needed = _ZIP64_VERSION if wide else _DEFLATE_VERSION
    return needed, flags, member.method, time, date, member.crc


def _fields(wide: tuple[int, ...], former: bytes) -> bytes:
    kept = b"".join(
        FIELD.pack(key, len(data)) + data
        for key, data in extra_fields(former)[0]
        if key not in (ZIP64_FIELD, UNICODE_PATH_FIELD)
    )
    zip64 = pack(f"<2H{len(wide)}Q", ZIP64_FIELD, 8 * len(wide), *wide) if wide else b""
    return zip64 + (kept if len(kept) + _LONGEST_ZIP64_FIELD <= FULL16 else b"")
