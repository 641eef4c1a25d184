"""Reading a shared library of any format, on disk or inside a wheel."""

from __future__ import annotations

import os
import struct
from pathlib import Path

from tensorflow_plugins_loader.support.errors import InputError

from ..wheels.archive import Archive, Member
from .elf import read_elf
from .identity import HEAD_BYTES, fat_slices, identify
from .library import Library
from .macho import read_macho
from .pe import read_pe
from .tables import MalformedError, Stream, TableReader

__all__ = ["BinaryError", "read_file", "read_member"]


class BinaryError(InputError):
    """A file starts like a shared library but cannot be read as one."""

    def __init__(self, origin: str, cause: str) -> None:
        super().__init__(f"{origin} is not a readable shared library: {cause}.")
        self.cause = cause


def read_file(path: Path) -> tuple[Library, ...]:
    """A `Library` for each architecture in a file; none if it is not a shared library."""
    try:
        with path.open("rb") as file:

            def read_at(length: int, offset: int) -> bytes:
                file.seek(offset)
                return file.read(length)

            return _read(TableReader(read_at, os.fstat(file.fileno()).st_size), str(path))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error


def read_member(archive: Archive, member: Member) -> tuple[Library, ...]:
    """Like `read_file`. It inflates no further than the tables reach, and writes nothing."""
    reader = TableReader(Stream(lambda: archive.chunks(member)), member.size)
    return _read(reader, f"{member.name} in {archive.origin}")


def _read(reader: TableReader, origin: str) -> tuple[Library, ...]:
    head = reader.up_to(0, HEAD_BYTES)
    identity = identify(head)
    if identity is None or identity.role != "library" or not identity.architectures:
        return ()
    architecture = identity.architectures[0]
    try:
        if identity.format == "ELF":
            return (read_elf(reader, architecture),)
        if identity.format == "PE":
            return (read_pe(reader, architecture),)
        parts = fat_slices(head) or [(architecture, 0)]
        return tuple(read_macho(reader, *part) for part in parts if _is_library(reader, part[1]))
    except MalformedError as error:
        raise BinaryError(origin, str(error)) from error
    except struct.error as error:
        raise BinaryError(origin, "a record is cut short") from error


def _is_library(reader: TableReader, offset: int) -> bool:
    """A fat file may hold programs or static archives just as well."""
    identity = identify(reader.read(offset, 16))
    return identity is not None and identity.role == "library"
