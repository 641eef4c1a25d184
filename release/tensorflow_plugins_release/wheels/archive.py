"""Reading the members of a zip archive, in bounded memory and from several threads at once.

`zipfile` takes as long to open TensorFlow's wheel as we take to stamp it, forgives faults that
`verify` must report, and cannot copy a member without recompressing it. Here the central directory
is parsed into plain tuples, and each read is checked against the size and CRC that it declares.
"""

from __future__ import annotations

import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, cached_property, partial
from operator import attrgetter
from struct import Struct
from threading import Lock
from types import ModuleType
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.files import MAX_TEXT_BYTES

from .zipformat import (
    CENTRAL,
    CENTRAL_MARK,
    DEFLATED,
    ENCRYPTED_FLAGS,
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
    NEWEST_VERSION,
    PATCH_FLAG,
    STORED,
    ArchiveError,
    Member,
    widened,
)

if TYPE_CHECKING:
    from zlib import _Decompress as Inflater

__all__ = ["Archive", "ArchiveError", "Member", "open_archive"]

CHUNK_BYTES = 256 << 10
MAX_MEMBERS = 500_000
MAX_DIRECTORY_BYTES = 64 << 20

ReadAt = Callable[[int, int], bytes]
"""Takes a length and an offset, as `os.pread` does."""

_CENTRAL_FACTS = Struct("<4s4x2H4x3L3H8xL")

_TINY = 256  # Below this, setting up isal costs more than it saves.
_RAW_DEFLATE = -zlib.MAX_WBITS
_METHODS = (STORED, DEFLATED)
_SURPLUS = "is damaged: bytes follow the end of its deflate stream"


