"""Reading the members of a zip archive, in bounded memory and from several threads at once."""

from __future__ import annotations

import os
import zlib
from _thread import allocate_lock
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, cached_property, partial
from operator import attrgetter
from types import ModuleType
from typing import TYPE_CHECKING, BinaryIO

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.files import MAX_TEXT_BYTES

from .directory import ReadAt, locate_directory, read_members
from .zipformat import (
    DEFLATED,
    ENCRYPTED_FLAGS,
    FIELD,
    LOCAL,
    LOCAL_MARK,
    NEWEST_VERSION,
    PATCH_FLAG,
    STORED,
    ArchiveError,
    Member,
)

if TYPE_CHECKING:
    from zlib import _Decompress as Inflater

__all__ = ["Archive", "ArchiveError", "Member", "open_archive"]

CHUNK_BYTES = 256 << 10

_WORTH_AN_IMPORT = 64 << 10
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
        self._lock = allocate_lock()
        self._library = deflate_library() if self.size > _WORTH_AN_IMPORT else zlib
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
        if reason := unreadable(member):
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
                yield (piece := self._inflate(member, inflater, data, most))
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
    """isal where it is installed: it reads two to three times as fast as zlib."""
    with suppress(ImportError):
        from isal import isal_zlib

        return isal_zlib
    return zlib
