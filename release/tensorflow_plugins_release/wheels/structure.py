"""Where a zip archive's structure breaks PyPI's rules, or lets two installers read it differently.

pip goes by the central directory and uv, over HTTP, by the local headers, so the two must agree.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterator
from functools import lru_cache
from itertools import repeat
from struct import pack
from typing import Literal, NamedTuple

from .archive import Archive, unreadable
from .zipformat import (
    CENTRAL,
    DEFLATED,
    DESCRIPTOR_FLAG,
    DESCRIPTOR_MARK,
    ENCRYPTED_FLAGS,
    FULL32,
    LOCAL,
    LOCAL_MARK,
    NEWEST_VERSION,
    PATCH_FLAG,
    STORED,
    UNICODE_PATH_FIELD,
    UTF8_FLAG,
    ZIP64_FIELD,
    Member,
    extra_fields,
    widened,
)

ZipFaultKind = Literal[
    "comment",
    "data-descriptor",
    "duplicate",
    "extra-field",
    "header-mismatch",
    "method",
    "name-encoding",
    "orphan",
    "overlap",
    "stray-bytes",
    "unsafe-path",
]

_WINDOW_BYTES = 16 << 10
_UNMARKED = "has a name that is not marked as UTF-8"
_ODD_FLAGS = DESCRIPTOR_FLAG | ENCRYPTED_FLAGS | PATCH_FLAG
_ORDINARY_BYTES = bytes(range(0x20, 0x7F)).translate(None, b"\\:")
_ODD_STEP = re.compile(rb"/\.{0,2}/")
_CONTROL = re.compile(rb"[\x00-\x1f\x7f]")
_UNSAFE_PATH = re.compile(r"^$|^/|^[A-Za-z]:|\\|(^|/)\.\.?(/|$)|//")


class ZipFault(NamedTuple):
    kind: ZipFaultKind
    member: str | None
    cause: str
    """Completes a sentence whose subject is the member, or else the archive."""
    repairable: bool = False
    """Whether writing the archive again removes it without a guess at what was meant."""


class Survey(NamedTuple):
    faults: list[ZipFault]
    ends: dict[int, int]
    """By the offset of each member that has a local header, where its compressed bytes end."""


def survey(archive: Archive) -> Survey:
    """Check every header against the directory. No member's content is read."""
    faults = [*_name_faults(archive), *_closing_faults(archive)]
    ends: dict[int, int] = {}
    read_at, stop = archive.read_at, archive.directory.start
    position = start = 0
    window = b""  # The file from `start` on. One read brings the headers of many small members.
    for member in archive.in_file_order:
        _, flags, method, _, packed, _, offset, raw_name, _, record = member
        if offset != position:
            faults += _between(archive, position, min(offset, stop), member.name)
        length = 30 + len(raw_name)
        if offset + length > start + len(window):
            start = offset
            window = read_at(length + _WINDOW_BYTES, offset) if offset < stop else b""
        header = window[offset - start : offset - start + length]
        # A plain member's local header is a slice of its central record, which settles nearly all.
        plain = len(record) == length + 16 and not (flags & _ODD_FLAGS or method & ~DEFLATED)
        if plain and record[6] <= NEWEST_VERSION and header == LOCAL_MARK + record[6:32] + raw_name:
            position = ends[offset] = offset + length + packed
        else:
            position = _examine(archive, member, header, Survey(faults, ends))
    faults += _between(archive, position, stop, None)
    return Survey(faults, ends)


def _examine(archive: Archive, member: Member, header: bytes, found: Survey) -> int:
    """Add a member to the survey, and return where it ends, with any data descriptor."""
    faults, ends = found
    name = member.name
    if len(header) < LOCAL.size or not header.startswith(LOCAL_MARK):
        faults.append(
            ZipFault("header-mismatch", name, "is not where the zip directory says it is")
        )
        return member.offset + LOCAL.size + len(member.raw_name) + member.compressed_size
    _, _, flags, method, _, _, crc, packed, size, named, extended = LOCAL.unpack_from(header)
    extra_start = member.offset + LOCAL.size + named
    extra = archive.read_at(extended, extra_start) if extended else b""
    ends[member.offset] = extra_start + extended + member.compressed_size
    end = ends[member.offset]

    if FULL32 in (size, packed):
        # Unlike the central one, a local ZIP64 field holds both sizes if it holds either.
        wide = widened((FULL32, FULL32), extra)
        size, packed = (w if n == FULL32 else n for n, w in zip((size, packed), wide, strict=True))
    streamed = flags & DESCRIPTOR_FLAG
    agreed = {
        "name": named == len(member.raw_name) and header[LOCAL.size :] == member.raw_name,
        "compression method": method == member.method,
        "CRC": streamed or crc == member.crc,
        "size": streamed or (packed, size) == (member.compressed_size, member.size),
    }
    if not all(agreed.values()):
        differing = " and ".join(fact for fact, same in agreed.items() if not same)
        cause = f"has one {differing} in its local header and another in the zip directory"
        faults.append(ZipFault("header-mismatch", name, cause))
    reason = unreadable(member._replace(flags=flags | member.flags))
    if reason:
        faults.append(ZipFault("method", name, reason))
    if len(member.record) > CENTRAL.size + len(member.raw_name) + len(member.extra):
        faults.append(ZipFault("comment", name, "has a zip comment", True))
    if member.flags & ~flags & UTF8_FLAG and not name.isascii():
        faults.append(ZipFault("name-encoding", name, _UNMARKED, True))
    faults += _extra_faults(member, extra)
    if (flags | member.flags) & DESCRIPTOR_FLAG:
        faults.append(ZipFault("data-descriptor", name, "has a data descriptor", True))
    return end + (_descriptor_length(archive, member, end, faults) if streamed else 0)


