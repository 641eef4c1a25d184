"""Reading a shared library of any format, on disk or inside a wheel."""

from __future__ import annotations

import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tensorflow_plugins_loader.support.errors import InputError

from ..wheels.archive import Archive, Member
from .elf import elf_needs, read_elf
from .identity import HEAD_BYTES, Format, fat_slices, identify
from .library import Library
from .macho import macho_needs, read_macho
from .pe import pe_needs, read_pe
from .tables import MalformedError, Stream, TableReader


class BinaryError(InputError):
    """A file starts like a shared library but cannot be read as one."""

    def __init__(self, origin: str, cause: str) -> None:
        super().__init__(f"{origin} is not a readable shared library: {cause}.")
        self.cause = cause


def read_file(path: Path) -> tuple[Library, ...]:
    """A `Library` for each architecture in a file; none if it is not a shared library."""
    with _file(path) as reader:
        return _libraries(reader)


def read_member(archive: Archive, member: Member) -> tuple[Library, ...]:
    """Like `read_file`. It inflates no further than the tables reach, and writes nothing."""
    with _member(archive, member) as reader:
        return _libraries(reader)


def file_needs(path: Path) -> list[str] | None:
    """The libraries that a file needs, or None if it is no shared library. No symbol is read."""
    with _file(path) as reader:
        return _needs(reader)


def file_imports(path: Path) -> list[str]:
    """The names of the symbols that a file imports. Like `file_needs`, it needs no xxhash."""
    with _file(path) as reader:
        reader.with_exports = False
        return [symbol.name for library in _libraries(reader) for symbol in library.imports]


def member_needs(archive: Archive, member: Member) -> list[str] | None:
    """Like `file_needs`."""
    with _member(archive, member) as reader:
        return _needs(reader)


@contextmanager
def _file(path: Path) -> Iterator[TableReader]:
    try:
        with path.open("rb") as file, _explained(str(path)):

            def read_at(length: int, offset: int) -> bytes:
                file.seek(offset)
                return file.read(length)

            yield TableReader(read_at, os.fstat(file.fileno()).st_size)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error


@contextmanager
def _member(archive: Archive, member: Member) -> Iterator[TableReader]:
    with _explained(f"{member.name} in {archive.origin}"):
        yield TableReader(Stream(lambda: archive.chunks(member)), member.size)


@contextmanager
def _explained(origin: str) -> Iterator[None]:
    try:
        yield
    except MalformedError as error:
        raise BinaryError(origin, str(error)) from error
    except struct.error as error:
        raise BinaryError(origin, "a record is cut short") from error


def _libraries(reader: TableReader) -> tuple[Library, ...]:
    return tuple(
        read_macho(reader, architecture, base)
        if form == "Mach-O"
        else (read_elf if form == "ELF" else read_pe)(reader, architecture)
        for form, architecture, base in _parts(reader)
    )


def _needs(reader: TableReader) -> list[str] | None:
    if not (parts := _parts(reader)):
        return None
    if parts[0][0] == "Mach-O":
        return [name for _, cpu, base in parts for name in macho_needs(reader, cpu, base)]
    return elf_needs(reader) if parts[0][0] == "ELF" else pe_needs(reader)


def _parts(reader: TableReader) -> list[tuple[Format, str, int]]:
    """The format, architecture and offset of each shared library in a file."""
    head = reader.up_to(0, HEAD_BYTES)
    identity = identify(head)
    if identity is None or identity.role != "library" or not identity.architectures:
        return []
    if slices := fat_slices(head):
        return [("Mach-O", name, base) for name, base in slices if _is_library(reader, base)]
    return [(identity.format, identity.architectures[0], 0)]


def _is_library(reader: TableReader, offset: int) -> bool:
    """A fat file may hold programs or static archives just as well."""
    identity = identify(reader.read(offset, 16))
    return identity is not None and identity.role == "library"
