"""Mach-O, read through its load commands and symbol table."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from functools import partial

from .identity import MACHO_MAGIC
from .library import NO_EXPORTS, Exports, Import, Library, Needed
from .tables import MalformedError, TableReader, check_import_count

_LC_SYMTAB, _LC_DYSYMTAB, _LC_ID_DYLIB, _LC_RPATH = 0x2, 0xB, 0xD, 0x8000001C
_LC_LOAD_WEAK_DYLIB, _LC_REEXPORT_DYLIB = 0x80000018, 0x8000001F
_LC_LOADS = (0xC, 0x20, 0x80000023, _LC_LOAD_WEAK_DYLIB, _LC_REEXPORT_DYLIB)
_MH_TWOLEVEL = 0x80
_N_EXT, _N_PEXT = 0x1, 0x10
_N_WEAK_REF, _N_REF_TO_WEAK = 0x40, 0x80
_MAX_COMMAND_BYTES = 1 << 20


def read_macho(reader: TableReader, architecture: str, base: int) -> Library:
    """The library that starts at `base`, which is 0 unless the file is fat."""
    order, wide, flags, commands = _header(reader, architecture, base)
    by_kind = dict(commands)
    text = partial(_text, reader, order)
    needed = tuple(
        Needed(text(command), (), kind == _LC_LOAD_WEAK_DYLIB, kind == _LC_REEXPORT_DYLIB)
        for kind, command in commands
        if kind in _LC_LOADS
    )
    if _LC_SYMTAB not in by_kind or _LC_DYSYMTAB not in by_kind:
        raise MalformedError("it has no symbol table")
    symbols_at, strings_at = struct.unpack_from(f"{order}8xI4xI", by_kind[_LC_SYMTAB])
    ranges = struct.unpack_from(f"{order}16x4I", by_kind[_LC_DYSYMTAB])
    layout = f"{order}IBxH{8 if wide else 4}x"
    strings = base + strings_at

    def symbols(first: int, count: int) -> Iterator[tuple[int, ...]]:
        return reader.table(layout, base + symbols_at + first * struct.calcsize(layout), count)

    defined = sorted(
        strings + name
        for name, kind, _ in symbols(*ranges[:2])
        if kind & (_N_EXT | _N_PEXT) == _N_EXT
    )
    check_import_count(ranges[3])
    undefined = [(strings + name, description) for name, _, description in symbols(*ranges[2:])]
    # Linkers put the names of definitions first, so this order reads the file straight through.
    exported = ((name.removeprefix(b"_"), 0) for name in reader.strings(defined))
    exports = Exports.of(exported) if reader.with_exports else NO_EXPORTS
    names = reader.names(offset for offset, _ in undefined)
    providers = needed if flags & _MH_TWOLEVEL else ()
    return Library(
        "Mach-O",
        architecture,
        text(by_kind[_LC_ID_DYLIB]) if _LC_ID_DYLIB in by_kind else None,
        needed,
        tuple(text(command) for kind, command in commands if kind == _LC_RPATH),
        tuple(_import(names[offset], description, providers) for offset, description in undefined),
        exports,
    )


def macho_needs(reader: TableReader, architecture: str, base: int) -> list[str]:
    order, _, _, commands = _header(reader, architecture, base)
    return [_text(reader, order, command) for kind, command in commands if kind in _LC_LOADS]


def _header(
    reader: TableReader, architecture: str, base: int
) -> tuple[str, bool, int, list[tuple[int, bytes]]]:
    """The byte order, whether it is 64-bit, the flags, and the load commands with their kinds."""
    magic = reader.read(base, 4)
    order = MACHO_MAGIC.get(magic)
    if order is None:
        raise MalformedError(f"its part for {architecture} is not Mach-O")
    wide = 0xCF in magic
    command_bytes, flags = reader.record(f"{order}20xII", base)
    if command_bytes > _MAX_COMMAND_BYTES:
        raise MalformedError("its load commands are over the limit of 1 MiB")
    data = reader.read(base + (32 if wide else 28), command_bytes)
    return order, wide, flags, list(_commands(data, order))


def _text(reader: TableReader, order: str, command: bytes) -> str:
    (start,) = struct.unpack_from(f"{order}8xI", command)
    return reader.keep(command[start:].partition(b"\0")[0])


def _commands(data: bytes, order: str) -> Iterator[tuple[int, bytes]]:
    position = 0
    while position + 8 <= len(data):
        kind, size = struct.unpack_from(f"{order}II", data, position)
        if size < 8:
            raise MalformedError("a load command has no length")
        yield kind, data[position : position + size]
        position += size


def _import(name: str, description: int, providers: tuple[Needed, ...]) -> Import:
    """dyld looks in every image for a weak definition, and where the ordinal names no library."""
    ordinal = description >> 8
    weak = bool(description & _N_WEAK_REF)
    if description & _N_REF_TO_WEAK or not 0 < ordinal <= min(len(providers), 0xFD):
        return Import(name.removeprefix("_"), weak=weak)
    provider = providers[ordinal - 1]
    return Import(name.removeprefix("_"), provider.name, weak=weak or provider.optional)