class Archive:
    """A zip archive in any seekable file. Opening it reads the central directory and no more."""

    def __init__(self, file: BinaryIO, origin: str, read_at: ReadAt | None = None) -> None:
        self.file = file
        self.origin = origin
        """Its path or URL, for messages."""
        self.size = file.seek(0, os.SEEK_END)
        self.read_at = read_at or self._seek_and_read
        self._lock = Lock()
        self._library = deflate_library()
        self.directory = locate_directory(self.read_at, self.size, origin)
        self.members = read_members(self.read_at, self.directory, origin)

    @cached_property
    def by_name(self) -> dict[str, Member]:
        """The members by name. Where a name repeats, the last, which pip would install."""
        return {member.name: member for member in self.members}

    @cached_property
    def in_file_order(self) -> list[Member]:
        return sorted(self.members, key=attrgetter("offset"))

    def read(self, member: Member, limit: int = MAX_TEXT_BYTES) -> bytes:
        """The whole of a member that is small enough to hold."""
        if member.size > limit:
            raise self._error(member, f"is over the limit of {limit >> 20} MiB for such a file")
        return b"".join(self.chunks(member))

    def chunks(
        self, member: Member, chunk_bytes: int = CHUNK_BYTES, end: int | None = None
    ) -> Iterator[bytes]:
        """A member's content in pieces of at most `chunk_bytes`.

        Raises `ArchiveError` if it outgrows its declared size, or its size or CRC is wrong: here
        or while iterating. `end`, from a survey, saves reading the local header again.
        """
        packed = member.compressed_size
        reason = unreadable(member)
        if reason:
            raise self._error(member, reason)
        end = end or self.data_offset(member) + packed
        if end > self.directory.start:
            raise self._error(member, "is truncated: it runs into the zip directory")
        inflater = None
        if packed and member.method == DEFLATED:
            inflater = (zlib if packed < _TINY else self._library).decompressobj(_RAW_DEFLATE)
        if packed > chunk_bytes or member.size >= chunk_bytes:
            return self._stream(member, range(end - packed, end, chunk_bytes), inflater)
        # Most members fit in one piece, and a generator would double their cost.
        data = self.read_at(packed, end - packed)
        if inflater:
            data = self._inflate(member, inflater, data, chunk_bytes)
        self._check_end(member, inflater, len(data), self._library.crc32(data))
        return iter((data,) if data else ())

    def data_offset(self, member: Member) -> int:
        """Where a member's compressed bytes start."""
        header = self.read_at(LOCAL.size, min(member.offset, self.size))
        if len(header) < LOCAL.size or not header.startswith(LOCAL_MARK):
            raise self._error(member, "is not where the zip directory says it is")
        lengths: tuple[int, int] = FIELD.unpack_from(header, LOCAL.size - FIELD.size)
        return member.offset + LOCAL.size + sum(lengths)

    def _stream(self, member: Member, starts: range, inflater: Inflater | None) -> Iterator[bytes]:
        size = crc = 0
        for piece in self._pieces(member, starts, inflater):
            size += len(piece)
            if size > member.size:
                break
            if piece:
                crc = self._library.crc32(piece, crc)
                yield piece
        self._check_end(member, inflater, size, crc)

    def _pieces(self, member: Member, starts: range, inflater: Inflater | None) -> Iterator[bytes]:
        most = starts.step
        for start in starts:
            data = self.read_at(min(most, starts.stop - start), start)
            if inflater is None:
                yield data
                continue
            if inflater.eof:
                raise self._error(member, _SURPLUS)
            while True:
                piece = self._inflate(member, inflater, data, most)
                yield piece
                data = inflater.unconsumed_tail
                if inflater.eof or (len(piece) < most and not data):
                    break

    def _inflate(self, member: Member, inflater: Inflater, data: bytes, most: int) -> bytes:
        try:
            return inflater.decompress(data, most)
        except (zlib.error, self._library.error) as error:
            raise self._error(member, "is damaged: it does not inflate") from error

    def _check_end(self, member: Member, inflater: Inflater | None, size: int, crc: int) -> None:
        """Raise unless what was read is the whole member, as the zip directory declares it."""
        if size > member.size:
            raise self._error(member, f"inflates past its declared {member.size:,} bytes")
        if inflater and inflater.unused_data:
            raise self._error(member, _SURPLUS)
        if inflater and not inflater.eof:
            raise self._error(member, "is truncated: its deflate stream does not end")
        if size < member.size:
            raise self._error(member, f"has {size:,} bytes, not its declared {member.size:,}")
        if crc != member.crc:
            raise self._error(member, "is damaged: its content does not match its CRC")

    def _seek_and_read(self, length: int, offset: int) -> bytes:
        with self._lock:
            self.file.seek(offset)
            return self.file.read(length)

    def _error(self, member: Member, cause: str) -> ArchiveError:
        return ArchiveError(self.origin, cause, member.name)


@contextmanager
def open_archive(path: str | os.PathLike[str]) -> Iterator[Archive]:
    try:
        file = open(path, "rb")  # noqa: SIM115 - errors in the caller's block are not this file's
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    with file:
        read_at = partial(os.pread, file.fileno()) if hasattr(os, "pread") else None
        yield Archive(file, str(path), read_at)


def unreadable(member: Member) -> str | None:
    """Why installers cannot read a member's content, or None if they can."""
    flags = member.flags
    if flags & ENCRYPTED_FLAGS:
        return "is encrypted"
    if flags & PATCH_FLAG or member.record[6] > NEWEST_VERSION:
        return "needs a zip feature that installers lack"
    if member.method not in _METHODS:
        known = {9: "Deflate64", 12: "bzip2", 14: "LZMA", 93: "Zstandard"}
        method = known.get(member.method, f"method {member.method}")
        return f"is compressed with {method}; a wheel may only use stored and deflate"
    return None


@cache
def deflate_library() -> ModuleType:
    """isal, which reads two to three times as fast as zlib. A plain install lacks it."""
    with suppress(ImportError):
        from isal import isal_zlib

        return isal_zlib
    return zlib


class Directory(NamedTuple):
    """What the records at the end of the file say."""

    start: int
    size: int
    entries: int
    shift: int
    """Bytes put in front of the archive after its offsets were written."""
    comment: bytes
    end: int
    """Where the archive stops, which should be where the file does."""


