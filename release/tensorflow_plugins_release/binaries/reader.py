"""Reading shared libraries of any format, on disk or inside a wheel.

The first bytes pick the reader for ELF, Mach-O or PE. Whatever is wrong with a file comes out as an
`InputError` that names it.
"""

from __future__ import annotations

import os
import struct
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from tensorflow_plugins_loader.support.errors import InputError

from .elf import SystemNeeds, elf_needs, elf_search_paths, elf_system_needs, read_elf
from .identity import HEAD_BYTES, Format, fat_slices, identify
from .library import Library, LibraryFile
from .macho import macho_needs, read_macho
from .pe import pe_needs, read_pe
from .suppliers import is_runtime_library
from .tables import Depth, MalformedError, ReadAt, Stream, TableReader

if TYPE_CHECKING:
    from ..wheels.archive import Archive, Member


class BinaryError(InputError):
    """A file starts like a shared library but cannot be read as one."""

    def __init__(self, origin: str, cause: str) -> None:
        super().__init__(f"{origin} is not a readable shared library: {cause}.")
        self.cause = cause


def read_file(path: Path, depth: Depth = "exports") -> tuple[Library, ...]:
    """A `Library` for each architecture in a file; none if it is not a shared library."""
    with _file(path, depth) as reader:
        return _libraries(reader)


def read_member(archive: Archive, member: Member, depth: Depth = "exports") -> tuple[Library, ...]:
    """Like `read_file`. It inflates no further than the tables reach, and writes nothing."""
    with _member(archive, member, depth) as reader:
        return _libraries(reader)


def file_needs(path: Path) -> list[str] | None:
    """The libraries that a file needs, or None if it is no shared library. No symbol is read."""
    with _file(path) as reader:
        return _needs(reader)


def file_search_paths(path: Path) -> tuple[str, ...]:
    """The RUNPATH or RPATH of an ELF library; none for any other file. No symbol is read."""
    with _file(path) as reader:
        parts = _parts(reader)
        return elf_search_paths(reader) if parts and parts[0][0] == "ELF" else ()


def file_imports(path: Path) -> list[str]:
    """The names of the symbols that a file imports. Its exports are not read."""
    return [symbol.name for library in read_file(path, "imports") for symbol in library.imports]


def member_needs(archive: Archive, member: Member) -> list[str] | None:
    """Like `file_needs`."""
    with _member(archive, member) as reader:
        return _needs(reader)


def system_needs(read_at: ReadAt, size: int, origin: str) -> SystemNeeds | None:
    """What an ELF library or program asks of the system; None for any other file.

    No symbol is read. `origin` names the file in a `BinaryError`.
    """
    reader = TableReader(read_at, size)
    with _explained(origin):
        identity = identify(reader.up_to(0, HEAD_BYTES))
        if identity is None or identity.format != "ELF" or identity.role == "object":
            return None
        return elf_system_needs(reader, identity.architectures[0])


def read_with_dependencies(
    site: Path,
    paths: Iterable[Path],
    follow: Callable[[str], bool] = bool,
    depth: Depth = "exports",
) -> tuple[tuple[LibraryFile, ...], dict[str, str]]:
    """Installed libraries, and a sentence on each that cannot be read, by its path in `site`.

    A needed library is read too if a search path leads to it, `follow` accepts its name, and it
    is not one that every system has.
    """
    pending = [relative_path(site, path) for path in paths]
    files: list[LibraryFile] = []
    unreadable: dict[str, str] = {}
    seen: set[str] = set()
    for path in pending:
        real_path = os.path.realpath(site / path)
        if real_path in seen:
            continue
        seen.add(real_path)
        try:
            found = [LibraryFile(path, library) for library in read_file(site / path, depth)]
        except InputError as error:
            unreadable[path] = str(error)
            continue
        files += found
        for file in found:
            for needed in file.library.needed:
                if follow(needed.name) and not is_runtime_library(needed.name):
                    places = file.places(needed.name)
                    pending += [place for place in places if os.path.isfile(site / place)][:1]
    return tuple(files), unreadable


def relative_path(site: Path, path: Path) -> str:
    """A path as `LibraryFile` holds it: relative to `site` if it lies inside, else absolute."""
    path = Path(os.path.normpath(path))
    return (path.relative_to(site) if path.is_relative_to(site) else path).as_posix()


@contextmanager
def _file(path: Path, depth: Depth = "imports") -> Iterator[TableReader]:
    try:
        with path.open("rb") as file, _explained(str(path)):

            def read_at(length: int, offset: int) -> bytes:
                file.seek(offset)
                return file.read(length)

            yield TableReader(read_at, os.fstat(file.fileno()).st_size, depth)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error


@contextmanager
def _member(archive: Archive, member: Member, depth: Depth = "imports") -> Iterator[TableReader]:
    with _explained(f"{member.name} in {archive.origin}"):
        yield TableReader(Stream(lambda: archive.chunks(member)), member.size, depth)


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
    parts = _parts(reader)
    if not parts:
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
    slices = fat_slices(head)
    if slices:
        return [("Mach-O", name, base) for name, base in slices if _is_library(reader, base)]
    return [(identity.format, identity.architectures[0], 0)]


def _is_library(reader: TableReader, offset: int) -> bool:
    """A fat file may hold programs or static archives just as well."""
    identity = identify(reader.read(offset, 16))
    return identity is not None and identity.role == "library"