def _descriptor_length(
    archive: Archive, member: Member, offset: int, faults: list[ZipFault]
) -> int:
    found = archive.read_at(24, min(offset, archive.size))
    numbers = (member.crc, member.compressed_size, member.size)
    # The long form is tried first: for an empty member, the short one is a prefix of it.
    for layout in ("<LQQ", "<LLL") if max(numbers) <= FULL32 else ("<LQQ",):
        for descriptor in (DESCRIPTOR_MARK + pack(layout, *numbers), pack(layout, *numbers)):
            if found.startswith(descriptor):
                return len(descriptor)
    cause = "has a data descriptor that disagrees with the zip directory"
    faults.append(ZipFault("header-mismatch", member.name, cause))
    return 16


def _extra_faults(member: Member, local_extra: bytes) -> Iterator[ZipFault]:
    for extra in (local_extra, member.extra):
        flaw, other_names = _read_extra(extra)
        if any(other != member.raw_name for other in other_names):
            yield ZipFault("extra-field", member.name, "has a second name in a Unicode Path field")
            return
        if flaw:
            yield ZipFault("extra-field", member.name, f"has a {flaw} extra field", True)
            return
    sizes = pack("<2Q", member.size, member.compressed_size)
    fitting = (b"", sizes, sizes[:8]) if member.method == STORED else (b"", sizes)
    if member.flags & DESCRIPTOR_FLAG == 0 and any(
        key == ZIP64_FIELD and data[:16] not in fitting
        for key, data in extra_fields(local_extra)[0]
    ):
        yield ZipFault(
            "extra-field", member.name, "has a local ZIP64 field without its sizes", True
        )


@lru_cache(maxsize=64)
def _read_extra(extra: bytes) -> tuple[str | None, tuple[bytes, ...]]:
    """What is wrong with these extra fields, if anything, and the names that they give."""
    fields, remainder = extra_fields(extra)
    zip64 = [data for key, data in fields if key == ZIP64_FIELD]
    names = tuple(data[5:] for key, data in fields if key == UNICODE_PATH_FIELD)
    if remainder or any(len(data) not in (0, 8, 16, 24, 28) for data in zip64):
        return "malformed", names
    return "repeated" if len(zip64) > 1 or len(names) > 1 else None, names


def _between(archive: Archive, start: int, stop: int, following: str | None) -> Iterator[ZipFault]:
    """The gap or overlap between a record that ends at `start` and the next, at `stop`."""
    if stop < start:
        cause = "overlaps the member before it" if following else "has a member that is cut short"
        yield ZipFault("overlap", following, cause)
    elif stop > start:
        if archive.read_at(len(LOCAL_MARK), start) == LOCAL_MARK:
            cause = f"has an entry at byte {start:,} that its zip directory does not list"
            yield ZipFault("orphan", None, cause)
        else:
            cause = f"has {stop - start:,} bytes at byte {start:,} that belong to no member"
            yield ZipFault("stray-bytes", None, cause, True)


def _closing_faults(archive: Archive) -> Iterator[ZipFault]:
    yield from _between(archive, archive.directory.end, archive.size, None)
    if any(1 <= byte <= 8 for byte in archive.directory.comment):
        yield ZipFault("comment", None, "has a comment that uv takes for a second archive", True)


def _name_faults(archive: Archive) -> Iterator[ZipFault]:
    members = archive.members
    if len(archive.by_name) < len(members):
        for name, count in Counter(member.name for member in members).items():
            if count > 1:
                yield ZipFault("duplicate", name, f"is in the archive {count} times")
    if _all_ordinary(archive.by_name):
        return
    for member in members:
        name = member.name
        if _UNSAFE_PATH.search(name):
            yield ZipFault("unsafe-path", name, "is not a plain relative path with forward slashes")
        if _CONTROL.search(member.raw_name):
            yield ZipFault("name-encoding", name, "has a control character in its name")
        elif name.encode() != member.raw_name:
            yield ZipFault("name-encoding", name, "has a name that is not UTF-8")
        elif not name.isascii() and not member.flags & UTF8_FLAG:
            yield ZipFault("name-encoding", name, _UNMARKED, True)


def _all_ordinary(names: Collection[str]) -> bool:
    """Rule out every fault of a name with a few scans of one string, for speed."""
    text = "/".join(["", *map(str.removesuffix, names, repeat("/")), ""]).encode()
    return not (text.translate(None, _ORDINARY_BYTES) or _ODD_STEP.search(text))