def locate_directory(read_at: ReadAt, file_size: int, origin: str) -> Directory:
    tail_start = max(0, file_size - END.size - FULL16)
    tail = read_at(file_size - tail_start, tail_start)
    found = tail.rfind(END_MARK, 0, max(0, len(tail) - END.size + len(END_MARK)))
    if found < 0:
        if read_at(len(LOCAL_MARK), 0) == LOCAL_MARK:
            raise ArchiveError(origin, "is truncated: it has no zip directory at its end")
        raise ArchiveError(origin, "is not a zip archive")
    _, disk, first_disk, on_disk, entries, size, start, comment_size = END.unpack_from(tail, found)
    comment = tail[found + END.size :][:comment_size]
    if len(comment) < comment_size:
        raise ArchiveError(origin, "is truncated: its closing comment is cut short")

    stop = tail_start + found
    end = stop + END.size + comment_size
    stop64 = stop - LOCATOR.size - END64.size
    if stop64 >= 0 and read_at(len(LOCATOR_MARK), stop - LOCATOR.size) == LOCATOR_MARK:
        narrow = (entries, size, start)
        disk, first_disk, on_disk, entries, size, start = _end64(read_at, stop64, origin)
        wide = zip(narrow, (entries, size, start), (FULL16, FULL32, FULL32), strict=True)
        if any(short not in (long, full) for short, long, full in wide):
            raise ArchiveError(origin, "is ambiguous: its ZIP64 and plain end records disagree")
        stop = stop64

    if disk or first_disk or on_disk != entries:
        raise ArchiveError(origin, "is one part of an archive that was split over several files")
    if entries > MAX_MEMBERS:
        raise ArchiveError(origin, f"has {entries:,} members, over the limit of {MAX_MEMBERS:,}")
    if size > MAX_DIRECTORY_BYTES:
        limit = MAX_DIRECTORY_BYTES >> 20
        raise ArchiveError(origin, f"has a zip directory over the limit of {limit} MiB")
    if start + size > stop:
        raise ArchiveError(origin, "is truncated: bytes are missing ahead of its zip directory")
    return Directory(stop - size, size, entries, stop - size - start, comment, end)


def _end64(read_at: ReadAt, offset: int, origin: str) -> list[int]:
    data = read_at(END64.size + LOCATOR.size, offset)
    mark, length, _, _, *numbers = END64.unpack_from(data)
    _, _, stated_offset, _ = LOCATOR.unpack_from(data, END64.size)
    size, start = numbers[-2:]
    if mark != END64_MARK or length != END64.size - 12 or stated_offset != start + size:
        raise ArchiveError(origin, "is damaged: its ZIP64 end record is malformed")
    return numbers


def read_members(read_at: ReadAt, directory: Directory, origin: str) -> list[Member]:
    """The members in the directory's order. This loop is most of the cost of opening a wheel."""
    data = read_at(directory.size, directory.start)
    members = []
    unpack, make, shift = _CENTRAL_FACTS.unpack_from, tuple.__new__, directory.shift
    position, last = 0, len(data) - CENTRAL.size
    for _ in range(directory.entries):
        if position > last:
            break
        mark, flags, method, crc, packed, size, named, extended, commented, offset = unpack(
            data, position
        )
        if mark != CENTRAL_MARK:
            break
        name_start = position + 46
        name_end = name_start + named
        raw_name = data[name_start:name_end]
        extra = b""
        if extended:
            extra = data[name_end : name_end + extended]
            if FULL32 in (size, packed, offset):
                size, packed, offset = widened((size, packed, offset), extra)
        end = name_end + extended + commented
        name = raw_name.decode("utf-8", "replace")
        record = data[position:end]
        facts = (name, flags, method, crc, packed, size, offset + shift, raw_name, extra, record)
        members.append(make(Member, facts))
        position = end
    if len(members) != directory.entries or position != directory.size:
        raise ArchiveError(
            origin,
            f"is damaged: its zip directory does not hold the {directory.entries:,} entries "
            "that it declares",
        )
    return members
