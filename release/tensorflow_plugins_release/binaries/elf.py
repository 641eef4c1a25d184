"""ELF, read through the dynamic segment as ld.so reads it."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from itertools import repeat, takewhile
from typing import NamedTuple

from .library import NO_EXPORTS, Exports, Import, Library, Needed
from .tables import (
    MAX_IMPORTS,
    MAX_LISTED,
    MAX_TABLE_BYTES,
    MalformedError,
    TableReader,
    check_import_count,
)

_PT_LOAD, _PT_DYNAMIC, _PT_INTERP, _PT_GNU_STACK = 1, 2, 3, 0x6474E551
_PF_X = 1
_SHT_DYNSYM = 11
_NEEDED, _HASH, _STRTAB, _SYMTAB, _SONAME, _RPATH, _RUNPATH = 1, 4, 5, 6, 14, 15, 29
_GNU_HASH, _VERSYM, _VERDEF, _VERNEED = 0x6FFFFEF5, 0x6FFFFFF0, 0x6FFFFFFC, 0x6FFFFFFE
_PLTRELSZ, _RELA, _RELASZ, _SYMBOLIC, _JMPREL, _RELACOUNT = 2, 7, 8, 16, 23, 0x6FFFFFF9
_STB_WEAK = 2
_GLOBAL_OBJECT, _GLOBAL_FUNCTION = 0x11, 0x12
_VER_FLG_WEAK = 2
_UNVERSIONED = 1
_VERSION_MASK = 0x7FFF
_MAX_ENTRIES = 1 << 16
_MAX_OWN_CALL_BYTES = 200


class _Layouts(NamedTuple):
    """Each skips the fields that are not used here, so that both widths unpack alike."""

    header: str  # phoff, shoff, phnum, shnum
    segment: str  # type, offset, vaddr, filesz
    segment_flags: str  # type, flags
    section: str  # type, size
    dynamic: str  # tag, value
    symbol: str  # name, info, shndx
    word_bytes: int


_LAYOUTS = {
    1: _Layouts("28xII8xH2xH", "III4xI12x", "I20xI4x", "4xI12xI16x", "iI", "I8xBxH", 4),
    2: _Layouts("32xQQ8xH2xH", "I4xQQ8xQ16x", "II48x", "4xI24xQ24x", "qQ", "IBxH16x", 8),
}


class _Need(NamedTuple):
    file: int
    version: int
    weak: bool


class SystemNeeds(NamedTuple):
    """What an ELF file asks of the system that loads it."""

    executable_stack: bool
    is_program: bool
    """Whether it names a dynamic linker to start it."""
    needed: tuple[Needed, ...]
    """Each needed library, with the symbol versions that it must define, such as GLIBC_2.36."""


def read_elf(reader: TableReader, architecture: str) -> Library:
    return _Elf(reader).library(architecture)


def elf_needs(reader: TableReader) -> list[str]:
    return _Elf(reader).needed_names()


def elf_search_paths(reader: TableReader) -> tuple[str, ...]:
    return _Elf(reader).search_paths()


def elf_system_needs(reader: TableReader, architecture: str) -> SystemNeeds:
    file = _Elf(reader)
    return SystemNeeds(
        file.has_executable_stack(architecture), _PT_INTERP in file.flags, file.needed()
    )


class _Elf:
    def __init__(self, reader: TableReader) -> None:
        self.reader = reader
        width, order = reader.record("4xBB", 0)
        self.order = "<" if order == 1 else ">"
        self.layouts = _LAYOUTS[width]
        header = reader.record(self.order + self.layouts.header, 0)
        segments_at, self.sections_at, segment_count, self.section_count = header
        self.segments = list(self._table(self.layouts.segment, segments_at, segment_count))
        flags = self._table(self.layouts.segment_flags, segments_at, segment_count)
        self.flags = {row[0]: row[1] for row in flags}
        self.entries = self._dynamic_entries()
        self.tags = {entry[0]: entry[1] for entry in self.entries}

    def needed_names(self) -> list[str]:
        if _STRTAB not in self.tags:
            return []
        offsets = (self._at(_STRTAB) + value for tag, value in self.entries if tag == _NEEDED)
        return list(self.reader.names(offsets).values())

    def search_paths(self) -> tuple[str, ...]:
        return self._search_paths(self._text({})) if _STRTAB in self.tags else ()

    def has_executable_stack(self, architecture: str) -> bool:
        if _PT_GNU_STACK in self.flags:
            return bool(self.flags[_PT_GNU_STACK] & _PF_X)
        # On x86, glibc takes a file that does not say for one that needs it.
        return architecture in ("x86_64", "i686")

    def needed(self) -> tuple[Needed, ...]:
        if _STRTAB not in self.tags:
            return ()
        needs = self._version_needs()
        return self._needed(needs, self._text(needs))

    def library(self, architecture: str) -> Library:
        if _SYMTAB not in self.tags or _STRTAB not in self.tags:
            return Library("ELF", architecture, None, (), (), (), NO_EXPORTS)
        strings = self._at(_STRTAB)
        definitions, needs = self._version_definitions(), self._version_needs()
        defined, undefined = self._symbols(definitions)
        text = self._text(needs, *definitions.values(), *(offset for offset, _, _ in undefined))
        origins = {index: (text[need.file], text[need.version]) for index, need in needs.items()}
        imports = tuple(
            Import(text[offset], *origins[index], weak)
            if index in origins
            else Import(text[offset], weak=weak)
            for offset, index, weak in undefined
        )
        names = self.reader.strings(strings + (row >> 16) for row in defined)
        symbols = zip(names, (row & _VERSION_MASK for row in defined), strict=True)
        versions = ("", *(text[offset] for offset in definitions.values()))
        exports = Exports.of(symbols, versions) if self.reader.with_exports else NO_EXPORTS
        return Library(
            "ELF",
            architecture,
            text[self.tags[_SONAME]] if _SONAME in self.tags else None,
            self._needed(needs, text),
            self._search_paths(text),
            imports,
            exports,
            self._own_calls(definitions, text) if self.reader.with_own_calls else (),
        )

    def _own_calls(self, definitions: dict[int, int], text: dict[int, str]) -> tuple[Import, ...]:
        """The symbols that it defines and that a relocation names. Only 64-bit files are read.

        Weak ones are left out: C++ means its inline functions and templates to be shared.
        """
        if self.layouts.word_bytes != 8 or _SYMBOLIC in self.tags:
            return ()
        count = self._symbol_count()
        symbols = list(self._table("IBBH16x", self._at(_SYMTAB), count))
        versions = list(self._table("H", self._at(_VERSYM), count)) if _VERSYM in self.tags else []
        version_of: dict[int, str | None] = {}
        for index in self._relocated_symbols().intersection(range(count)):
            name, info, visibility, section = symbols[index]
            if section and info in (_GLOBAL_OBJECT, _GLOBAL_FUNCTION) and not visibility & 3:
                version = versions[index][0] & _VERSION_MASK if versions else _UNVERSIONED
                is_versioned = version != _UNVERSIONED and version in definitions
                version_of[name] = text[definitions[version]] if is_versioned else None
        offsets = sorted(version_of)[:MAX_IMPORTS]
        strings = self._at(_STRTAB)
        names = self.reader.strings(strings + offset for offset in offsets)
        return tuple(
            Import(name.decode(errors="surrogateescape"), version=version_of[offset])
            for offset, name in zip(offsets, names, strict=True)
            if len(name) <= _MAX_OWN_CALL_BYTES
        )

    def _relocated_symbols(self) -> set[int]:
        """The indexes of the symbols in its relocations. The relative ones, first, have none."""
        indexes: set[int] = set()
        entry_bytes = 24
        for tag, size_tag in ((_RELA, _RELASZ), (_JMPREL, _PLTRELSZ)):
            skipped = self.tags.get(_RELACOUNT, 0) * entry_bytes if tag == _RELA else 0
            size = min(self.tags.get(size_tag, 0) - skipped, MAX_TABLE_BYTES)
            if tag in self.tags and size > 0:
                table = self._table("8xQ8x", self._at(tag) + skipped, size // entry_bytes)
                indexes.update(info >> 32 for (info,) in table)
        return indexes

    def _text(self, needs: dict[int, _Need], *others: int) -> dict[int, str]:
        """The strings of the dynamic entries, of `needs` and at `others`, read in one sweep."""
        kinds = (_NEEDED, _SONAME, _RPATH, _RUNPATH)
        offsets = [value for tag, value in self.entries if tag in kinds]
        offsets += [offset for need in needs.values() for offset in (need.file, need.version)]
        strings = self._at(_STRTAB)
        found = self.reader.names(strings + offset for offset in (*offsets, *others))
        return {offset - strings: name for offset, name in found.items()}

    def _search_paths(self, text: dict[int, str]) -> tuple[str, ...]:
        offset = self.tags.get(_RUNPATH, self.tags.get(_RPATH))
        return () if offset is None else tuple(text[offset].split(":"))

    def _needed(self, needs: dict[int, _Need], text: dict[int, str]) -> tuple[Needed, ...]:
        versions: dict[str, list[str]] = {
            text[value]: [] for tag, value in self.entries if tag == _NEEDED
        }
        for need in needs.values():
            if not need.weak:
                versions.setdefault(text[need.file], []).append(text[need.version])
        return tuple(Needed(name, tuple(required)) for name, required in versions.items())

    def _symbols(
        self, definitions: dict[int, int]
    ) -> tuple[list[int], list[tuple[int, int, bool]]]:
        """The definitions, each as `name << 16 | version` and sorted, and the imports."""
        count = self._symbol_count()
        symbols = self._table(self.layouts.symbol, self._at(_SYMTAB), count)
        versions = self._table("H", self._at(_VERSYM), count) if _VERSYM in self.tags else None
        positions = {index: position for position, index in enumerate(definitions, 1)}
        positions[_UNVERSIONED] = 0
        defined: list[int] = []
        undefined: dict[tuple[int, int, bool], None] = {}
        for (name, info, section), (index,) in zip(
            symbols, versions or repeat((_UNVERSIONED,)), strict=False
        ):
            if info < 0x10 or not name:  # local
                continue
            if section:
                defined.append(name << 16 | positions.get(index & _VERSION_MASK, 0))
            else:
                undefined[name, index & _VERSION_MASK, info >> 4 == _STB_WEAK] = None
                check_import_count(len(undefined))
        defined.sort()
        return defined, list(undefined)

    def _symbol_count(self) -> int:
        """The dynamic segment does not state it, but a hash table covers every symbol."""
        count = self._gnu_hash_count() if _GNU_HASH in self.tags else 0
        if count:
            return count
        if _HASH in self.tags:
            return int(self.reader.record(f"{self.order}4xI", self._at(_HASH))[0])
        # GNU ld leaves the hash table of a library with no exports blank.
        for kind, size in self._table(self.layouts.section, self.sections_at, self.section_count):
            if kind == _SHT_DYNSYM:
                return size // struct.calcsize(self.order + self.layouts.symbol)
        raise MalformedError("nothing tells the length of its symbol table")

    def _gnu_hash_count(self) -> int:
        start = self._at(_GNU_HASH)
        buckets, first, filter_words = self.reader.record(f"{self.order}III", start)
        buckets_at = start + 16 + filter_words * self.layouts.word_bytes
        (last,) = max(self._table("I", buckets_at, buckets), default=(0,))
        if not last or last < first:
            return 0
        chain_at = buckets_at + 4 * (buckets + last - first)
        chain = self.reader.open_table(f"{self.order}I", chain_at, _MAX_ENTRIES)
        return last + next(length for length, (link,) in enumerate(chain, 1) if link & 1)

    def _version_definitions(self) -> dict[int, int]:
        """The name of each version that it defines, by index."""
        if _VERDEF not in self.tags:
            return {}
        return {
            index: self.reader.record(f"{self.order}I", at + first_name)[0]
            for at, (index, first_name) in self._linked("4xH6xII", self._at(_VERDEF))
        }

    def _version_needs(self) -> dict[int, _Need]:
        needs: dict[int, _Need] = {}
        if _VERNEED in self.tags:
            for at, (file, first) in self._linked("4xIII", self._at(_VERNEED)):
                for _, (flags, index, name) in self._linked("4xHHII", at + first):
                    if index & _VERSION_MASK in needs:
                        raise MalformedError("two symbol versions have one number")
                    needs[index & _VERSION_MASK] = _Need(file, name, bool(flags & _VER_FLG_WEAK))
        return needs

    def _linked(self, layout: str, at: int) -> Iterator[tuple[int, list[int]]]:
        """The records of a list in which the last field is the distance to the next."""
        for _ in range(MAX_LISTED):
            *fields, step = self.reader.record(self.order + layout, at)
            yield at, fields
            if not step:
                return
            at += step
        raise MalformedError(f"it has over {MAX_LISTED:,} symbol versions")

    def _dynamic_entries(self) -> list[tuple[int, ...]]:
        for kind, offset, _, size in self.segments:
            if kind == _PT_DYNAMIC and size:
                table = self.reader.open_table(
                    self.order + self.layouts.dynamic, offset, _MAX_ENTRIES
                )
                return list(takewhile(lambda entry: entry[0], table))
        return []

    def _table(self, layout: str, offset: int, count: int) -> Iterator[tuple[int, ...]]:
        return self.reader.table(self.order + layout, offset, count)

    def _at(self, tag: int) -> int:
        """Where in the file the table of a dynamic entry is."""
        address = self.tags[tag]
        for kind, offset, start, size in self.segments:
            if kind == _PT_LOAD and start <= address < start + size:
                return address - start + offset
        raise MalformedError("a table lies outside its segments")
