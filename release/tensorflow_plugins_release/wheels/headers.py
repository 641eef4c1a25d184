"""Writing the records of a zip file, with ZIP64 exactly where a number needs it."""

from __future__ import annotations

from struct import pack

from .zipformat import (
    CENTRAL,
    CENTRAL_MARK,
    DESCRIPTOR_FLAG,
    END,
    END64,
    END64_MARK,
    END_MARK,
    FIELD,
    FULL16,
    FULL32,
    LOCAL,
    LOCAL_MARK,
    LOCATOR,
    LOCATOR_MARK,
    UNICODE_PATH_FIELD,
    UTF8_FLAG,
    ZIP64_FIELD,
    Member,
    extra_fields,
)

_DEFLATE_VERSION = 20
_ZIP64_VERSION = 45
_LONGEST_ZIP64_FIELD = FIELD.size + 24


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
