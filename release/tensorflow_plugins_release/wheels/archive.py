"""Reading the members of a zip archive, in bounded memory and from several threads at once."""

from __future__ import annotations

import os
import zlib
from _thread import allocate_lock
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, cached_property, partial
from operator import attrgetter
from struct import Struct
from types import ModuleType
from typing import BinaryIO

from tensorflow_plugins_loader.support.errors import InputError
from tensorflow_plugins_loader.support.files import MAX_TEXT_BYTES

from .directory import ReadAt, locate_directory, read_members
from .zipformat import (
    DEFLATED,
    ENCRYPTED_FLAGS,
    LOCAL,
    LOCAL_MARK,
    NEWEST_VERSION,
    PATCH_FLAG,
    STORED,
    ArchiveError,
    Member,
)

__all__ = ["Archive", "ArchiveError", "Member", "open_archive"]

CHUNK_BYTES = 256 << 10

_WORTH_AN_IMPORT = 64 << 10
_LOCAL_LENGTHS = Struct("<4s22x2H")
_LOCAL_BYTES = LOCAL.size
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

    def head(self, member: Member, length: int = 4096) -> bytes:
        """The first bytes of a member, at the cost of those alone."""
        data = b""
        for chunk in self.chunks(member, length):
            data += chunk
            if len(data) >= length:
                break
        return data[:length]

    def chunks(self, member: Member, chunk_bytes: int = CHUNK_BYTES) -> Iterator[bytes]:
        """A member's content in pieces of at most `chunk_bytes`.

        Raises `ArchiveError` as soon as it outgrows its declared size, and after the last piece if
        its size or CRC is wrong.
        """
        # This runs for each of a wheel's members, so it is one flat loop.
        _, _, method, declared_crc, packed, declared_size, _, _, _, _ = member
        if reason := unreadable(member):
            raise self._error(member, reason)
        position = self.data_offset(member)
        end = position + packed
        if end > self.directory.start:
            raise self._error(member, "is truncated: it runs into the zip directory")
        library = self._library
        inflater = library.decompressobj(-zlib.MAX_WBITS) if method == DEFLATED else None
        size = crc = 0
        data, more = b"", False  # Input that is not yet inflated; whether output may be waiting.
        while more or position < end:
            if not more:
                length = chunk_bytes if position + chunk_bytes < end else end - position
                piece = data = self.read_at(length, position)
                position += length
            if inflater:
                try:
                    piece = inflater.decompress(data, chunk_bytes)
                except library.error as error:
                    raise self._error(member, "is damaged: it does not inflate") from error
                if inflater.eof:
                    if inflater.unused_data or position < end:
                        raise self._error(member, _SURPLUS)
                    more = False
                else:
                    data = inflater.unconsumed_tail
                    more = bool(data) or len(piece) == chunk_bytes
            size += len(piece)
            if size > declared_size:
                raise self._error(member, f"inflates past its declared {declared_size:,} bytes")
            if piece:
                crc = library.crc32(piece, crc)
                yield piece
        if inflater and packed and not inflater.eof:
            raise self._error(member, "is truncated: its deflate stream does not end")
        if size != declared_size:
            raise self._error(member, f"has {size:,} bytes, not its declared {declared_size:,}")
        if crc != declared_crc:
            raise self._error(member, "is damaged: its content does not match its CRC")

    def data_offset(self, member: Member) -> int:
        """Where a member's compressed bytes start."""
        offset = member.offset
        header = self.read_at(_LOCAL_BYTES, offset) if offset < self.size else b""
        if len(header) == _LOCAL_BYTES:
            mark, name_length, extra_length = _LOCAL_LENGTHS.unpack(header)
            if mark == LOCAL_MARK:
                return int(offset + _LOCAL_BYTES + name_length + extra_length)
        raise self._error(member, "is not where the zip directory says it is")

    @cached_property
    def _library(self) -> ModuleType:
        return deflate_library() if self.size > _WORTH_AN_IMPORT else zlib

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
